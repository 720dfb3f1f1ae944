use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

struct Topic;

struct Write;

#[node(record)]
impl Write {
    fn prep(_: &Essay) -> Topic { Topic }
    async fn exec(_: &Topic) -> String { String::new() }
    fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
