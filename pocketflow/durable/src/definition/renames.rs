//! Checking the renames that a user has given against the flow, and joining them into chains.

use std::collections::{BTreeMap, BTreeSet};

use pocketflow_core::base::NodePath;
use pocketflow_core::node::outline::{Outline, Work};

use super::former_names::Renames;
use super::lookup::Named;

/// The paths that one node has had, oldest first.
type Lineage = Vec<NodePath>;

/// All the nodes of a flow, by their paths.
#[derive(Default)]
struct Nodes {
    all: BTreeSet<NodePath>,
    /// Those that are no nested flow, so that whatever is inside them is a sub-flow.
    steps: BTreeSet<NodePath>,
    recursions: BTreeMap<NodePath, NodePath>,
}

impl Named<'_> {
    /// The table for the `given` pairs of an old and a new path, or what is wrong with them.
    pub(crate) fn renames(self, given: &[(String, String)]) -> Result<Renames, String> {
        let given: Vec<_> = given.iter().map(parse).collect::<Result<_, _>>()?;
        let mut nodes = Nodes::default();
        nodes.add(self, &NodePath::default(), &[]);

        // A path may go through nodes that were renamed too. Each round settles one more of those.
        let mut lineages = Vec::new();
        let mut renames = Renames::new(&lineages, nodes.recursions.clone());
        for _ in 0..given.len() {
            lineages = chain(&given, &renames);
            let next = Renames::new(&lineages, nodes.recursions.clone());
            if next == renames {
                break;
            }
            renames = next;
        }
        check_apart(&lineages)?;
        // The last link of a chain is the one to name.
        for (old, new) in given.iter().rev() {
            let now = renames.locate(new);
            if !nodes.all.contains(&now) {
                return Err(misfit(old, new, &format!("this flow has no node `{now}`")));
            }
        }
        lineages.iter().try_for_each(|paths| nodes.check(paths))?;
        Ok(renames)
    }
}

fn parse((old, new): &(String, String)) -> Result<(NodePath, NodePath), String> {
    let refuse = |why: &str| Err(format!("`renamed({old:?}, {new:?})` {why}"));
    let names = || old.split('/').chain(new.split('/'));
    if names().any(|name| name.contains(['[', ']'])) {
        return refuse("has brackets; leave out indices, and name a fan-out's branches one by one");
    }
    if names().any(|name| name.is_empty() || name.contains(char::is_whitespace)) {
        return refuse("needs two paths of node names, such as `Review/Approve`");
    }
    let (old, new) = (NodePath::from_stored(old), NodePath::from_stored(new));
    match new.is_inside(&old) {
        true if new == old => refuse("has the same path twice"),
        true => refuse("moves a node into itself; give the flow around it another name"),
        false => Ok((old, new)),
    }
}

fn misfit(old: &NodePath, new: &NodePath, why: &str) -> String {
    format!("`{old}` is `renamed` to `{new}`, but {why}")
}

/// Joins each rename to the one that ends where it starts, and the one that starts where it ends.
fn chain(given: &[(NodePath, NodePath)], renames: &Renames) -> Vec<Lineage> {
    let mut lineages: Vec<Lineage> = Vec::new();
    for (old, new) in given {
        let (old, new) = (renames.entry(old), renames.entry(new));
        // This one only repeats the rename of a node further out.
        if old == new {
            continue;
        }
        let before = lineages.iter().position(|paths| paths.last() == Some(&old));
        let mut joined = before.map_or(vec![old], |index| lineages.remove(index));
        let after = lineages.iter().position(|paths| paths[0] == new);
        joined.extend(after.map_or(vec![new], |index| lineages.remove(index)));
        lineages.push(joined);
    }
    lineages
}

/// A path that two nodes have had would not say which is meant, nor whose keys to follow.
fn check_apart(lineages: &[Lineage]) -> Result<(), String> {
    for (index, paths) in lineages.iter().enumerate() {
        let is_shared = |path: &&NodePath| lineages[..index].iter().any(|it| it.contains(path));
        if let Some(path) = paths.iter().find(is_shared) {
            return Err(format!(
                "`renamed` has `{path}` in two renames that do not form a chain; a node has one old path and one new path at a time"
            ));
        }
    }
    Ok(())
}

impl Nodes {
    /// `enclosing` has the nodes whose sub-flows are around this one, outermost first.
    fn add(&mut self, node: Named<'_>, outer: &NodePath, enclosing: &[NodePath]) {
        let path = match node.outline {
            Outline::FanOut(_) => outer.clone(),
            _ => outer.clone().with_name(node.name),
        };
        let mut enclosing = enclosing.to_vec();
        if let Some(work) = node.work() {
            if let Work::Recursion(depth) = work {
                let same = enclosing[*depth].clone();
                self.recursions.insert(path.clone(), same);
            }
            self.steps.insert(path.clone());
            enclosing.push(path.clone());
        }
        for child in node.children() {
            self.add(child, &path, &enclosing);
        }
        self.all.insert(path);
    }

    fn check(&self, lineage: &Lineage) -> Result<(), String> {
        let (new, former) = lineage.split_last().expect("a lineage has two paths");
        for old in former.iter().rev().filter(|old| *old != new) {
            let why = if self.all.contains(old) {
                format!("this flow still has a node `{old}`, so a stored run could mean either")
            } else if self.holder(old) != self.holder(new) {
                "a node cannot move into or out of a sub-flow, which has a state of its own; if a node around it has a new name too, give that rename as well".to_owned()
            } else {
                continue;
            };
            return Err(misfit(old, new, &why));
        }
        Ok(())
    }

    /// The node whose sub-flow `path` is in, if it is in one.
    fn holder(&self, path: &NodePath) -> Option<&NodePath> {
        let parent = path.parent();
        self.steps.iter().rfind(|step| parent.is_inside(step))
    }
}
