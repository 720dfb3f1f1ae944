use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

struct Write;

#[node(blocking)]
impl Write {
    fn prep(essay: &Essay) -> String { essay.draft.clone() }
    fn exec(&self, draft: &str) -> String { draft.to_owned() }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
