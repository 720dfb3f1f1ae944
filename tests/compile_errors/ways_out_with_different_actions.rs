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

fn publish(_: &mut Essay) {}

fn route(_: &mut Essay) -> Verdict {
    Verdict::Accept
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { route - "accept" >> publish; route - "retry" >> review };
    flow.run(&mut essay).blocking().unwrap();
}
