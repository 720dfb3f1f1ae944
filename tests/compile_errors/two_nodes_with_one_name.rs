use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

mod blog {
    pub fn publish(_: &mut super::Essay) {}
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { blog::publish >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
