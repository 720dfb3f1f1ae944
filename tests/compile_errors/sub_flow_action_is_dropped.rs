use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

#[derive(Action)]
enum Verdict {
    Reject,
}

fn judge(_: &mut String) -> Verdict {
    Verdict::Reject
}

struct Write;

#[node]
impl Write {
    fn prep(essay: &Essay) -> String { essay.draft.clone() }
    fn flow() -> impl Node<String, Verdict> { flow! { judge } }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
