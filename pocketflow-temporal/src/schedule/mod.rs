//! Which tasks of a run go out next. It knows nothing of flows or of Temporal.
//!
//! Temporal replays these decisions against a run's history, so they must not change for a
//! [`FORMAT`](crate::record::FORMAT) that has been released.

mod reports;

use std::collections::{BTreeMap, BTreeSet};

use pocketflow::__private::remote::Position;

use crate::fault::Fault;
use crate::message::{Id, MAX_BYTES, Message};
use crate::record::{End, Record, Seat, unreadable};
use crate::request::Request;
use crate::task::{Report, Task};

/// The server allows 2,000 pending activities, and 4 MB for the commands that start them.
const MAX_OUT: usize = 500;

/// More than what a report's paths and keys add to a record, beyond the report itself.
const REPORT_OVERHEAD: usize = 512;

pub(crate) struct Schedule {
    pub(crate) record: Record,
    /// The tasks that are out, by the key of their frame or piece.
    out: BTreeMap<Id, Out>,
    /// At least the size of the record, which is costly to measure after every item.
    size_bound: usize,
}

struct Out {
    route: Vec<Seat>,
    label: String,
}

impl Schedule {
    pub(crate) fn new(mut record: Record) -> Self {
        if record.is_at_rest() {
            // Their clients have had this record.
            record.refusals.clear();
        }
        let size_bound = Message::of(&record).len();
        Self {
            record,
            out: BTreeMap::new(),
            size_bound,
        }
    }

    /// The tasks to start now. `label` names a step, from the path and position of its frame.
    pub(crate) fn hand_out(
        &mut self,
        label: impl Fn(&str, &Position) -> String,
    ) -> Vec<(Id, Task)> {
        if self.record.is_at_rest() {
            return Vec::new();
        }
        let busy = self
            .out
            .values()
            .flat_map(|out| &out.route)
            .map(|seat| seat.owner)
            .collect();
        let mut routes = Vec::new();
        self.find_ready(&mut Vec::new(), &busy, &mut routes);

        let mut tasks = Vec::new();
        for route in routes {
            let key = self.record.key_at(&route);
            let path = route.last().map(Seat::path).unwrap_or_default();
            let frame = self.record.frames.get(&key);
            let label = label(
                &path,
                frame.map_or(&Vec::new(), |frame| &frame.snapshot.position),
            );
            tasks.push((key, Task::new(&self.record, &route, label.clone())));
            self.out.insert(key, Out { route, label });
        }
        tasks
    }

    /// A frame and the pieces in it take turns. `busy` holds the frames whose pieces are out.
    fn find_ready(&self, route: &mut Vec<Seat>, busy: &BTreeSet<Id>, ready: &mut Vec<Vec<Seat>>) {
        let key = self.record.key_at(route);
        if self.out.contains_key(&key) {
            return;
        }
        let queues = self
            .record
            .frames
            .get(&key)
            .map_or(&[][..], |frame| &frame.queues);
        if queues.iter().all(|queue| queue.items.is_empty()) {
            if !busy.contains(&key) {
                ready.push(route.clone());
            }
            return;
        }
        for queue in queues {
            for &item in queue.items.iter().take(queue.concurrency) {
                if self.out.len() + ready.len() == MAX_OUT {
                    return;
                }
                route.push(Seat {
                    owner: key,
                    node: queue.node.clone(),
                    item,
                });
                self.find_ready(route, busy, ready);
                route.pop();
            }
        }
    }

    /// Whether the task for `key`, which is out, should be cancelled.
    pub(crate) fn is_unwanted(&self, key: Id) -> bool {
        self.record.end.is_some() || !self.has_owner(&self.out[&key])
    }

    fn has_owner(&self, out: &Out) -> bool {
        out.route
            .last()
            .is_none_or(|seat| self.record.frames.contains_key(&seat.owner))
    }

    /// Takes a task back, with its report unless it was cancelled.
    pub(crate) fn take_back(&mut self, key: Id, report: Option<&Message>) {
        let out = self
            .out
            .remove(&key)
            .expect("only a task that is out comes back");
        let Some(message) = report.filter(|_| self.has_owner(&out)) else {
            return;
        };
        let report = message
            .read()
            .unwrap_or_else(|cause| Report::Failed(unreadable(cause).into()));
        if matches!(report, Report::Failed(_)) {
            return self.record.apply(&out.route, report);
        }

        self.size_bound += message.len() + 2 * out.label.len() + REPORT_OVERHEAD;
        let before = (self.size_bound > MAX_BYTES).then(|| self.record.clone());
        self.record.apply(&out.route, report);
        let Some(before) = before else { return };
        let size = Message::of(&self.record).len();
        self.size_bound = size;
        if size > MAX_BYTES {
            self.record = before;
            let what = format!(
                "the result of `{}` cannot be saved: with it, the run",
                out.label
            );
            self.record
                .stop(Fault::too_large(what, size).at(&out.label));
        }
    }

    /// The path of the gate that will wait for an answer to `question` after the `earlier` requests.
    pub(crate) fn asker(&self, question: &str, earlier: &[Request]) -> Option<&str> {
        let mut is_stopped = self.record.end.is_some();
        for request in earlier {
            match request {
                Request::Answer {
                    question: other, ..
                } if other == question => return None,
                Request::Answer { .. } => {}
                Request::Stop(_) => is_stopped = true,
                Request::Resume => is_stopped = false,
            }
        }
        let mut open = self.record.gates().filter(|gate| gate.answer.is_none());
        let gate = open.find(|gate| gate.question == question)?;
        (!is_stopped).then_some(&gate.path)
    }

    pub(crate) fn request(&mut self, request: Request) {
        match request {
            Request::Stop(mut fault) => {
                if let Some(Out { label, .. }) = self.out.values().next() {
                    fault.message = format!("{} at `{label}`", fault.message);
                    fault = fault.at(label);
                }
                self.record.stop(fault);
            }
            Request::Resume => {
                self.record.end.take_if(|end| matches!(end, End::Failed(_)));
            }
            Request::Answer { question, answer } => {
                self.size_bound += answer.value.bytes().len() + REPORT_OVERHEAD;
                self.record.answer(&question, answer);
            }
        }
    }
}
