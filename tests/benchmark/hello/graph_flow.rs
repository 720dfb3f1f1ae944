use std::sync::Arc;

use graph_flow::{Context, GraphBuilder, NextAction, Session, Task, TaskResult};

struct Greet;

#[async_trait::async_trait]
impl Task for Greet {
    async fn run(&self, _: Context) -> graph_flow::Result<TaskResult> {
        println!("Hello");
        Ok(TaskResult::new(None, NextAction::End))
    }
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let graph = GraphBuilder::new("hello")
        .add_task(Arc::new(Greet))
        .build()
        .unwrap();
    let mut session = Session::new_from_task("hello".into(), Greet.id());
    runtime
        .block_on(graph.execute_session(&mut session))
        .unwrap();
}
