use pocketflow::prelude::*;

struct Query;

fn plan(_: &mut u32) {}

fn search(_: &mut u32, _: Query) {}

fn main() {
    let _ = flow! {
        plan - Err >> search;
    };
}
