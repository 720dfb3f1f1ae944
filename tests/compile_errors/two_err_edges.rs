use pocketflow::prelude::*;

fn plan(_: &mut u32) {}

fn apologise(_: &mut u32) {}

fn main() {
    let _ = flow! {
        plan - Err >> apologise;
        plan - Err >> return;
    };
}
