use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn check(_: &mut Essay) {}

fn publish(_: &mut Essay) {}

struct Write;

#[node]
impl Write {
    fn prep(essay: &Essay) -> &str { &essay.draft }
    async fn exec(draft: &str) -> String { draft.to_owned() }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { [Write >> check] >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
