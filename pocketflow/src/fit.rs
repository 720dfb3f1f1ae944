//! Whether a flow can be durable, and whether a stored run still fits it. Nothing is run.

use crate::encoding::Decoder;
use crate::error::{Error, ErrorKind};
use crate::journal::Position;
use crate::outline::{Outline, Work, gone};
use crate::path::Path;

/// A node and its name, which is empty for a flow that is run or returned as a whole.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) name: &'a str,
    pub(crate) outline: &'a Outline,
}

impl<'a> Place<'a> {
    /// The nodes directly inside this one. A fan-out is one of them, and its branches are in it.
    fn children(self) -> Vec<Self> {
        match self.outline {
            Outline::Flow(members) => members
                .iter()
                .map(|member| Place {
                    name: member.site.name,
                    outline: &member.outline,
                })
                .collect(),
            Outline::FanOut(branches) => branches
                .iter()
                .map(|(name, outline)| Place { name, outline })
                .collect(),
            Outline::Step { .. } => self.sub_flow().into_iter().collect(),
        }
    }

    pub(crate) fn work(self) -> Option<&'a Work> {
        let Outline::Step { work, .. } = self.outline else {
            return None;
        };
        Some(work)
    }

    pub(crate) fn sub_flow(self) -> Option<Self> {
        let Work::SubFlow { name, outline, .. } = self.work()? else {
            return None;
        };
        Some(Place { name, outline })
    }

    fn checkpoint(self) -> Option<Decoder> {
        let Outline::Step { checkpoint, .. } = self.outline else {
            return None;
        };
        *checkpoint
    }

    /// What reads the work that was saved for this node, at `path`.
    pub(crate) fn saved_work(self, path: &str) -> Result<Decoder, Error> {
        self.checkpoint().ok_or_else(|| {
            let summary = format!("`{path}` has saved work, but no `checkpoint` to use it");
            Error::of(ErrorKind::Incompatible, summary).at(path)
        })
    }

    pub(crate) fn gate(self) -> Option<Decoder> {
        let Work::Gate(decoder) = self.work()? else {
            return None;
        };
        Some(*decoder)
    }

    pub(crate) fn first_position(self) -> Position {
        let Outline::Flow(_) = self.outline else {
            return Vec::new();
        };
        let first = self.children()[0];
        [vec![(first.name.to_owned(), 0)], first.first_position()].concat()
    }

    /// `path` is this node's own, for the message.
    pub(crate) fn check_position(
        self,
        position: &[(String, u64)],
        path: &str,
    ) -> Result<(), Error> {
        let Some(((name, _), rest)) = position.split_first() else {
            return Ok(());
        };
        let members = if let Outline::Flow(members) = self.outline {
            &members[..]
        } else {
            &[]
        };
        let member = members.iter().find(|member| member.site.was_saved_as(name));
        let member = member.ok_or_else(|| gone(path.into(), name))?;
        let mut path = Path::from(path);
        path.push_name(name);
        Place {
            name,
            outline: &member.outline,
        }
        .check_position(rest, path.as_str())
    }

    /// The node at a stored `path`.
    ///
    /// Gives `None` past a recursion, where the outline ends. The run checks that part as it goes.
    pub(crate) fn find(self, path: &str) -> Result<Option<Self>, Error> {
        let (mut node, mut inside) = (self, Some(self));
        let mut is_top = true;
        for segment in path.split('/') {
            if let Some(Work::Recursion(_)) = node.work() {
                return Ok(None);
            }
            let name = segment.split('[').next().unwrap_or(segment);
            let found = match inside {
                Some(top) if is_top && !top.name.is_empty() => {
                    Some(top).filter(|top| top.name == name)
                }
                Some(flow) => flow.member(name),
                None => None,
            };
            node = found.ok_or_else(|| gone(Path::default(), path))?;
            is_top = node.work().is_some();
            inside = if is_top { node.sub_flow() } else { Some(node) };
        }
        Ok(Some(node).filter(|node| !matches!(node.work(), Some(Work::Recursion(_)))))
    }

    fn member(self, name: &str) -> Option<Self> {
        self.children()
            .into_iter()
            .find_map(|child| match child.outline {
                Outline::FanOut(_) => child.member(name),
                _ => Some(child).filter(|child| child.name == name),
            })
    }

    /// Refuses a gate whose pause would throw work away. `enclosing` holds the sub-flows around.
    pub(crate) fn check_gates(self, enclosing: &mut Vec<Self>) -> Result<(), Error> {
        let loses_work = |node: &Self| {
            node.checkpoint().is_none()
                && !matches!(node.work(), None | Some(Work::None | Work::Gate(_)))
        };
        let children = self.children();
        let at_risk = match self.outline {
            Outline::FanOut(_) => children.iter().copied().find(loses_work),
            _ => Some(self).filter(loses_work),
        };
        if let Some(node) = at_risk
            && let Some(gate) = self.first_gate(enclosing)
        {
            let name = node.name;
            let summary = format!(
                "the gate `{gate}` cannot pause without losing the work of `{name}`; add `checkpoint` to `{name}`"
            );
            return Err(Error::of(ErrorKind::Incompatible, summary).at(name));
        }
        let depth = enclosing.len();
        enclosing.extend(self.sub_flow());
        children
            .into_iter()
            .try_for_each(|child| child.check_gates(enclosing))?;
        enclosing.truncate(depth);
        Ok(())
    }

    fn first_gate(self, enclosing: &[Self]) -> Option<&'a str> {
        match self.work() {
            Some(Work::Gate(_)) => Some(self.name),
            Some(&Work::Recursion(depth)) => enclosing.get(depth)?.first_gate(&enclosing[..depth]),
            _ => self
                .children()
                .into_iter()
                .find_map(|child| child.first_gate(enclosing)),
        }
    }
}
