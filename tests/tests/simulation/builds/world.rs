//! The service that both builds call, and what it has seen of the newer one's field.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use pocketflow::NodeContext;
use tokio::sync::Notify;

use crate::audit::Audit;

pub const OUTAGE: &str = "the service is down";

/// Where the newer build may fill in its field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    State,
    Item,
    Result,
    /// The state that a sub-flow begins with.
    SubFlowInput,
    SubFlowState,
}

/// What ends a turn early.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// A call fails, after so many others.
    Outage(usize),
    /// The driver is dropped during a call, after so many others.
    Crash(usize),
    StepLimit(usize),
}

#[derive(Clone, Default)]
pub struct World {
    facts: Arc<Mutex<Facts>>,
    pub crash: Arc<Notify>,
}

#[derive(Default)]
pub struct Facts {
    pub audit: Audit,
    pub places: Vec<Place>,
    pub stop: Option<Stop>,
    /// How many this turn has made.
    pub calls: usize,
    /// The values of the field that the store is known to have. All must reach the final state.
    pub saved_notes: BTreeSet<String>,
    /// A `prep` has filled in the field, and a step limit may have stopped the run before any call.
    pub may_have_notes: bool,
}

impl World {
    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap()
    }

    pub fn expect_saved(&self, notes: &[String]) {
        self.facts().saved_notes.extend(notes.iter().cloned());
    }

    /// Calls come one at a time, and a turn stops only in a call or between steps. So each reply must be saved.
    pub async fn call(&self, name: &str, cx: &NodeContext) -> Result<(), &'static str> {
        let (stop, earlier) = {
            let facts = &mut *self.facts();
            facts.audit.note_call(name, &cx.key());
            facts.calls += 1;
            (facts.stop, facts.calls - 1)
        };
        if stop == Some(Stop::Outage(earlier)) {
            return Err(OUTAGE);
        }
        if stop == Some(Stop::Crash(earlier)) {
            self.crash.notify_one();
            std::future::pending::<()>().await;
        }
        self.facts().audit.note_saved([name.to_owned()]);
        Ok(())
    }
}
