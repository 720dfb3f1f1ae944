use pocketflow::prelude::*;

fn step(_: &mut ()) {}

struct Review;

#[node(record)]
impl Review {
    fn flow() -> impl Node<()> {
        flow! { step }
    }
}

fn main() {}
