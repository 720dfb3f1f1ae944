//! The loop in `pocketflow_rs`. The count is under "result", the only key that a run returns.

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use pocketflow_rs::{BaseState, Context, Flow, Node, ProcessResult};
use serde_json::Value;
use std::sync::Arc;

fn count(context: &Context) -> u64 {
    context.get("result").and_then(Value::as_u64).unwrap_or(0)
}

struct Add;

#[async_trait]
impl Node for Add {
    type State = BaseState;

    async fn execute(&self, context: &Context) -> Result<Value> {
        Ok((count(context) + 1).into())
    }

    // The default also allocates a message.
    async fn post_process(
        &self,
        context: &mut Context,
        result: &Result<Value>,
    ) -> Result<ProcessResult<BaseState>> {
        if let Ok(count) = result {
            context.set("result", count.clone());
        }
        Ok(ProcessResult::new(BaseState::Default, String::new()))
    }
}

struct Check(u64);

#[async_trait]
impl Node for Check {
    type State = BaseState;

    async fn execute(&self, _: &Context) -> Result<Value> {
        Ok(Value::Null)
    }

    async fn post_process(
        &self,
        context: &mut Context,
        _: &Result<Value>,
    ) -> Result<ProcessResult<BaseState>> {
        let state = if count(context) < self.0 {
            BaseState::Failure
        } else {
            BaseState::Success
        };
        Ok(ProcessResult::new(state, String::new()))
    }
}

pub async fn run(rounds: u64) -> Result<u64> {
    let mut flow = Flow::new("add", Arc::new(Add));
    flow.add_node("check", Arc::new(Check(rounds)));
    flow.add_edge("add", "check", BaseState::Default);
    flow.add_edge("check", "add", BaseState::Failure);
    flow.run(Context::new()).await?.as_u64().context("no count")
}
