//! Taking one step of one track of a run, and reporting what there is to store.

use std::future::ready;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::share::{Found, Plan, Share, Waypoint};
use crate::action::Action;
use crate::check::saved::Saved;
use crate::definition::{Definition, decode_state};
use crate::error::{Error, ErrorKind};
use crate::event::{Event, EventKind};
use crate::fit::Place;
use crate::journal::{Gate, Journal, Piece, Position, Saving, Stage, Step, Store};
use crate::key::Key;
use crate::node::Node;
use crate::path::Path;
use crate::scope::Scope;
use crate::session::{self, Options};
use crate::track::Track;
use crate::watch::lock;
use crate::{step, trace};

pub type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// The next step of one track, the target: the end of `route`, or the run's own if that is empty.
pub struct Assignment {
    pub run_id: Arc<str>,
    pub key: Key,
    /// Of the run's own track. An empty position is the start.
    pub position: Position,
    pub state: Vec<u8>,
    pub route: Vec<Waypoint>,
    /// What is saved of the route's pieces, and of those that the target owns.
    pub pieces: Vec<Piece>,
    /// The target's.
    pub gates: Vec<Gate>,
    pub observer: Option<Observer>,
}

/// `input` is the state that the target began with, if it is a sub-flow and has just begun.
pub enum Report {
    /// The target has moved on. Or it has failed, and a piece on the route ends on that account.
    Saved {
        key: Key,
        stage: Stage,
        data: Vec<u8>,
        input: Option<Vec<u8>>,
    },
    /// The target needs these pieces done and these gates answered first.
    Waits {
        plans: Vec<Plan>,
        gates: Vec<Gate>,
        input: Option<Vec<u8>>,
    },
    /// The answer to this gate of the target is thrown away.
    Refused {
        gate: Key,
        error: Error,
    },
    /// `prep` no longer gives the input of this piece of the route.
    Missed {
        key: Key,
    },
    Failed(Error),
}

/// A flow with its types erased.
pub trait Remote: Send + Sync {
    /// Refuses a gate whose pause would throw work away.
    fn check_gates(&self) -> Result<(), Error>;

    fn check_answer(&self, path: &str, answer: &Value) -> Result<(), Error>;

    /// The path of the step that comes next for the piece at `path`, or if that is empty, the run.
    fn label(&self, path: &str, position: &Position) -> String;

    /// An error means that the run does not fit this flow, and that no work was done.
    fn advance<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Report, Error>>;
}

pub fn remote<S: Saved + Send + 'static, A: Action>(
    flow: impl Node<S, A> + 'static,
) -> Arc<dyn Remote> {
    Arc::new(Definition::new(flow.boxed(), S::CODEC))
}

impl<S: Send + 'static, A: Action> Remote for Definition<S, A> {
    fn check_gates(&self) -> Result<(), Error> {
        self.top().check_gates(&mut Vec::new())
    }

    fn check_answer(&self, path: &str, answer: &Value) -> Result<(), Error> {
        self.check_answer(path, answer)
    }

    fn label(&self, path: &str, position: &Position) -> String {
        let flow = match path {
            "" => Some(self.top()),
            path => self
                .top()
                .find(path)
                .ok()
                .flatten()
                .and_then(Place::sub_flow),
        };
        let first = flow
            .filter(|_| position.is_empty())
            .map(Place::first_position);
        let mut label = Path::from(path);
        label.push_name(flow.map_or("", |flow| flow.name));
        for (name, _) in first.as_ref().unwrap_or(position) {
            label.push_name(name);
        }
        label.to_string()
    }

    fn advance<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Report, Error>> {
        Box::pin(trace::run(async move {
            let stage = Stage::Before(assignment.position.clone());
            self.check_fit(&stage, &assignment.pieces, &assignment.gates)?;
            for Waypoint { path, .. } in &assignment.route {
                self.top()
                    .find(path)?
                    .map(|node| node.saved_work(path))
                    .transpose()?;
            }
            let mut pass = self.pass(assignment, true).await?;
            if pass.found.held_back && pass.found.new_items == 0 && pass.stop.is_pause() {
                pass = self.pass(assignment, false).await?;
            }
            pass.report(assignment)
        }))
    }
}

/// What came of running a flow as far as its first save.
struct Pass {
    captured: Captured,
    found: Found,
    waiting: Vec<Gate>,
    stop: Error,
}

