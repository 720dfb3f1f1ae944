use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

fn policy(_: &std::fmt::Error) -> pocketflow::Retry {
    pocketflow::Retry::Never
}

struct Write;

#[node(attempts = 3, retry = policy)]
impl Write {
    fn prep(essay: &Essay) -> &str { &essay.draft }
    async fn exec(_: &str) -> std::io::Result<String> { Ok(String::new()) }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
