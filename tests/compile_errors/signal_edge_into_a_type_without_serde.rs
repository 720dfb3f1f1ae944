use pocketflow::prelude::*;

struct Message;

fn think(_: &mut u32) {}

fn hear(_: &mut u32, _: Message) {}

fn main() {
    let _ = flow! { think - Signal("message") >> hear };
}
