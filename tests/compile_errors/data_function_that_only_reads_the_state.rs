use pocketflow::prelude::*;

struct Query;

#[derive(Action)]
enum Next {
    Search(Query),
}

fn plan(_: &mut u32) -> Next {
    Next::Search(Query)
}

fn search(_: &u32, _: Query) {}

fn main() {
    let flow = flow! { plan - "search" >> search };
    flow.run(&mut 0).blocking().unwrap();
}
