use pocketflow::prelude::*;

struct Essay(std::rc::Rc<str>);

struct Write;

#[node]
impl Write {
    async fn post(_: &mut Essay) {}
}

fn main() {
    let flow = flow! { Write };
    flow.run(&mut Essay("".into())).blocking().unwrap();
}
