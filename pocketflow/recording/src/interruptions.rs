//! Taking the `Signal` edges that a recorded run took.
//!
//! A replay runs the steps that had finished inside the interrupted node, and begins no other.

use std::collections::{HashMap, HashSet};
use std::future::{pending, ready};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Error, Json, NodePath, lock};
use pocketflow_core::runtime::Scope;
use pocketflow_core::runtime::hooks::{Heard, Listener};

use crate::draft::{Draft, Ended, Status};

/// A path, with the visit of its step.
type Visit = (String, u32);

#[derive(Default)]
pub(crate) struct Interruptions {
    /// The label of each edge that was taken, and the signal's value.
    taken: HashMap<Visit, (String, Json)>,
    finished: HashSet<Visit>,
    cut_short: HashSet<Visit>,
    /// The flows in which the run is at a node that was interrupted.
    flows: Arc<Mutex<HashSet<NodePath>>>,
}

impl Interruptions {
    pub(crate) fn of(entries: &[Arc<Draft>]) -> Self {
        let mut this = Self::default();
        if !entries.iter().any(|entry| is_signal_edge(entry)) {
            return this;
        }
        for entry in entries
            .iter()
            .filter(|it| it.status != Some(Status::Superseded))
        {
            let visit = (entry.path().to_owned(), entry.visit.unwrap_or_default());
            if is_signal_edge(entry) {
                let edge = entry.action.clone().zip(entry.output.clone());
                this.taken.extend(edge.map(|edge| (visit, edge)));
                continue;
            }
            match entry.status {
                Some(Status::CutShort) => this.cut_short.insert(visit.clone()),
                _ => this.cut_short.remove(&visit),
            };
            this.finished
                .extend(entry.action.is_some().then_some(visit));
        }
        this
    }

    pub(crate) fn listen(&self, edges: &[Heard], at: &Scope<'_>) -> Option<Box<dyn Listener>> {
        let (label, json) = self.taken.get(&visit(at))?;
        let edge = edges.iter().position(|edge| edge.label == label)?;
        let flow = at.place.node_path().parent();
        lock(&self.flows).insert(flow.clone());
        Some(Box::new(Recorded {
            edge,
            json: Arc::clone(json),
            flow,
            flows: Arc::clone(&self.flows),
        }))
    }

    pub(crate) fn cuts_off(&self, step: &Scope<'_>) -> bool {
        self.is_inside(step) && !self.finished.contains(&visit(step))
    }

    pub(crate) fn has_cut_short(&self, work: &Scope<'_>) -> bool {
        self.is_inside(work) && self.cut_short.contains(&visit(work))
    }

    fn is_inside(&self, at: &Scope<'_>) -> bool {
        (lock(&self.flows).iter()).any(|flow| at.place.node_path().is_inside(flow))
    }
}

/// The input of an entry that is a call or a wait, and no edge.
pub(crate) fn called_with(entry: &Draft) -> Option<&Json> {
    entry.input.as_ref().filter(|_| !is_signal_edge(entry))
}

pub(crate) fn is_signal_edge(entry: &Draft) -> bool {
    let has_waited = (entry.call.as_ref()).is_some_and(|call| matches!(call.ended, Ended::Waited));
    let is_label = |action: &String| Some(Draft::input_text(action.as_str().into())) == entry.input;
    has_waited
        && (entry.action.as_ref()).is_some_and(|it| it.starts_with("Signal(") && is_label(it))
}

fn visit(at: &Scope<'_>) -> Visit {
    (at.place.path().to_string(), at.place.visits())
}

struct Recorded {
    edge: usize,
    json: Json,
    flow: NodePath,
    flows: Arc<Mutex<HashSet<NodePath>>>,
}

impl Listener for Recorded {
    fn until_dropped(&self) -> BoxFuture<'_, ()> {
        Box::pin(pending())
    }

    fn look_again(&self) -> BoxFuture<'_, ()> {
        Box::pin(ready(()))
    }

    fn is_interrupted(&self) -> bool {
        true
    }

    fn take(&self) -> BoxFuture<'_, Result<(usize, String), Error>> {
        Box::pin(ready(Ok((self.edge, self.json.to_string()))))
    }

    fn wait_on(&self) {}
}

impl Drop for Recorded {
    fn drop(&mut self) {
        lock(&self.flows).remove(&self.flow);
    }
}
