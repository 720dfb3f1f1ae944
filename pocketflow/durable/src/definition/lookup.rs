//! Finding nodes in a flow's outline.

use pocketflow_core::base::{Error, NodePath};
use pocketflow_core::node::outline::{MemberOutline, Outline, Saves, SignalEdge, Site, Wait, Work};
use pocketflow_core::runtime::boundary::missing_node;
use pocketflow_core::runtime::hooks::SavingOption;

use crate::saved::Position;

/// A node and its name, which is empty for a flow that is run or returned as a whole.
#[derive(Clone, Copy)]
pub(crate) struct Named<'a> {
    pub(crate) name: &'a str,
    pub(crate) outline: &'a Outline,
    /// Whether it was found as a branch of a fan-out.
    is_branch: bool,
}

impl<'a> Named<'a> {
    pub(crate) fn new(name: &'a str, outline: &'a Outline) -> Self {
        Self {
            name,
            outline,
            is_branch: false,
        }
    }

    fn branch(name: &'a str, outline: &'a Outline) -> Self {
        Self {
            is_branch: true,
            ..Self::new(name, outline)
        }
    }

    /// The nodes directly inside this one. A fan-out is one of them, and its branches are in it.
    pub(crate) fn children(self) -> Vec<Self> {
        match self.outline {
            Outline::Flow(members) => members
                .iter()
                .map(|member| Self::new(member.site.name, &member.outline))
                .collect(),
            Outline::FanOut(branches) => branches
                .iter()
                .map(|(name, outline)| Self::branch(name, outline))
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
        Some(Self::new(name, outline))
    }

    /// What a stored run can save of its work, if it is a step that has an `exec` or a sub-flow.
    pub(crate) fn saves(self) -> Option<&'a Saves> {
        match self.outline {
            Outline::Step {
                work: Work::None | Work::Gate(_),
                ..
            } => None,
            Outline::Step { saves, .. } => Some(saves),
            _ => None,
        }
    }

    /// Whether it is a `keep_going` step, whose `post` runs even if a signal interrupts it.
    pub(crate) fn posts_if_interrupted(self) -> bool {
        !self.is_branch && self.saves().is_some_and(|saves| saves.keeps_failures)
    }

    pub(super) fn is_batch(self) -> bool {
        matches!(self.outline, Outline::Step { batch: true, .. })
    }

    pub(crate) fn is_repeatable(self) -> bool {
        (self.saves()).is_some_and(|saves| saves.option == SavingOption::Repeatable)
    }

    /// Whether its work is saved before its step is, wherever steps are saved.
    pub(super) fn is_saved(self) -> bool {
        self.saves().is_some_and(|saves| match saves.option {
            SavingOption::Checkpoint => true,
            SavingOption::Repeatable => false,
            SavingOption::Default => {
                self.is_batch() || self.is_branch || !matches!(self.work(), Some(Work::Exec))
            }
        })
    }

    /// Whether it shows its inputs to a stored run before it does any work.
    pub(crate) fn fixes_inputs(self) -> bool {
        self.is_batch() || self.is_saved()
    }

    pub(crate) fn gate(self) -> Option<&'a Wait> {
        let Work::Gate(wait) = self.work()? else {
            return None;
        };
        Some(wait)
    }

    /// Where a new run of this node stands.
    pub(crate) fn first_position(self) -> Position {
        let Outline::Flow(_) = self.outline else {
            return Vec::new();
        };
        let first = self.children()[0];
        [vec![(first.name.to_owned(), 0)], first.first_position()].concat()
    }

    /// The member of this flow at which a stored run that names `saved` stands.
    pub(super) fn member_saved_as(self, saved: &str) -> Option<(&'static Site, Self)> {
        let mut members = self.members().iter();
        let member = members.find(|member| member.site.was_saved_as(saved))?;
        Some((member.site, Self::new(member.site.name, &member.outline)))
    }

    pub(crate) fn members(self) -> &'a [MemberOutline] {
        match self.outline {
            Outline::Flow(members) => members,
            _ => &[],
        }
    }

    /// Whether the node at `path` is known to take its step alone.
    pub(super) fn is_outside_fan_out(self, path: &NodePath) -> bool {
        matches!(self.find(path), Ok(Some(node)) if !node.is_branch)
    }

    /// The node at a stored `path`.
    ///
    /// Gives `None` past a recursion, where the outline ends. The run checks that part as it goes.
    pub(crate) fn find(self, path: &NodePath) -> Result<Option<Self>, Error> {
        // `inside` is where the next name is looked for. If that `is_whole`, it was run or returned
        // as a whole, and unless it is a flow, the next name is its own.
        let (mut node, mut inside, mut is_whole) = (self, Some(self), true);
        for name in path.names() {
            if let Some(Work::Recursion(_)) = node.work() {
                return Ok(None);
            }
            let found = match inside {
                Some(top) if is_whole && !top.name.is_empty() => {
                    Some(top).filter(|top| top.name == name)
                }
                Some(flow) => flow.member(name),
                None => None,
            };
            node = found.ok_or_else(|| missing_node(path))?;
            is_whole = node.work().is_some();
            inside = if is_whole {
                node.sub_flow()
            } else {
                Some(node)
            };
        }
        Ok(Some(node).filter(|node| !matches!(node.work(), Some(Work::Recursion(_)))))
    }

    /// The nodes on the way to `path`, each with its `Signal` edges. This goes through recursions,
    /// takes a fan-out's own name too, and ends early if a name is missing.
    pub(crate) fn way_to(self, path: &NodePath) -> Vec<(Self, &'a [SignalEdge])> {
        let (mut way, mut sub_flows) = (Vec::new(), Vec::new());
        let (mut inside, mut is_whole) = (self, true);
        for name in path.names() {
            let is_it = |site: &Site| site.name == name || site.branches.contains(&name);
            let found = match inside.members().iter().find(|member| is_it(member.site)) {
                _ if is_whole && !inside.name.is_empty() => {
                    (inside.name == name).then_some((inside, &[][..]))
                }
                Some(member) => {
                    let whole = Self::new(member.site.name, &member.outline);
                    Some((inside.member(name).unwrap_or(whole), &*member.signal_edges))
                }
                None => None,
            };
            let Some((node, edges)) = found else { break };
            way.push((node, edges));
            if let Some(&Work::Recursion(depth)) = node.work() {
                sub_flows.truncate(depth + 1);
            }
            sub_flows.extend(node.sub_flow());
            is_whole = matches!(node.work(), Some(Work::SubFlow { .. } | Work::Recursion(_)));
            inside = *sub_flows.last().filter(|_| is_whole).unwrap_or(&node);
        }
        way
    }

    fn member(self, name: &str) -> Option<Self> {
        self.members()
            .iter()
            .find_map(|member| match &member.outline {
                Outline::FanOut(branches) => {
                    let (name, outline) = branches.iter().find(|branch| branch.0 == name)?;
                    Some(Self::branch(name, outline))
                }
                outline => (member.site.name == name).then(|| Self::new(member.site.name, outline)),
            })
    }
}
