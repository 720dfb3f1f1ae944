use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

fn publish(_: &mut Essay) {}

struct Page;

fn edit(_: &mut Page) {}

struct Write;

#[node(checkpoint)]
impl Write {
    fn prep(_: &Essay) -> Page { Page }
    fn flow() -> impl Node<Page> { flow! { edit } }
    fn post(_: &mut Essay, _: Page) {}
}

fn main() {
    let mut essay = Essay { draft: String::new() };
    let flow = flow! { Write >> publish };
    flow.run(&mut essay).blocking().unwrap();
}
