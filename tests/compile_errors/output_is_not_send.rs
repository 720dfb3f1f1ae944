use pocketflow::prelude::*;

struct Essay(String);

fn publish(_: &mut Essay) {}

struct Write;

#[node]
impl Write {
    async fn exec() -> std::rc::Rc<str> {
        "draft".into()
    }
    fn post(_: &mut Essay, _: std::rc::Rc<str>) {}
}

fn main() {
    let flow = flow! { Write >> publish };
    flow.run(&mut Essay(String::new())).blocking().unwrap();
}
