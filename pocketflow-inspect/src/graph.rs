//! Looking things up in a flow's graph, which `pocketflow/recording/src/README.md` describes.

use serde_json::Value;

use crate::paths::without_indices;

/// It is empty if none is stored.
pub struct Graph(pub Value);

/// A node, and what stands before its name in its path.
struct Placed<'a> {
    prefix: String,
    node: &'a Value,
}

fn name(node: &Value) -> &str {
    node["name"].as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn joined(prefix: &str, node: &Value) -> String {
    let slash = if prefix.is_empty() || name(node).is_empty() {
        ""
    } else {
        "/"
    };
    format!("{prefix}{slash}{}", name(node))
}

impl Graph {
    pub fn parse(json: Option<&str>) -> Self {
        Self(
            json.and_then(|json| serde_json::from_str(json).ok())
                .unwrap_or_default(),
        )
    }

    fn nodes(&self) -> Vec<Placed<'_>> {
        let mut nodes = vec![Placed {
            prefix: String::new(),
            node: &self.0,
        }];
        let mut next = 0;
        while let Some(Placed { prefix, node }) = nodes.get(next) {
            // The paths of branches leave out their fan-out.
            let prefix = if node["kind"] == "fan_out" {
                prefix.clone()
            } else {
                joined(prefix, node)
            };
            let node: &Value = node;
            nodes.extend(list(&node["nodes"]).map(|node| Placed {
                prefix: prefix.clone(),
                node,
            }));
            next += 1;
        }
        nodes
    }

    /// The shape of an answer to the question at `path`. It is null if that is not known.
    pub fn answer_shape(&self, path: &str) -> &Value {
        let path = without_indices(path);
        let is_gate =
            |it: &Placed<'_>| it.node["kind"] == "ask" && joined(&it.prefix, it.node) == path;
        self.nodes()
            .into_iter()
            .find(is_gate)
            .map_or(&Value::Null, |it| &it.node["takes"])
    }

    /// The name and the shape of the signal of each node and edge that takes one.
    pub fn signals(&self) -> impl Iterator<Item = (&str, &Value)> {
        let parts = self
            .nodes()
            .into_iter()
            .flat_map(|it| list(&it.node["edges"]).chain([it.node]));
        parts.filter_map(|part| Some((part["signal"].as_str()?, &part["takes"])))
    }

    /// The path of each branch, with that of its fan-out.
    pub fn branches(&self) -> Vec<(String, String)> {
        let mut branches = Vec::new();
        for Placed { prefix, node } in self
            .nodes()
            .into_iter()
            .filter(|it| it.node["kind"] == "fan_out")
        {
            branches.extend(
                list(&node["nodes"]).map(|branch| (joined(&prefix, branch), joined(&prefix, node))),
            );
        }
        branches
    }
}
