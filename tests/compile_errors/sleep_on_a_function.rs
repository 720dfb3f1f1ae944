use pocketflow::prelude::*;

#[node(sleep = "1h")]
fn remind(_: &mut String) {}

fn main() {
    flow! { remind }.run(&mut String::new()).blocking().unwrap();
}
