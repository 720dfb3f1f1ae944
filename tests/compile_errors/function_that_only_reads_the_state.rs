use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn write(_: &mut Essay) {}

fn publish(_: &Essay) {}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
