use pocketflow::prelude::*;

struct Essay(String);

fn publish(_: &mut Essay) {}

struct Count(std::cell::Cell<u32>);

#[node]
impl Count {
    async fn exec(&self) {}
    fn post(_: &mut Essay) {}
}

fn main() {
    let count = Count(0.into());
    let flow = flow! { count >> publish };
    flow.run(&mut Essay(String::new())).blocking().unwrap();
}
