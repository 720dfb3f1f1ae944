use pocketflow::prelude::*;

struct Essay;

fn write(_: &mut Essay) {}

fn main() {
    let store = pocketflow::Store::open("runs.db").unwrap();
    let essays = flow! { write }.durable(store, "essays");
    essays.start("first", Essay).blocking().unwrap();
}
