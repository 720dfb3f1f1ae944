use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

#[derive(Action)]
enum Verdict {
    Retry,
}

struct Write;

#[node]
impl Write {
    fn prep(essay: &Essay) -> &str { &essay.draft }
    async fn exec(draft: &str) -> String { draft.to_owned() }
    fn post(_: &mut Essay, _: String) -> Verdict { Verdict::Retry }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { [Write] >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
