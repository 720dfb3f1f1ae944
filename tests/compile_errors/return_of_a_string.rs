use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn write(_: &mut Essay) {}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write >> return "done" };
    flow.run(&mut essay).blocking().unwrap();
}
