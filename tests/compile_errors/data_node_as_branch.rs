use pocketflow::prelude::*;

struct Query;

struct Search;

#[node]
impl Search {
    fn prep(_: &u32, _: Query) {}
}

struct Other;

#[node]
impl Other {}

fn main() {
    let _ = flow! {
        [Other, Search];
    };
}
