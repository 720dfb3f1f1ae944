//! The loop in `graph-flow`, in one call, with no session store.

use anyhow::Context as _;
use async_trait::async_trait;
use graph_flow::{Context, GraphBuilder, NextAction, Result, Session, Task, TaskResult};
use std::sync::Arc;

fn count(context: &Context) -> u64 {
    context.get("count").unwrap_or(0)
}

struct Add;

#[async_trait]
impl Task for Add {
    fn id(&self) -> &str {
        "add"
    }

    async fn run(&self, context: Context) -> Result<TaskResult> {
        context.set("count", count(&context) + 1)?;
        Ok(TaskResult::new(None, NextAction::ContinueAndExecute))
    }
}

struct Check(u64);

#[async_trait]
impl Task for Check {
    fn id(&self) -> &str {
        "check"
    }

    async fn run(&self, context: Context) -> Result<TaskResult> {
        let next = if count(&context) < self.0 {
            NextAction::ContinueAndExecute
        } else {
            NextAction::End
        };
        Ok(TaskResult::new(None, next))
    }
}

pub async fn run(rounds: u64) -> anyhow::Result<u64> {
    let graph = GraphBuilder::new("loop")
        .add_task(Arc::new(Add))
        .add_task(Arc::new(Check(rounds)))
        .add_edge("add", "check")
        .add_edge("check", "add")
        .build()?;
    let mut session = Session::new_from_task("run".into(), "add");
    graph.execute_session(&mut session).await?;
    session.context.get("count").context("no count")
}
