//! The loop in `adk-graph`, with no checkpointer.

use adk_graph::prelude::{END, ExecutionConfig, NodeOutput, START, State, StateGraph};
use serde_json::Value;

fn count(state: &State) -> u64 {
    state.get("count").and_then(Value::as_u64).unwrap_or(0)
}

pub async fn run(rounds: u64) -> anyhow::Result<u64> {
    let route = move |state: &State| if count(state) < rounds { "add" } else { END }.to_owned();
    let graph = StateGraph::with_channels(&["count"])
        .add_node_fn("add", |cx| async move {
            Ok(NodeOutput::new().with_update("count", count(&cx.state) + 1))
        })
        .add_node_fn("check", |_| async { Ok(NodeOutput::new()) })
        .add_edge(START, "add")
        .add_edge("add", "check")
        .add_conditional_edges("check", route, [("add", "add"), (END, END)])
        .compile()?;
    let config = ExecutionConfig::new("run").with_recursion_limit(2 * rounds as usize + 2);
    Ok(count(&graph.invoke(State::new(), config).await?))
}
