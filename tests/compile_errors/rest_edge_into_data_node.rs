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

fn search(_: &mut u32, _: Query) {}

fn main() {
    let _ = flow! {
        decide - "answer" >> return;
        decide - _ >> search;
    };
}
