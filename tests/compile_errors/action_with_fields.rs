use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn write(_: &mut Essay) {}

#[derive(Action)]
enum Verdict {
    Retry(String),
    Accept,
}

fn review(_: &mut Essay) -> Verdict {
    Verdict::Accept
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write >> review; review - "retry" >> write };
    flow.run(&mut essay).blocking().unwrap();
}
