use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

fn count(_: &mut u32) {}

struct Write;

#[node]
impl Write {
    fn prep(essay: &Essay) -> String { essay.draft.clone() }
    fn flow() -> impl Node<u32> { flow! { count } }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
