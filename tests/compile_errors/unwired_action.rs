use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

#[derive(Action)]
enum Verdict {
    Retry,
    Accept,
}

fn review(_: &mut Essay) -> Verdict {
    Verdict::Accept
}

fn write(_: &mut Essay) {}

fn publish(_: &mut Essay) {}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write >> review; review - "accept" >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
