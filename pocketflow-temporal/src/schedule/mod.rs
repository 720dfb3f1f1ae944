//! Decides which tasks of a run start next. It runs no nodes, and makes no calls to Temporal.
//!
//! Temporal replays these decisions against a run's history, so they must not change for a
//! [`Format`](crate::format::Format) that has been released.

mod gates;
mod inbox;
mod loops;
mod reports;
mod requests;

use std::collections::{BTreeMap, BTreeSet};

use pocketflow::__private::remote::{NodePath, Position};

use crate::fault::Fault;
use crate::message::{Id, MAX_BYTES, Message};
use crate::record::{End, PieceAddress, Record, unreadable};
use crate::task::{Report, Task};
use crate::time::Time;

/// The most tasks that a run has in flight. The server allows 2,000 pending activities.
const MAX_IN_FLIGHT: usize = 500;

/// The most bytes of tasks that start together. The server saves the events of one workflow task in
/// at most 4 MiB, and the requests that the task accepts may take [`MAX_BYTES`] of that.
const MAX_BYTES_AT_ONCE: usize = MAX_BYTES;

/// A generous guess at the bytes that an activity's event has besides its task.
const ACTIVITY_OVERHEAD: usize = 700;

/// A generous guess at the bytes of paths and keys that a record gains along with a report.
const REPORT_OVERHEAD: usize = 512;

pub(crate) struct Schedule {
    pub(crate) record: Record,
    /// The tasks that have been handed out and not yet taken back, by the key of their piece or of
    /// the run.
    in_flight: BTreeMap<Id, InFlight>,
    /// The encoded record is no larger than this. Measuring it after every report would be slow, so
    /// that is done only when this bound passes the limit.
    size_upper_bound: usize,
    /// The time of the latest event, by the workflow's clock.
    now: Time,
}

/// The tasks to start now.
#[derive(Default)]
pub(crate) struct Handout {
    pub(crate) tasks: Vec<(Id, Task)>,
    /// Whether more are ready, which had no room among these.
    pub(crate) has_more: bool,
}

struct InFlight {
    route: Vec<PieceAddress>,
    /// The number of its owner's snapshot, which tells the step that needs it.
    owner_step: Option<u64>,
    label: String,
}

impl Schedule {
    pub(crate) fn new(mut record: Record) -> Self {
        if record.is_at_rest() {
            // Clients have read these refusals from the record that the last execution ended with.
            record.refusals.clear();
        }
        let size_upper_bound = Message::of(&record).len();
        Self {
            record,
            in_flight: BTreeMap::new(),
            size_upper_bound,
            now: Time::default(),
        }
    }

    /// Sets the time at which the next requests and reports arrive.
    pub(crate) fn set_time(&mut self, now: Time) {
        self.now = now;
    }

    /// Ends the gates whose signal or time has come. A stopped run leaves that until it is resumed.
    pub(crate) fn end_gates(&mut self) {
        if self.record.end.is_none() {
            self.record.end_gates(self.now);
        }
    }

    /// Gives the tasks to start now, and counts them as in flight. `label` names a flow's next
    /// step, given that flow's path and position. `may_hold_back` is asked only if the tasks are too
    /// large to start together.
    pub(crate) fn hand_out(
        &mut self,
        label: impl Fn(NodePath, &Position) -> String,
        may_hold_back: impl Fn() -> bool,
    ) -> Handout {
        let mut handout = Handout::default();
        if self.record.is_at_rest() {
            return handout;
        }
        let busy = self
            .in_flight
            .values()
            .flat_map(|task| &task.route)
            .map(|address| address.owner)
            .collect();
        let mut routes = Vec::new();
        self.find_ready(&mut Vec::new(), &busy, &mut routes);

        let (mut bytes, is_alone) = (0, routes.len() == 1);
        for route in routes {
            // The label depends on the worker's build, so a replay could not repeat a decision that
            // measured it. The node's path stands in for it.
            let mut task = Task::new(&self.record, &route, String::new());
            if !is_alone {
                let path = route.last().map_or(0, |address| address.node.len());
                bytes += Message::of(&task).len() + path + ACTIVITY_OVERHEAD;
            }
            if bytes > MAX_BYTES_AT_ONCE && !handout.tasks.is_empty() && may_hold_back() {
                handout.has_more = true;
                break;
            }
            let key = self.record.key_at(&route);
            let path = route.last().map(PieceAddress::path).unwrap_or_default();
            let frame = self.record.frames.get(&key);
            let label = label(
                path,
                frame.map_or(&Vec::new(), |frame| &frame.snapshot.position),
            );
            task.label.clone_from(&label);
            handout.tasks.push((key, task));
            let owner_step = self.owner_step(&route);
            self.in_flight.insert(
                key,
                InFlight {
                    route,
                    owner_step,
                    label,
                },
            );
        }
        handout
    }

