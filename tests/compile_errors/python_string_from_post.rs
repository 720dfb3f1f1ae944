use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

struct Write;

#[node]
impl Write {
    fn prep(essay: &Essay) -> &str { &essay.draft }
    async fn exec(draft: &str) -> String { draft.to_owned() }
    fn post(_: &mut Essay, _: String) -> &'static str { "retry" }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write - "retry" >> Write };
    flow.run(&mut essay).blocking().unwrap();
}
