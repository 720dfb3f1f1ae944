use pocketflow::prelude::*;

struct Ask(std::sync::Mutex<()>);

#[node(permit = self.0.is_poisoned())]
impl Ask {
    async fn exec() {}
}

fn main() {}
