use pocketflow::prelude::*;

struct Query;

fn search(_: &mut u32, _: Query) {}

fn plan(_: &mut u32) {}

fn main() {
    let _ = flow! {
        search >> plan;
    };
}
