//! The edges of a flow, and what can go otherwise at each of its nodes.

use std::collections::{HashMap, HashSet};

use pocketflow_core::base::label::ON_ERROR;
use pocketflow_core::base::{Awaits, NodePath};
use pocketflow_core::node::outline::{Edge, MemberOutline, Outline, Work};

use super::variation::{Mishap, Variation};
use crate::definition::Named;

/// A node is known by the address of its outline, which is the same at every depth of a recursion.
type NodeId = usize;

fn id(outline: &Outline) -> NodeId {
    std::ptr::from_ref(outline).addr()
}

pub(super) struct Graph<'a> {
    top: Named<'a>,
    /// The name and the JSON of each signal that the rehearsal was given.
    signals: &'a [(String, String)],
    /// Each as it is written, with the nodes and labels that take it.
    edges: Vec<(String, Vec<(NodeId, &'static str)>)>,
    variations: HashMap<NodeId, Vec<Variation>>,
}

impl<'a> Graph<'a> {
    pub(super) fn new(top: Named<'a>, signals: &'a [(String, String)]) -> Self {
        let mut graph = Self {
            top,
            signals,
            edges: Vec::new(),
            variations: HashMap::new(),
        };
        graph.add(top, NodePath::default());
        graph
    }

    /// What can go otherwise at the step with this path, or at a node around it.
    pub(super) fn variations_at(&self, step: &NodePath) -> impl Iterator<Item = &Variation> {
        let way = self.top.way_to(step).into_iter().rev();
        way.filter_map(|(node, _)| self.variations.get(&id(node.outline)))
            .flatten()
    }

    /// The edges that no node has left by, if these are the labels that nodes have ended with.
    pub(super) fn edges_other_than(
        &self,
        taken: &HashSet<(NodePath, &'static str)>,
    ) -> Vec<String> {
        let node_at = |path| Some(id(self.top.way_to(path).pop()?.0.outline));
        let taken = taken
            .iter()
            .filter_map(|(path, label)| Some((node_at(path)?, *label)));
        let taken = HashSet::<_>::from_iter(taken);
        let untaken = self
            .edges
            .iter()
            .filter(|(_, ways)| !ways.iter().any(|way| taken.contains(way)));
        untaken.map(|(text, _)| text.clone()).collect()
    }

    fn add(&mut self, node: Named<'a>, around: NodePath) {
        let path = match node.outline {
            Outline::FanOut(_) => around,
            _ => around.with_name(node.name),
        };
        match node.work() {
            Some(Work::Exec) => self.vary(&[id(node.outline)], path.clone(), Mishap::ExecFails),
            Some(Work::Gate(wait)) if wait.time.is_some() && wait.awaits != Awaits::Time => {
                self.vary(&[id(node.outline)], path.clone(), Mishap::DeadlinePasses);
            }
            _ => {}
        }
        for member in node.members() {
            self.add_member(member, node.members(), &path);
        }
        for inner in node.children() {
            self.add(inner, path.clone());
        }
    }

    fn vary(&mut self, nodes: &[NodeId], node: NodePath, mishap: Mishap) {
        let variation = Variation { node, mishap };
        for node in nodes {
            self.variations
                .entry(*node)
                .or_default()
                .push(variation.clone());
        }
    }

    fn add_member(&mut self, member: &MemberOutline, members: &[MemberOutline], flow: &NodePath) {
        let (site, path) = (member.site, flow.clone().with_name(member.site.name));
        // A fan-out has ended once its last branch has.
        let mut nodes = vec![id(&member.outline)];
        if let Outline::FanOut(branches) = &member.outline {
            nodes.extend(branches.last().map(|(_, branch)| id(branch)));
        }
        let mut add_edge = |edge: &Edge, written: String, labels: &[&'static str]| {
            let to = edge.to.map_or("return", |to| members[to].site.name);
            let ways = nodes
                .iter()
                .flat_map(|node| labels.iter().map(|label| (*node, *label)));
            self.edges
                .push((format!("{path}{written} >> {to}"), ways.collect()));
        };
        for edge in site.edges {
            let mut others = member.actions.labels.to_vec();
            others.retain(|label| !site.edges.iter().any(|edge| edge.label == Some(label)));
            match edge.label {
                _ if member.actions.labels == ["default"] && edge.to.is_none() => {}
                _ if member.actions.labels == ["default"] => {
                    add_edge(edge, String::new(), &["default"])
                }
                Some(label) => add_edge(edge, format!(" - {label:?}"), &[label]),
                None if others.is_empty() => {}
                None => add_edge(edge, " - _".to_owned(), &others),
            }
        }
        site.on_error
            .into_iter()
            .for_each(|edge| add_edge(edge, " - Err".to_owned(), &[ON_ERROR]));
        for edge in &member.signal_edges {
            add_edge(
                &edge.site.edge,
                format!(" - Signal({:?})", edge.site.name),
                &[edge.label()],
            );
        }

        let has_exec = matches!(
            member.outline,
            Outline::Step {
                work: Work::Exec,
                ..
            }
        );
        if site.on_error.is_some() && !has_exec {
            self.vary(&nodes, path.clone(), Mishap::NodeFails);
        }
        for edge in &member.signal_edges {
            let given = self
                .signals
                .iter()
                .filter(|(name, _)| name == edge.site.name);
            let mut values = given.map(|(_, json)| json.as_str()).chain(["null"]);
            if let Some(json) = values.find(|json| edge.decoder()(json.as_bytes()).is_ok()) {
                self.vary(
                    &nodes,
                    path.clone(),
                    Mishap::Signal(edge.site.name, json.to_owned()),
                );
            }
        }
    }
}
