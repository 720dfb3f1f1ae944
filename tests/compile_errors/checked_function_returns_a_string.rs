use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn write(_: &mut Essay) {}

#[node]
fn review(_: &mut Essay) -> &'static str {
    "retry"
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write >> review; review - "retry" >> write };
    flow.run(&mut essay).blocking().unwrap();
}
