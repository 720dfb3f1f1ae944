use pocketflow::prelude::*;

struct Essay(String);

fn publish(_: &mut Essay) {}

fn main() {
    let title = String::from("Tides");
    let write = async move |essay: &mut Essay| essay.0.push_str(&title);
    let flow = flow! { write >> publish };
    flow.run(&mut Essay(String::new())).blocking().unwrap();
}
