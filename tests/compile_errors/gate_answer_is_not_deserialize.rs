use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

struct Decision;

struct Write;

#[node(ask)]
impl Write {
    fn prep(essay: &Essay) -> &str { &essay.draft }
    fn post(_: &mut Essay, _: Decision) {}
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
