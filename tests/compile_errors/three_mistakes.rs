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

fn edit(_: &mut Essay) {}

struct Publish;

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! {
        write >> review;
        review - "retyr" >> write;
        review - "accept" >> Publish;
        edit >> write;
    };
    flow.run(&mut essay).blocking().unwrap();
}
