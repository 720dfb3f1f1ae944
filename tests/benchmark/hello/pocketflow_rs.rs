use std::sync::Arc;

use pocketflow_rs::{BaseState, Context, Flow, Node};
use serde_json::Value;

struct Greet;

#[async_trait::async_trait]
impl Node for Greet {
    type State = BaseState;

    async fn execute(&self, _: &Context) -> anyhow::Result<Value> {
        println!("Hello");
        Ok(Value::Null)
    }
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let flow = Flow::new("greet", Arc::new(Greet));
    runtime.block_on(flow.run(Context::new())).unwrap();
}
