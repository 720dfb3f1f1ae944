use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

struct Draft;

struct Write;

#[node(record)]
impl Write {
    fn prep(essay: &Essay) -> &str { &essay.draft }
    async fn exec(_: &str) -> Draft { Draft }
    fn post(_: &mut Essay, _: Draft) {}
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
