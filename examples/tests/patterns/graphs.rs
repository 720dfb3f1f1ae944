//! After changing a pattern: `GRAPHS=overwrite cargo test --test shared graphs`.

use std::fs;
use std::sync::Arc;

use pocketflow::Node;
use pocketflow_examples::llm::MiniLm;
use pocketflow_examples::patterns::*;
use pocketflow_examples::tools::Folder;

use crate::patterns::scripted::Scripted;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Anything;

impl extract::Extract for Anything {}

#[test]
fn the_readme_shows_each_patterns_real_graph() {
    let llm = || Scripted::new(&[]).llm();
    let folder = || Folder::open(env!("CARGO_MANIFEST_DIR")).unwrap();
    let tool_use = tool_use::tool_use(llm(), folder(), Default::default());
    let plan_execute = plan_execute::plan_execute(llm(), 4);
    let both = react_reflection::react_reflection(llm(), folder(), 6, 2);
    let rag = rag::rag(llm(), Arc::new(MiniLm::default()), 3);
    let graphs = [
        ("workflow", workflow::workflow(llm(), 3, 2).mermaid()),
        ("chat", chat::chat(llm()).mermaid()),
        ("extract", extract::extract::<Anything>(llm(), 3).mermaid()),
        ("tool_use", tool_use.mermaid()),
        ("react", react::react(llm(), folder(), 6).mermaid()),
        ("plan_execute", plan_execute.mermaid()),
        ("reflection", reflection::reflection(llm(), 2).mermaid()),
        ("react_reflection", both.mermaid()),
        ("rag", rag.mermaid()),
        ("multi_agent", multi_agent::multi_agent(llm(), 2).mermaid()),
    ];

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/README.md");
    let mut current = fs::read_to_string(path).unwrap();
    for (name, graph) in graphs {
        let section = current.find(&format!("\n## {name}\n")).unwrap();
        let fence = "```mermaid\n";
        let start = section + current[section..].find(fence).unwrap() + fence.len();
        let end = start + current[start..].find("```").unwrap();
        current.replace_range(start..end, &graph);
    }
    if std::env::var("GRAPHS").is_ok_and(|mode| mode == "overwrite") {
        fs::write(path, &current).unwrap();
    }
    assert_eq!(fs::read_to_string(path).unwrap(), current);
}
