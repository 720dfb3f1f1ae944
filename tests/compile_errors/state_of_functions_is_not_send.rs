use pocketflow::prelude::*;

struct Essay(std::rc::Rc<str>);

fn write(_: &mut Essay) {}

async fn review(_: &mut Essay) {}

fn publish(_: &mut Essay) {}

fn main() {
    let flow = flow! { write >> review >> publish };
    flow.run(&mut Essay("".into())).blocking().unwrap();
}
