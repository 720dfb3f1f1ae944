//! Taking one step of a run, or of one of its pieces, and reporting what there is to store.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{BoxFuture, Either, select};
use pocketflow_core::base::{Action, Error, ErrorKind, EventKind, Key, NodePath};
use pocketflow_core::node::Node;
use pocketflow_core::node::outline::Outline;
use pocketflow_core::run::Options;
use pocketflow_core::runtime::trace;
use pocketflow_json::{KeyScheme, Saved};

use super::capture::{Begun, Capture, FirstSave};
use super::messages::{Assignment, Plan, Report, Waypoint};
use super::share::{Found, WorkerShare};
use crate::definition::{Definition, Named, read_state_whole};
use crate::journal::{Driver, Ending, Journal};
use crate::saved::{Gate, Position, Stage};

/// How many steps one flow may take without a wait.
const MAX_STEPS: u64 = 10_000;

/// A flow with its types erased.
pub trait Remote: Send + Sync {
    /// Refuses a flow whose work or edge data cannot be saved.
    fn check_storable(&self) -> Result<(), Error>;

    /// Whether the gate at the stored `path` can read `answer`.
    fn check_answer(&self, path: &str, answer: &str) -> Result<(), Error>;

    /// Whether some node waits for the signal `name`, and can read `value`.
    fn check_signal(&self, name: &str, value: &str) -> Result<(), Error>;

    /// Whether the node at the stored `path` waits for the signal `name`.
    fn awaits(&self, path: &str, name: &str) -> bool;

    /// The path of the step that comes next for the piece at `path`, or if that is empty, the run.
    fn label(&self, path: NodePath, position: &Position) -> String;

    /// An error means that the step is for another worker: the run does not fit this flow, or this
    /// worker is shutting down.
    fn advance<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Report, Error>>;
}

pub fn remote<S: Saved + Send + 'static, A: Action>(
    flow: impl Node<S, A> + 'static,
) -> Arc<dyn Remote> {
    Arc::new(Definition::new(flow.boxed(), S::CODEC))
}

impl<S: Send + 'static, A: Action> Remote for Definition<S, A> {
    fn check_storable(&self) -> Result<(), Error> {
        if let Some((node, edge)) = self.top().signal_edges().first() {
            let label = edge.label();
            let summary = format!(
                "`{node}` has the edge `{label}`, and Temporal has no `Signal` edges; use SQLite or Postgres, or wait for the signal in a node"
            );
            return Err(Error::of(ErrorKind::Incompatible, summary).at(node));
        }
        self.check_storable(false)
    }

    fn check_answer(&self, path: &str, answer: &str) -> Result<(), Error> {
        self.check_answer(&NodePath::from_stored(path), answer)
    }

    fn check_signal(&self, name: &str, value: &str) -> Result<(), Error> {
        self.check_signal(name, value)
    }

    fn awaits(&self, path: &str, name: &str) -> bool {
        self.top()
            .awaits_signal_at(&NodePath::from_stored(path), name)
    }

    fn label(&self, path: NodePath, position: &Position) -> String {
        let flow = self.flow_at(&path);
        let first = flow
            .filter(|_| position.is_empty())
            .map(Named::first_position);
        let mut label = path.with_name(flow.map_or("", |flow| flow.name));
        for (name, _) in first.as_ref().unwrap_or(position) {
            label = label.with_name(name);
        }
        label.to_string()
    }

    fn advance<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Report, Error>> {
        Box::pin(trace::run(async move {
            let stage = Stage::Before(assignment.position.clone(), assignment.carried.clone());
            self.check_compatible(&stage, &assignment.all_pieces(), &assignment.gates, None)?;
            for Waypoint { path, item, .. } in &assignment.route {
                // Its owner's step is then planned again, and does this work itself.
                if self.top().find(path)?.is_some_and(Named::is_repeatable) {
                    return Ok(Report::Missed { key: item.key });
                }
                self.check_checkpoint(path)?;
            }
            let position = self.new_position(assignment);
            if !position.is_empty() && self.begins_with_key(assignment) {
                return Ok(Begun {
                    position,
                    ..Begun::default()
                }
                .report_first());
            }
            // A fan-out's saved branches go first. Once none has work left, the others have their turn.
            let mut pass = self.pass(assignment, true).await?;
            let is_waiting = matches!(pass.end, Either::Right(Ending::Suspended(..)));
            if is_waiting
                && pass.unread.is_none()
                && pass.found.has_held_back
                && pass.found.new_items == 0
            {
                pass = self.pass(assignment, false).await?;
            }
            if let Some(gate) = pass.refused.and_then(|key| assignment.gate(key)) {
                self.check_accepted_answer(gate)?;
            }
            if assignment.route.is_empty() || assignment.key_scheme != KeyScheme::V3 {
                pass.begun.position = position;
            }
            pass.report(assignment)
        }))
    }
}

