use pocketflow::prelude::*;

#[derive(Action, Tools)]
enum Call {
    #[tool(skip)]
    Done,
}

fn main() {
    let _ = Call::tools();
}
