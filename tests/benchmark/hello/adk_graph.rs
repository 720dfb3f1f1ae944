use adk_graph::{END, ExecutionConfig, NodeOutput, START, State, StateGraph};

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let graph = StateGraph::with_channels(&[])
        .add_node_fn("greet", |_| async {
            println!("Hello");
            Ok(NodeOutput::new())
        })
        .add_edge(START, "greet")
        .add_edge("greet", END)
        .compile()
        .unwrap();
    runtime
        .block_on(graph.invoke(State::new(), ExecutionConfig::new("hello")))
        .unwrap();
}
