use pocketflow::prelude::*;

struct Essay(String);

fn publish(_: &mut Essay) {}

fn main() {
    let mut calls = 0;
    let count = |_: &mut Essay| calls += 1;
    let flow = flow! { count >> publish };
    flow.run(&mut Essay(String::new())).blocking().unwrap();
}
