use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

struct Write;

#[node(batch, concurrency = 8)]
impl Write {
    fn prep(essay: &Essay) -> Vec<&str> { essay.draft.lines().collect() }
    fn exec(draft: &str) -> String { draft.to_owned() }
    fn post(essay: &mut Essay, lines: Vec<String>) { essay.draft = lines.concat() }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
