use pocketflow::prelude::*;

#[derive(Action, Tools)]
enum Call {
    #[tool(description = "Gives the date.")]
    Today,
}

fn main() {
    let _ = Call::tools();
}
