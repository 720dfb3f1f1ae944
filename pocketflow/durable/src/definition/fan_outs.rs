//! A stored run that stands at a fan-out which has gained branches since.
//!
//! A gained branch is usually new work. But `b >> c` may have become `[b, c]`, and a run that stands
//! at `c` has then done `b` already.

use pocketflow_core::base::{Error, ErrorKind, NodePath, saved_names};
use pocketflow_core::node::outline::Site;

use super::lookup::Named;

pub(super) struct GrownFanOut<'a> {
    /// The path of the flow that it is in.
    flow: NodePath,
    /// The name in the stored position, and the visit.
    saved: &'a (String, u64),
    gained: Vec<&'static str>,
    /// A branch that it has lost, and a gained one that can see a key and may be the same.
    renamed: Option<(&'a str, &'static str)>,
}

impl<'a> GrownFanOut<'a> {
    /// Gives `None` unless `site` has branches that the `saved` position does not name.
    pub(super) fn at(
        flow: &NodePath,
        site: &Site,
        node: Named<'_>,
        saved: &'a (String, u64),
    ) -> Option<Self> {
        let mut gained = site.branches.to_vec();
        gained.retain(|branch| saved_names(&saved.0).all(|name| name != *branch));
        let flow = (!gained.is_empty()).then(|| flow.clone())?;
        let lost = saved_names(&saved.0).find(|name| !site.branches.contains(name));
        let sees_key = |name: &&str| {
            let mut branches = node.children().into_iter();
            branches.any(|branch| branch.name == *name && branch.outline.sees_key())
        };
        Some(Self {
            renamed: lost.zip(gained.iter().copied().find(sees_key)),
            flow,
            saved,
            gained,
        })
    }

    /// Refuses to run a gained branch that may have run already. `history` has the paths of the
    /// flow's saved steps, oldest first, if they are kept.
    pub(super) fn check(&self, history: Option<&[NodePath]>) -> Result<(), Error> {
        let (saved, visit) = self.saved;
        let path = self.flow.clone().with_name(saved);
        if let Some((lost, gained)) = self.renamed {
            let summary = format!(
                "the stored run stands at `{path}`, which now has `{gained}` in place of `{lost}`; if that is the same work, `renamed` keeps its key"
            );
            return Err(Error::of(ErrorKind::Incompatible, summary).at(path));
        }
        let repeated = match history {
            Some(history) => self
                .gained
                .iter()
                .find(|branch| self.has_run(branch, history)),
            // With nothing to go by, only a node that has become a fan-out is suspect.
            None if *visit > 0 && !saved.starts_with('[') => self.gained.first(),
            None => None,
        };
        let Some(branch) = repeated else {
            return Ok(());
        };
        let summary = format!(
            "the stored run stands at `{path}`, which is now in a fan-out with `{branch}`, and `{branch}` may have run already"
        );
        Err(Error::of(ErrorKind::Incompatible, summary).at(path))
    }

    /// Whether `branch` has run since the run was last at this place.
    fn has_run(&self, branch: &str, history: &[NodePath]) -> bool {
        let mut since = history.iter().rev().take_while(|step| !self.is_here(step));
        since.any(|step| self.ran(step, branch))
    }

    /// Whether a saved step was one at this place.
    pub(super) fn is_here(&self, step: &NodePath) -> bool {
        saved_names(&self.saved.0).any(|name| self.ran(step, name))
    }

    fn ran(&self, step: &NodePath, name: &str) -> bool {
        let member = step.names().nth(self.flow.names().count());
        step.is_inside(&self.flow)
            && member.is_some_and(|member| saved_names(member).any(|ran| ran == name))
    }
}
