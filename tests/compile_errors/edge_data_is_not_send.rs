use pocketflow::prelude::*;

struct Query(std::rc::Rc<str>);

struct Search;

#[node]
impl Search {
    fn prep(_: &u32, _: Query) {}
}

fn main() {}
