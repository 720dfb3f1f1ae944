use pocketflow::prelude::*;

fn plan(_: &mut u32) {}

fn main() {
    let _ = flow! {
        plan - "default" | Err >> return;
    };
}