impl<S: Send + 'static, A: Action> Definition<S, A> {
    async fn pass(&self, assignment: &Assignment, checkpoints_first: bool) -> Result<Pass, Error> {
        let Assignment {
            run_id, key, route, ..
        } = assignment;
        let mut state = decode_state(&self.codec, &assignment.state, &format!("run {run_id:?}"))?;
        let capture = Arc::new(Capture {
            run: *key,
            captured: Mutex::default(),
        });
        let journal = Arc::new(Journal {
            share: Some(Share::new(*key, route, checkpoints_first)),
            ..Journal::new(
                capture.clone(),
                assignment.pieces.clone(),
                assignment.gates.clone(),
            )
        });
        let track = Track::new(Arc::clone(&journal), *key, None);
        track.resume_at(assignment.position.clone());
        let (mut root, _) = session::begin(Some(options(assignment)));
        root.set_key(*key);

        let scope = Scope::top(&root, self.flow.__name(), Some(&track));
        let result = step::alone(&self.flow, &mut state, &scope, self.codec.saver()).await;
        let result = result.and_then(|action| {
            track.save(
                Stage::Done(action.label().to_owned()),
                (self.codec.encode)(&state),
            )
        });
        let share = journal.share.as_ref().expect("it was set above");
        Ok(Pass {
            captured: std::mem::take(&mut lock(&capture.captured)),
            found: std::mem::take(&mut lock(&share.found)),
            waiting: std::mem::take(&mut lock(&journal.waiting)),
            stop: result.err().unwrap_or_else(Error::pause),
        })
    }
}

/// Other events would come again from each worker that passes by, or before their step is stored.
fn options(assignment: &Assignment) -> Box<Options<'static>> {
    let mut options = Options {
        run_id: Some(Arc::clone(&assignment.run_id)),
        ..Options::default()
    };
    if let Some(observer) = assignment.observer.clone() {
        options.observers.push(Box::new(move |event| {
            if let EventKind::Output { .. } | EventKind::Retrying { .. } = event.kind() {
                observer(event);
            }
        }));
    }
    Box::new(options)
}

impl Pass {
    fn report(self, assignment: &Assignment) -> Result<Report, Error> {
        let Self {
            captured: Captured { saved, input },
            found,
            waiting,
            stop,
        } = self;
        if !stop.is_pause() {
            let was_answered = |open: &&Gate| {
                let mut asked = assignment.gates.iter();
                asked.any(|gate| gate.answer.is_some() && gate.question.id == open.question.id)
            };
            return match (stop.kind(), waiting.iter().find(was_answered)) {
                (ErrorKind::Incompatible, _) => Err(stop),
                (ErrorKind::BadAnswer, Some(gate)) => Ok(Report::Refused {
                    gate: gate.key,
                    error: stop,
                }),
                _ => Ok(Report::Failed(stop)),
            };
        }
        let mut route = assignment.route.iter().map(|waypoint| waypoint.item.key);
        if let Some(key) = route.find(|key| !found.passed.contains(key)) {
            return Ok(Report::Missed { key });
        }
        let input_of = |key| input.filter(|(of, _)| *of == key).map(|(_, input)| input);
        Ok(match saved {
            Some((key, stage, data)) => Report::Saved {
                key,
                stage,
                data,
                input: input_of(key),
            },
            None => Report::Waits {
                plans: found.plans,
                gates: waiting,
                input: found.passed.last().copied().and_then(input_of),
            },
        })
    }
}

/// A store that keeps the first save for the report, and then pauses the run.
struct Capture {
    run: Key,
    captured: Mutex<Captured>,
}

#[derive(Default)]
struct Captured {
    saved: Option<(Key, Stage, Vec<u8>)>,
    input: Option<(Key, Vec<u8>)>,
}

impl Capture {
    fn keep(&self, key: Key, stage: Stage, data: Vec<u8>) -> Saving {
        lock(&self.captured).saved.get_or_insert((key, stage, data));
        Box::pin(ready(Err(Error::pause())))
    }
}

impl Store for Capture {
    fn save_step(&self, step: Step) -> Saving {
        self.keep(self.run, step.stage, step.state)
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        if !piece.has_only_input() {
            return self.keep(piece.key, piece.stage, piece.data);
        }
        lock(&self.captured).input = Some((piece.key, piece.input));
        Box::pin(ready(Ok(())))
    }

    fn save_gate(&self, _: Gate) -> Saving {
        unreachable!("only a run with `answer_with` saves an answer itself")
    }
}
