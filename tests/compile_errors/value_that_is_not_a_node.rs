use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn write(_: &mut Essay) {}

struct Publish;

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write >> Publish };
    flow.run(&mut essay).blocking().unwrap();
}
