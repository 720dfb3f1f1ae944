use pocketflow::prelude::*;

#[derive(Action)]
enum Next {
    Add(i32, i32),
    Answer,
}

fn main() {}
