use pocketflow::prelude::*;

struct Essay {
    draft: String,
}

struct Count(std::cell::Cell<u32>);

#[node]
impl Count {
    async fn exec(&self) {}
    fn post(_: &mut Essay) {}
}

fn main() {}
