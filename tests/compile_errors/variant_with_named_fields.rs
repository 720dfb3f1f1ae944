use pocketflow::prelude::*;

#[derive(Action)]
enum Next {
    Search { words: String },
    Answer,
}

fn main() {}
