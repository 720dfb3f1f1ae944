use pocketflow::prelude::*;

struct Query;
struct Sum;

#[derive(Action)]
enum Next {
    Search(Query),
    Add(Sum),
    Answer,
}

fn decide(_: &mut u32) -> Next {
    Next::Answer
}

struct Search;

#[node]
impl Search {
    fn prep(_: &u32, _: Query) {}
}

fn main() {
    let _ = flow! {
        decide - "answer" >> Search;
        decide - _ >> return;
    };
}
