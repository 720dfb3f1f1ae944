use pocketflow::prelude::*;

#[derive(serde::Deserialize)]
struct Order;

#[derive(Action, Tools)]
enum Call {
    /// Finds an order.
    Find(Order),
}

fn main() {
    let _ = Call::tools();
}
