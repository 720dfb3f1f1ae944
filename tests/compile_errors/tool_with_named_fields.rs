use pocketflow::prelude::*;

#[derive(Action, Tools)]
enum Call {
    /// Finds orders.
    Search { words: String },
}

fn main() {
    let _ = Call::tools();
}
