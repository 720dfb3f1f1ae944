use pocketflow::prelude::*;

fn think(_: &mut u32) {}

fn listen(_: &mut u32) {}

fn main() {
    let _ = flow! {
        think - Signal("stop") >> listen;
        think - Signal("stop") >> return;
    };
}
