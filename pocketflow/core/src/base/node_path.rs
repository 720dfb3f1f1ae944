//! A node's path as its parts, for code that looks into it.

use std::fmt;

/// The way from a run to one of its nodes or items. It displays as `Review[2]/Approve`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodePath(Vec<Segment>);

/// A node, and the item of its batch if the path goes through one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Segment {
    name: String,
    item: Option<usize>,
}

impl NodePath {
    /// Reads a path that a store or a recording has kept as text. Nothing else takes a path's text apart.
    pub fn from_stored(text: &str) -> Self {
        let segment = |text: &str| {
            let with_item = || {
                let (name, item) = text.strip_suffix(']')?.split_once('[')?;
                Some((name, Some(item.parse().ok()?)))
            };
            let (name, item) = with_item().unwrap_or((text, None));
            let name = name.to_owned();
            Segment { name, item }
        };
        Self(text.split_terminator('/').map(segment).collect())
    }

    /// The path of the node `name` inside this one. A flow that is run as a whole has no name,
    /// and adds nothing.
    pub fn with_name(mut self, name: &str) -> Self {
        if !name.is_empty() {
            let name = name.to_owned();
            self.0.push(Segment { name, item: None });
        }
        self
    }

    /// The path of an item of this node, or with `None`, of the node itself.
    pub fn with_item(mut self, item: Option<usize>) -> Self {
        if let Some(last) = self.0.last_mut() {
            last.item = item;
        }
        self
    }

    /// The names of the nodes, outermost first.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().map(|segment| segment.name.as_str())
    }

    /// Each name with the index of its item, outermost first.
    pub fn segments(&self) -> impl Iterator<Item = (&str, Option<usize>)> {
        self.names().zip(self.0.iter().map(|segment| segment.item))
    }

    /// The same path through no items, which names a node of the graph.
    pub fn without_items(mut self) -> Self {
        self.0.iter_mut().for_each(|segment| segment.item = None);
        self
    }

    /// The path of the node around this one. It is empty if there is none.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    /// This path, whose last names are those of `from`, once that node has moved `to` another place.
    /// The segments that the two places share keep their indices.
    pub fn moved(mut self, from: &Self, to: &Self) -> Self {
        let shared = from.0.iter().zip(&to.0).take_while(|(a, b)| a == b).count();
        let left = from.0.len() - shared;
        self.0.truncate(self.0.len().saturating_sub(left));
        self.0.extend_from_slice(&to.0[shared..]);
        self
    }

    /// The name of the node that the path ends at.
    pub fn node(&self) -> &str {
        self.names().next_back().unwrap_or_default()
    }

    /// The index of the item that the path ends at, if it ends at one.
    pub fn item(&self) -> Option<usize> {
        self.0.last()?.item
    }

    /// The indices of the items on the way, outermost first.
    pub fn items(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter_map(|segment| segment.item)
    }

    pub fn is_inside(&self, outer: &Self) -> bool {
        self.0.starts_with(&outer.0)
    }

    /// Puts `outer` in place of as many segments at the start, as when an item has moved.
    pub fn move_inside(&mut self, outer: Self) {
        self.0.splice(..outer.0.len().min(self.0.len()), outer.0);
    }
}

impl fmt::Display for NodePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, Segment { name, item }) in self.0.iter().enumerate() {
            let separator = if number == 0 { "" } else { "/" };
            write!(f, "{separator}{name}")?;
            if let Some(item) = item {
                write!(f, "[{item}]")?;
            }
        }
        Ok(())
    }
}

/// The nodes that a name in a stored position stands for. A fan-out is stored as `[b, c]`.
pub fn saved_names(saved: &str) -> impl Iterator<Item = &str> {
    saved.trim_matches(['[', ']']).split(", ")
}
