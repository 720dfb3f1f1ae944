use pocketflow::prelude::*;

fn think(_: &mut u32) {}

fn main() {
    let _ = flow! { think - Signal(stop) >> return };
}
