//! Whether a stored run can save all of a flow's work, so that none of it is done again.

use pocketflow_core::base::{Awaits, Error, ErrorKind};
use pocketflow_core::node::outline::{Wait, Work};

use super::lookup::Named;

/// Whether the run pauses at this gate.
type Pauses = fn(&Wait) -> bool;

impl<'a> Named<'a> {
    /// Refuses work that can be neither saved nor repeated. A run that `has_answerer` does not pause
    /// at questions.
    pub(super) fn check_saving(self, has_answerer: bool) -> Result<(), Error> {
        let pauses: Pauses = match has_answerer {
            true => |gate| gate.awaits != Awaits::Answer,
            false => |_| true,
        };
        self.check_inside(&mut Vec::new(), true, pauses)
    }

    /// `enclosing` holds the sub-flows around this node, outermost first.
    fn check_inside(
        self,
        enclosing: &mut Vec<Self>,
        has_saved_steps: bool,
        pauses: Pauses,
    ) -> Result<(), Error> {
        if let Some(what) = self.fault(enclosing, has_saved_steps, pauses) {
            let summary = format!("`{}` {what}", self.name);
            return Err(Error::of(ErrorKind::Incompatible, summary).at(self.name));
        }
        let (depth, has_saved_steps) = (enclosing.len(), has_saved_steps && !self.is_repeatable());
        enclosing.extend(self.sub_flow());
        for child in self.children() {
            child.check_inside(enclosing, has_saved_steps, pauses)?;
        }
        enclosing.truncate(depth);
        Ok(())
    }

    /// It completes a sentence that starts with the node's name.
    fn fault(self, enclosing: &[Self], has_saved_steps: bool, pauses: Pauses) -> Option<String> {
        let (saves, has_exec) = (self.saves()?, matches!(self.work()?, Work::Exec));
        let lacks_identity = self.is_batch() && !saves.has_identity;
        if lacks_identity
            && self.outline.work_sees_key()
            && (self.is_repeatable() || !has_saved_steps)
        {
            return Some("can see its items' keys, which a durable run can keep only for items that have serde; derive `Serialize` for them".to_owned());
        }
        if self.is_repeatable() {
            if let Some((node, edge)) = self.signal_edges().first() {
                let label = edge.label();
                return Some(format!(
                    "is `repeatable`, so nothing in it is saved, and `{node}` cannot take its edge `{label}`; remove `repeatable`"
                ));
            }
            let gate = self.first_gate(enclosing, pauses)?;
            return Some(format!(
                "is `repeatable`, so nothing in it is saved, and its gate `{gate}` cannot pause; remove `repeatable`"
            ));
        }
        let lacking = match has_exec {
            _ if !has_saved_steps || !self.is_saved() => return None,
            true if lacks_identity => "its items are not `Serialize`",
            _ if saves.output.is_some() => return None,
            true if self.is_batch() => {
                "what its `exec` returns is not `Serialize` and `Deserialize`"
            }
            true => "what its `post` takes is not `Serialize` and `Deserialize`",
            false => "the state of its sub-flow is not `Serialize` and `Deserialize`",
        };
        Some(format!(
            "cannot save its work, as a durable run must, since {lacking}. Give that type serde, with no references and with bounds on any generics; or write `#[node(repeatable)]`, if the work is cheap and harmless to do again"
        ))
    }

    fn first_gate(self, enclosing: &[Self], pauses: Pauses) -> Option<&'a str> {
        match self.work() {
            Some(Work::Gate(gate)) => pauses(gate).then_some(self.name),
            Some(&Work::Recursion(depth)) => {
                (enclosing.get(depth)?).first_gate(&enclosing[..depth], pauses)
            }
            _ => {
                (self.children().into_iter()).find_map(|child| child.first_gate(enclosing, pauses))
            }
        }
    }
}
