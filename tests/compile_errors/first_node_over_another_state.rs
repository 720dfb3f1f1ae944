use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn write(_: &mut Essay) {}

fn publish(_: &mut Essay) {}

struct Order;

fn pay(_: &mut Order) {}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { pay >> write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
