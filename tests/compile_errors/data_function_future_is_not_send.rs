use pocketflow::prelude::*;

struct Query;

#[derive(Action)]
enum Next {
    Search(Query),
}

fn plan(_: &mut u32) -> Next {
    Next::Search(Query)
}

async fn search(_: &mut u32, _: Query) {
    let shared = std::rc::Rc::new(1);
    std::future::ready(()).await;
    drop(shared);
}

fn main() {
    let flow = flow! { plan - "search" >> search };
    flow.run(&mut 0).blocking().unwrap();
}
