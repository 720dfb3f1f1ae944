use pocketflow::prelude::*;

struct Ask(tokio::sync::Semaphore);

#[node(permit = self.0.acquire().await)]
impl Ask {
    async fn exec() {}
}

fn main() {}
