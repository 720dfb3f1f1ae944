use pocketflow::prelude::*;

struct Query;

fn plan(_: &mut u32) {}

struct Search;

#[node]
impl Search {
    fn prep(_: &u32, _: Query) {}
}

fn main() {
    let _ = flow! {
        plan >> Search;
    };
}
