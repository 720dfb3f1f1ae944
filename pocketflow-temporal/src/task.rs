//! The activity's input and result, and their conversions to and from the library's types.

use std::sync::Arc;

use pocketflow::__private::remote::{
    self, Assignment, NodePath, Observer, Piece, PieceId, Position, SavedData, Stage, Waypoint,
};
use pocketflow::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::format::Format;
use crate::gate::Gate;
use crate::inputs::Inputs;
use crate::message::{Id, Json, MAX_BYTES, Message};
use crate::record::{End, FinishedPiece, Item, PieceAddress, Queue, Record, Snapshot, unreadable};

/// The activity's input. It asks for the next step of the run's own flow or of a piece.
///
/// The snapshots of the frames around a piece are given only by number, and the worker fetches
/// them. Otherwise the history would store them again for every item of a batch.
#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    /// The format of the run, so that a worker takes the steps of every run that it can read.
    format: Format,
    /// The step's path, for Temporal's UI and for messages.
    pub(crate) label: String,
    run: Id,
    /// The route to the task's piece. Each entry comes with the number of its owner's snapshot.
    pub(crate) route: Vec<(PieceAddress, u64)>,
    /// The revision of each of those snapshots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) revisions: Vec<u32>,
    /// This is `None` for a piece that has no frame yet.
    snapshot: Option<Snapshot>,
    /// The pieces of this step that have ended.
    results: Vec<(Id, FinishedPiece)>,
    /// The pieces of this step that have begun and not ended.
    begun: Vec<(PieceAddress, Snapshot)>,
    gates: Vec<Gate>,
}

/// The activity's result, which is the stored form of [`remote::Report`].
///
/// `input` is the state that a sub-flow began with. It is `null` unless the sub-flow has just
/// begun. `used` names the gates whose messages the step has taken. A worker of an earlier release
/// does not tell, and all then count as taken.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Report {
    /// A step has ended, and its flow goes on at `position`.
    Moved {
        /// It is given if the task has failed, and a flow further out has taken an `Err` edge.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        outer: Option<Id>,
        position: Position,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        carried: SavedData,
        state: Json,
        input: Json,
        #[serde(default)]
        used: Option<Vec<Id>>,
    },
    /// The run or piece with this `key` has ended. That is usually the one that the task was for.
    /// If the task failed, it may be a piece further out on the route that has dealt with the
    /// failure.
    Ended {
        key: Id,
        end: End,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        carried: SavedData,
        data: Json,
        input: Json,
        #[serde(default)]
        used: Option<Vec<Id>>,
    },
    /// The step cannot end until these pieces are done and these gates have ended.
    Waits {
        queues: Vec<Queue>,
        gates: Vec<Gate>,
        input: Json,
        /// Where the flow's first step is, if it has just come to that.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        position: Position,
        /// Those that the step has just fixed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        inputs: Vec<Inputs>,
        /// Whether it waits only until those two are stored. Nothing else in the report then counts.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        goes_on: bool,
    },
    /// A gate's `post` has refused its answer or signal, so the gate is open again.
    Refused {
        gate: Id,
        fault: Fault,
        /// Whether the gate could not read a signal, which stays for another.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_unread: bool,
    },
    /// `prep` no longer gives the input of the piece `key`, which is on the task's route.
    Missed {
        key: Id,
    },
    /// The step has failed because the `post` of these gates refused their signals. Only the workers
    /// and histories of earlier releases have this.
    Dropped {
        gates: Vec<Id>,
        fault: Fault,
    },
    Failed(Fault),
}

impl Report {
    /// Inputs that would make it too large are kept only to be recognised.
    pub(crate) fn encode(&mut self) -> Message {
        let message = Message::of(self);
        match self {
            Self::Waits { inputs, .. } if message.len() > MAX_BYTES => {
                inputs.iter_mut().for_each(Inputs::shrink);
                Message::of(self)
            }
            _ => message,
        }
    }
}

