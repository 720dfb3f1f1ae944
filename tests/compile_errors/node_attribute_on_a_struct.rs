use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn write(_: &mut Essay) {}

#[node]
struct Write;

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { write };
    flow.run(&mut essay).blocking().unwrap();
}
