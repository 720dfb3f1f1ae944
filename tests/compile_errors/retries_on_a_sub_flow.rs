use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

fn trim(_: &mut String) {}

struct Write;

#[node(attempts = 3, wait = "1s")]
impl Write {
    fn prep(essay: &Essay) -> String { essay.draft.clone() }
    fn flow() -> impl Node<String> { flow! { trim } }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
