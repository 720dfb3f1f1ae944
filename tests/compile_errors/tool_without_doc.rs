use pocketflow::prelude::*;

#[derive(Action, Tools)]
enum Call {
    /// Gives the date.
    Today,
    Done,
}

fn main() {
    let _ = Call::tools();
}