/// What came of running a flow as far as its first save.
struct Pass<A> {
    /// That save, or why there was none.
    end: Either<FirstSave, Ending<A>>,
    begun: Begun,
    found: Found,
    /// A gate that has refused its answer or signal.
    refused: Option<Key>,
    /// A gate that cannot read its signal, which another node can.
    unread: Option<Key>,
}

impl<S: Send + 'static, A: Action> Definition<S, A> {
    /// The flow of the piece at `path`, or if that is empty, the run's. It is unknown past a recursion.
    fn flow_at(&self, path: &NodePath) -> Option<Named<'_>> {
        match path.node() {
            "" => Some(self.top()),
            _ => self.top().find(path).ok()??.sub_flow(),
        }
    }

    /// Where the run's first step is, if that is still to be stored. Older runs store none.
    fn new_position(&self, assignment: &Assignment) -> Position {
        let is_new = assignment.position.is_empty() && assignment.route.is_empty();
        match is_new && assignment.key_scheme == KeyScheme::V3 {
            true => self.top().first_position(),
            false => Position::new(),
        }
    }

    /// Whether the first step of the target may see its key. Its name must then be stored before it
    /// begins, or a build that has renamed it would take it again under another key.
    fn begins_with_key(&self, assignment: &Assignment) -> bool {
        fn first_sees_key(outline: &Outline) -> bool {
            match outline {
                Outline::Flow(members) => first_sees_key(&members[0].outline),
                step => step.sees_key(),
            }
        }
        let path = assignment.route.last().map(|last| last.path.clone());
        assignment.key_scheme == KeyScheme::V3
            && (self.flow_at(&path.unwrap_or_default()))
                .is_none_or(|flow| first_sees_key(flow.outline))
    }

    /// A worker has checked each answer, so one that this build cannot read is meant for another.
    fn check_accepted_answer(&self, gate: &Gate) -> Result<(), Error> {
        let answer = gate.answer.as_ref().filter(|_| gate.is_question());
        let checked = answer.map_or(Ok(()), |answer| self.check_answer(&gate.path, answer));
        checked.map_err(|cause| {
            let summary = "the stored run has an answer that this build cannot take";
            let error = Error::of(ErrorKind::Incompatible, summary);
            error.at(&gate.path).because(cause.to_string())
        })
    }

    async fn pass(&self, assignment: &Assignment, saved_first: bool) -> Result<Pass<A>, Error> {
        let Assignment {
            run_id, key, route, ..
        } = assignment;
        let mut state =
            read_state_whole(&self.codec, &assignment.state, &format!("run {run_id:?}"))?;
        let (capture, first_save) = Capture::new(*key, self.begins_with_key(assignment));
        let share = Arc::new(WorkerShare::new(*key, route, saved_first));
        let (pieces, gates) = (assignment.all_pieces(), assignment.gates.clone());
        let mut journal = Journal::new(*key, assignment.key_scheme, capture.clone(), pieces, gates);
        journal.share = Some(share.clone());
        journal.signals = Some(Arc::clone(&self.signals));
        let journal = Arc::new(journal);

        let mut driver = Driver::new(Arc::clone(run_id), options(assignment), false);
        if assignment.key_scheme == KeyScheme::V3 {
            // The engine counts saved steps. This is for the others, which are all taken here.
            driver.monitor().limit_loops(MAX_STEPS);
        }
        let from = (assignment.position.clone(), assignment.carried.clone());
        let driving = driver.drive(self, &mut state, from, &journal);
        let end = match select(pin!(driving), first_save).await {
            Either::Left((ending, _)) => Either::Right(ending),
            Either::Right((save, _)) => Either::Left(save.expect("`capture` holds the sender")),
        };
        driver.end(Ok(Pass {
            begun: capture.take_begun(),
            found: share.take_found(),
            refused: (journal.gates.take_refused().into_iter())
                .find(|(_, reason)| matches!(&end, Either::Right(Ending::Refused(error, _)) if error.to_string() == *reason))
                .map(|((_, key), _)| key),
            unread: (journal.gates.take_passed_over().into_keys().next()).map(|(_, key)| key),
            end,
        }))
    }
}

