use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

async fn write(_: &mut Essay) {
    let shared = std::rc::Rc::new(1);
    std::future::ready(()).await;
    drop(shared);
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
