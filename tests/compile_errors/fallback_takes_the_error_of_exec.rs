use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

struct Write;

#[node]
impl Write {
    fn prep(essay: &Essay) -> &str { &essay.draft }
    async fn exec(draft: &str) -> String { draft.to_owned() }
    fn fallback(_: &str, _: std::io::Error) -> String { String::new() }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