/// The observer hears only of output and its discarding, spending and retries. Other events would come again from
/// each worker that passes by, or before their step is stored.
fn options(assignment: &Assignment) -> Box<Options<'static>> {
    let mut options = Box::<Options<'_>>::default();
    if let Some(observer) = assignment.observer.clone() {
        options.monitor.observers.push(Box::new(move |event| {
            if let EventKind::Output { .. }
            | EventKind::Discarded
            | EventKind::Spent { .. }
            | EventKind::Retrying { .. } = event.kind()
            {
                observer(event);
            }
        }));
    }
    options
}

impl Begun {
    /// Asks only that this be stored, before any work is done.
    fn report_first(self) -> Report {
        self.report(Vec::new(), Vec::new(), true)
    }

    fn report(self, plans: Vec<Plan>, gates: Vec<Gate>, goes_on: bool) -> Report {
        Report::Waits {
            plans,
            gates,
            input: self.input.map(|(_, input)| input),
            position: self.position,
            inputs: self.inputs,
            goes_on,
        }
    }
}

impl<A> Pass<A> {
    fn report(self, assignment: &Assignment) -> Result<Report, Error> {
        let Self {
            end,
            begun,
            found,
            refused,
            unread,
        } = self;
        let mut route = assignment.route.iter().map(|waypoint| waypoint.item.key);
        let missed = route.find(|key| !found.passed.contains(key));
        Ok(match (end, missed) {
            (Either::Right(Ending::Failed(error)), _)
                if error.kind() == ErrorKind::Incompatible =>
            {
                return Err(error);
            }
            (Either::Right(Ending::Interrupted(error)), _) => return Err(error),
            (Either::Right(Ending::Failed(error) | Ending::Refused(error, _)), _) => {
                match refused {
                    Some(gate) => Report::Refused {
                        gate,
                        error,
                        is_unread: false,
                    },
                    None => Report::Failed(error),
                }
            }
            (_, Some(key)) => Report::Missed { key },
            (
                Either::Left(FirstSave {
                    stage: Stage::Before(..),
                    data,
                    ..
                }),
                _,
            ) if data.is_empty() => begun.report_first(),
            (
                Either::Left(FirstSave {
                    key,
                    stage,
                    data,
                    unused,
                }),
                _,
            ) => {
                // The state of a sub-flow that has failed reaches no `post`.
                let is_kept = !matches!(stage, Stage::Failed { .. });
                let used = (assignment.gates.iter())
                    .filter(|gate| is_kept && !unused.contains(&gate.id()));
                Report::Saved {
                    key,
                    stage,
                    data,
                    input: (begun.input.filter(|(of, _)| *of == key)).map(|(_, input)| input),
                    used: used.map(|gate| gate.key).collect(),
                }
            }
            (Either::Right(Ending::Suspended(..)), _) if unread.is_some() => Report::Refused {
                gate: unread.unwrap_or_default(),
                error: Error::of(ErrorKind::BadAnswer, "the signal is for another node"),
                is_unread: true,
            },
            (Either::Right(Ending::Suspended(..)), _) if found.goes_on => begun.report_first(),
            (Either::Right(Ending::Suspended(_, gates)), _) => {
                begun.report(found.plans, gates.open, false)
            }
            (Either::Right(Ending::Finished(_)), _) => unreachable!("no captured save ever ends"),
        })
    }
}