impl Task {
    pub(crate) fn new(record: &Record, route: &[PieceAddress], label: String) -> Self {
        let key = record.key_at(route);
        let frame = record.frames.get(&key);
        let numbered = |address: &PieceAddress| {
            (
                address.clone(),
                record.frames[&address.owner].snapshot.number,
            )
        };
        Self {
            format: record.format,
            label,
            run: record.key,
            route: route.iter().map(numbered).collect(),
            revisions: (route.iter())
                .map(|address| record.frames[&address.owner].snapshot.revision)
                .collect(),
            snapshot: frame.map(|frame| frame.snapshot.clone()),
            results: frame
                .into_iter()
                .flat_map(|frame| frame.results.clone())
                .collect(),
            begun: record
                .frames_owned_by(key)
                .map(|(address, frame)| (address.clone(), frame.snapshot.clone()))
                .collect(),
            gates: frame.map(|frame| frame.gates.clone()).unwrap_or_default(),
        }
    }

    /// Converts the task for the library. `owners` holds the snapshots whose numbers are in the
    /// route, in the same order.
    pub(crate) fn assignment(
        &self,
        owners: &[Arc<Snapshot>],
        run_id: &str,
        observer: Option<Observer>,
    ) -> Result<Assignment, Error> {
        let route = self.route.iter().map(|(address, _)| address);
        let owner = route
            .clone()
            .next_back()
            .map_or(self.run, PieceAddress::key)
            .into();
        let mut snapshots = owners.iter().map(Arc::as_ref).chain(&self.snapshot);
        let run_snapshot = snapshots
            .next()
            .expect("the run's own frame is a task's own or on its route");

        let begun = self
            .begun
            .iter()
            .map(|(address, snapshot)| (address, snapshot));
        let begun = route
            .clone()
            .zip(snapshots)
            .chain(begun)
            .map(|(address, snapshot)| Piece {
                id: PieceId {
                    key: address.key().into(),
                    owner: address.owner.into(),
                    path: address.path(),
                },
                stage: Stage::Before(snapshot.position.clone(), snapshot.carried.clone()),
                data: match snapshot.has_moved() {
                    true => snapshot.state.bytes().into(),
                    false => Vec::new(),
                },
                input: snapshot.input.bytes().into(),
            });
        let finished = self.results.iter().map(|(key, finished)| Piece {
            id: PieceId {
                key: (*key).into(),
                owner,
                path: NodePath::from_stored(&finished.path),
            },
            stage: finished.stage(),
            data: finished.data.bytes().into(),
            input: finished.input.bytes().into(),
        });
        let gates = self.gates.iter().map(|gate| gate.to_remote(owner.into()));
        let inputs = self.snapshot.iter().flat_map(|snapshot| &snapshot.inputs);
        let inputs = inputs.map(|inputs| {
            let (key, path) = (inputs.key.into(), NodePath::from_stored(&inputs.node));
            (PieceId { key, owner, path }, inputs.to_remote())
        });
        Ok(Assignment {
            run_id: run_id.into(),
            key: self.run.into(),
            key_scheme: self.format.key_scheme(),
            position: run_snapshot.position.clone(),
            carried: run_snapshot.carried.clone(),
            state: run_snapshot.state.bytes().into(),
            route: route.clone().zip(owners).map(waypoint).collect(),
            inputs: inputs.collect(),
            pieces: begun.chain(finished).collect(),
            gates: gates.collect::<Result<_, _>>().map_err(unreadable)?,
            observer,
        })
    }

