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

fn pay(_: &mut Essay) {}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let checks = flow! { write >> review };
    let flow = flow! { checks >> pay };
    flow.run(&mut essay).blocking().unwrap();
}
