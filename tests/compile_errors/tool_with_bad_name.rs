use pocketflow::prelude::*;

#[derive(Action, Tools)]
enum Call {
    /// Finds an order.
    #[action(rename = "orders.find")]
    Find,
}

fn main() {
    let _ = Call::tools();
}
