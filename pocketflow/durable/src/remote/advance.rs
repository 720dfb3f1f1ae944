//! Taking one step of a run, or of one of its pieces, and reporting what there is to store.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{BoxFuture, Either, select};
use pocketflow_core::base::{Action, Error, ErrorKind, EventKind, Key, NodePath};
use pocketflow_core::node::Node;
use pocketflow_core::run::Options;
use pocketflow_core::runtime::trace;
use pocketflow_json::Saved;

use super::capture::{Capture, FirstSave};
use super::messages::{Assignment, Report};
use super::share::{Found, WorkerShare};
use crate::definition::{Definition, Named, read_state_whole};
use crate::journal::{Driver, Ending, Journal};
use crate::saved::{Gate, Position, Stage};

/// A flow with its types erased.
pub trait Remote: Send + Sync {
    /// Refuses a gate whose pause would throw work away, and edge data that cannot be saved.
    fn check_storable(&self) -> Result<(), Error>;

    /// Whether the gate at the stored `path` can read `answer`.
    fn check_answer(&self, path: &str, answer: &str) -> Result<(), Error>;

    /// Whether some node waits for the signal `name`, and can read `value`.
    fn check_signal(&self, name: &str, value: &str) -> Result<(), Error>;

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
        self.check_storable(false)
    }

    fn check_answer(&self, path: &str, answer: &str) -> Result<(), Error> {
        self.check_answer(&NodePath::from_stored(path), answer)
    }

    fn check_signal(&self, name: &str, value: &str) -> Result<(), Error> {
        self.check_signal(name, value)
    }

    fn label(&self, path: NodePath, position: &Position) -> String {
        let flow = match path.node() {
            "" => Some(self.top()),
            _ => self
                .top()
                .find(&path)
                .ok()
                .flatten()
                .and_then(Named::sub_flow),
        };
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
            self.check_compatible(&stage, &assignment.pieces, &assignment.gates, None)?;
            for waypoint in &assignment.route {
                self.check_checkpoint(&waypoint.path)?;
            }
            // A fan-out's saved branches go first. Once none has work left, the others have their turn.
            let mut pass = self.pass(assignment, true).await?;
            let is_waiting = matches!(pass.end, Either::Right(Ending::Suspended(..)));
            if is_waiting && pass.found.has_held_back && pass.found.new_items == 0 {
                pass = self.pass(assignment, false).await?;
            }
            pass.report(assignment)
        }))
    }
}

/// What came of running a flow as far as its first save.
struct Pass<A> {
    /// That save, or why there was none.
    end: Either<FirstSave, Ending<A>>,
    /// The state that a sub-flow began with, and the key of its piece.
    input: Option<(Key, Vec<u8>)>,
    found: Found,
    /// The gates whose signal `post` has refused.
    dropped: Vec<Key>,
}

impl<S: Send + 'static, A: Action> Definition<S, A> {
    async fn pass(&self, assignment: &Assignment, saved_first: bool) -> Result<Pass<A>, Error> {
        let Assignment {
            run_id, key, route, ..
        } = assignment;
        let mut state =
            read_state_whole(&self.codec, &assignment.state, &format!("run {run_id:?}"))?;
        let (capture, first_save) = Capture::new(*key);
        let share = Arc::new(WorkerShare::new(*key, route, saved_first));
        let (pieces, gates) = (assignment.pieces.clone(), assignment.gates.clone());
        let mut journal = Journal::new(*key, assignment.key_scheme, capture.clone(), pieces, gates);
        journal.share = Some(share.clone());
        let journal = Arc::new(journal);

        let mut driver = Driver::new(Arc::clone(run_id), options(assignment), false);
        let from = (assignment.position.clone(), assignment.carried.clone());
        let driving = driver.drive(self, &mut state, from, &journal);
        let end = match select(pin!(driving), first_save).await {
            Either::Left((ending, _)) => Either::Right(ending),
            Either::Right((save, _)) => Either::Left(save.expect("`capture` holds the sender")),
        };
        driver.end(Ok(Pass {
            end,
            input: capture.take_input(),
            found: share.take_found(),
            dropped: Vec::from_iter(
                (journal.gates.take_refused().iter()).map(|((_, key), _)| *key),
            ),
        }))
    }
}

/// The observer hears only of output, spending and retries. Other events would come again from each worker
/// that passes by, or before their step is stored.
fn options(assignment: &Assignment) -> Box<Options<'static>> {
    let mut options = Box::<Options<'_>>::default();
    if let Some(observer) = assignment.observer.clone() {
        options.monitor.observers.push(Box::new(move |event| {
            if let EventKind::Output { .. } | EventKind::Spent { .. } | EventKind::Retrying { .. } =
                event.kind()
            {
                observer(event);
            }
        }));
    }
    options
}

impl<A> Pass<A> {
    fn report(self, assignment: &Assignment) -> Result<Report, Error> {
        let Self {
            end,
            input,
            found,
            dropped,
        } = self;
        let input_of = |key| input.filter(|(of, _)| *of == key).map(|(_, input)| input);
        let mut route = assignment.route.iter().map(|waypoint| waypoint.item.key);
        let missed = route.find(|key| !found.passed.contains(key));
        Ok(match (end, missed) {
            (Either::Right(Ending::Failed(error)), _)
                if error.kind() == ErrorKind::Incompatible =>
            {
                return Err(error);
            }
            (Either::Right(Ending::Interrupted(error)), _) => return Err(error),
            (Either::Right(Ending::Failed(error)), _) => Report::Failed { error, dropped },
            (Either::Right(Ending::Refused(error, gates)), _) => {
                refusal(error, &gates.open, assignment)
            }
            (_, Some(key)) => Report::Missed { key },
            (Either::Left(FirstSave { key, stage, data }), _) => Report::Saved {
                key,
                stage,
                data,
                input: input_of(key),
            },
            (Either::Right(Ending::Suspended(_, gates)), _) => Report::Waits {
                plans: found.plans,
                gates: gates.open,
                input: found.passed.last().copied().and_then(input_of),
            },
            (Either::Right(Ending::Finished(_)), _) => unreachable!("no captured save ever ends"),
        })
    }
}

/// Names the gate that came with an answer, and is among the `open` ones again.
fn refusal(error: Error, open: &[Gate], assignment: &Assignment) -> Report {
    let answered = || assignment.gates.iter().filter(|gate| gate.answer.is_some());
    let was_answered = |open: &&Gate| answered().any(|gate| gate.question_id == open.question_id);
    match open.iter().find(was_answered) {
        Some(gate) => Report::Refused {
            gate: gate.key,
            error,
        },
        None => Report::Failed {
            error,
            dropped: Vec::new(),
        },
    }
}