    /// Converts what the library reports for this task.
    ///
    /// If `prep` no longer gives a piece's input, the piece is normally dropped and the new input
    /// is worked on. With an answer in the piece, that would lose the answer and pay for the work
    /// again, so the step is left to a worker whose `prep` still gives the input.
    pub(crate) fn report(&self, report: remote::Report) -> Result<Report, Error> {
        let mut route = self.route.iter().map(|(address, _)| address);
        if let remote::Report::Missed { key } = report
            && self.gates.iter().any(|gate| gate.answer.is_some())
            && let Some(missed) = route.find(|address| address.key() == key.into())
        {
            let path = missed.path().to_string();
            let message = format!(
                "`{path}` has an answer for an input that its `prep` no longer gives, and \
                 that cannot be read back"
            );
            return Err(Fault::new(ErrorKind::Incompatible, message)
                .at(&path)
                .into());
        }
        let mut report = Report::from(report);
        if let Report::Moved { outer, .. } = &mut report {
            let own = self.route.last().map_or(self.run, |last| last.0.key());
            outer.take_if(|key| *key == own);
        }
        Ok(report)
    }
}

fn waypoint((address, owner): (&PieceAddress, &Arc<Snapshot>)) -> Waypoint {
    let Item { key, index, repeat } = address.item;
    let inputs = (owner.inputs.iter()).find(|inputs| inputs.node == address.node);
    Waypoint {
        path: NodePath::from_stored(&address.node),
        item: remote::Item {
            key: key.into(),
            index,
            repeat,
        },
        inputs: inputs.map(|inputs| Arc::new(inputs.to_remote())),
    }
}

impl FinishedPiece {
    fn stage(&self) -> Stage {
        match self.end.clone() {
            End::Done(label) => Stage::Done(label, self.carried.clone()),
            End::Failed(fault) => Stage::Failed {
                kind: fault.kind(),
                path: fault.path,
                message: fault.message,
                attempts: fault.attempts,
            },
        }
    }
}

impl From<remote::Report> for Report {
    fn from(report: remote::Report) -> Self {
        let json = |input: Option<Vec<u8>>| Json::from_encoded(&input.unwrap_or_default());
        match report {
            remote::Report::Saved {
                key,
                stage,
                data,
                input,
                used,
            } => {
                let used = Some(used.into_iter().map(Id::from).collect());
                let (data, input) = (Json::from_encoded(&data), json(input));
                let (end, carried) = match stage {
                    Stage::Before(position, carried) => {
                        return Self::Moved {
                            outer: Some(key.into()),
                            position,
                            carried,
                            state: data,
                            input,
                            used,
                        };
                    }
                    Stage::Done(label, carried) => (End::Done(label), carried),
                    Stage::Items => {
                        unreachable!("inputs are reported with the wait for their work")
                    }
                    Stage::Failed {
                        kind,
                        path,
                        message,
                        attempts,
                    } => (
                        End::Failed(Fault::new(kind, message).at(&path).after(attempts)),
                        None,
                    ),
                };
                Self::Ended {
                    key: key.into(),
                    end,
                    carried,
                    data,
                    input,
                    used,
                }
            }
            remote::Report::Waits {
                plans,
                gates,
                input,
                position,
                inputs,
                goes_on,
            } => Self::Waits {
                position,
                inputs: inputs.into_iter().map(Inputs::new).collect(),
                goes_on,
                queues: plans.into_iter().map(Queue::from).collect(),
                gates: gates.into_iter().map(Gate::from).collect(),
                input: json(input),
            },
            remote::Report::Refused {
                gate,
                error,
                is_unread,
            } => Self::Refused {
                is_unread,
                gate: gate.into(),
                fault: error.into(),
            },
            remote::Report::Missed { key } => Self::Missed { key: key.into() },
            remote::Report::Failed(error) => Self::Failed(error.into()),
        }
    }
}

impl From<remote::Plan> for Queue {
    fn from(plan: remote::Plan) -> Self {
        let items = plan.items.iter().map(|item| Item {
            key: item.key.into(),
            index: item.index,
            repeat: item.repeat,
        });
        Self {
            node: plan.path.to_string(),
            concurrency: plan.concurrency,
            items: items.collect(),
        }
    }
}