    /// Adds to `ready` the routes of the tasks that can start at `route` or inside it.
    ///
    /// A frame's own task never runs at the same time as the pieces that it owns. `busy` holds the
    /// keys of the frames that have pieces in flight.
    fn find_ready(
        &self,
        route: &mut Vec<PieceAddress>,
        busy: &BTreeSet<Id>,
        ready: &mut Vec<Vec<PieceAddress>>,
    ) {
        let key = self.record.key_at(route);
        if self.in_flight.contains_key(&key) {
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
                if self.in_flight.len() + ready.len() == MAX_IN_FLIGHT {
                    return;
                }
                route.push(PieceAddress {
                    owner: key,
                    node: queue.node.clone(),
                    item,
                });
                self.find_ready(route, busy, ready);
                route.pop();
            }
        }
    }

    /// Whether the task in flight for `key` should be cancelled, because its result is not needed.
    pub(crate) fn is_unwanted(&self, key: Id) -> bool {
        self.record.end.is_some() || !self.has_owner(&self.in_flight[&key])
    }

    /// Whether the step that needs this task's result is still going on. An `Err` edge ends a step
    /// while its pieces are in flight.
    fn has_owner(&self, task: &InFlight) -> bool {
        self.owner_step(&task.route) == task.owner_step
            && !matches!(self.record.end, Some(End::Done(_)))
    }

    fn owner_step(&self, route: &[PieceAddress]) -> Option<u64> {
        let owner = self.record.frames.get(&route.last()?.owner)?;
        Some(owner.snapshot.number)
    }

    /// Ends a task in flight and applies its report, which is `None` if the task was cancelled. A
    /// report that would make the record too large stops the run instead. `may_put_back` is asked
    /// only if a signal is to return to the queue.
    pub(crate) fn take_back(
        &mut self,
        key: Id,
        report: Option<&Message>,
        may_put_back: impl Fn() -> bool,
    ) {
        let task = self
            .in_flight
            .remove(&key)
            .expect("only a task in flight comes back");
        let Some(message) = report.filter(|_| self.has_owner(&task)) else {
            return;
        };
        let report = message
            .read()
            .unwrap_or_else(|cause| Report::Failed(unreadable(cause).into()));
        if matches!(report, Report::Failed(_) | Report::Dropped { .. }) {
            return self
                .record
                .apply(&task.route, report, self.now, &may_put_back);
        }

        self.size_upper_bound += message.len() + 2 * task.label.len() + REPORT_OVERHEAD;
        let before = (self.size_upper_bound > MAX_BYTES).then(|| self.record.clone());
        self.record
            .apply(&task.route, report, self.now, &may_put_back);
        let Some(before) = before else { return };
        let mut size = Message::of(&self.record).len();
        if size > MAX_BYTES {
            self.record.shrink();
            size = Message::of(&self.record).len();
        }
        self.size_upper_bound = size;
        if size > MAX_BYTES {
            self.record = before;
            let what = format!(
                "the result of `{}` cannot be saved: with it, the run",
                task.label
            );
            self.record
                .stop(Fault::too_large(what, size).at(&task.label));
        }
    }
}
