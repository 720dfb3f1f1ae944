use pocketflow::prelude::*;

struct Query;

struct Search;

#[node]
impl Search {
    fn prep(_: &u32, _: Query) {}
}

fn main() {
    let _ = Search.run(&mut 0);
}
