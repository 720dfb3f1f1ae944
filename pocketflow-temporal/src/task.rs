//! An activity's input and result, and how they map to the library's seam.

use std::sync::Arc;

use pocketflow::__private::remote::{self, Assignment, Observer, Piece, Position, Stage, Waypoint};
use pocketflow::Error;
use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::message::{Id, Json};
use crate::record::{End, FORMAT, Finished, Gate, Item, Queue, Record, Seat, Snapshot, unreadable};

/// The next step of one frame, or of a piece that has not begun.
///
/// It only names the snapshots of the frames around it. Those would otherwise be stored again for
/// every item of a batch.
#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    format: u32,
    pub(crate) label: String,
    run: Id,
    /// From the run's own frame inwards, each with the number of its owner's snapshot.
    pub(crate) route: Vec<(Seat, u64)>,
    snapshot: Option<Snapshot>,
    results: Vec<(Id, Finished)>,
    begun: Vec<(Seat, Snapshot)>,
    gates: Vec<Gate>,
}

/// The stored form of [`remote::Report`]. `input` is `null` unless a sub-flow has just begun.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Report {
    Moved {
        position: Position,
        state: Json,
        input: Json,
    },
    /// `key` is the task's own, or that of a piece on its route which has dealt with its failure.
    Ended {
        key: Id,
        end: End,
        data: Json,
        input: Json,
    },
    Waits {
        queues: Vec<Queue>,
        gates: Vec<Gate>,
        input: Json,
    },
    Refused {
        gate: Id,
        fault: Fault,
    },
    Missed {
        key: Id,
    },
    Failed(Fault),
}

impl Task {
    pub(crate) fn new(record: &Record, route: &[Seat], label: String) -> Self {
        let key = record.key_at(route);
        let frame = record.frames.get(&key);
        let numbered = |seat: &Seat| (seat.clone(), record.frames[&seat.owner].snapshot.number);
        Self {
            format: FORMAT,
            label,
            run: record.key,
            route: route.iter().map(numbered).collect(),
            snapshot: frame.map(|frame| frame.snapshot.clone()),
            results: frame
                .into_iter()
                .flat_map(|frame| frame.results.clone())
                .collect(),
            begun: record
                .frames_in(key)
                .map(|(seat, frame)| (seat.clone(), frame.snapshot.clone()))
                .collect(),
            gates: frame.map(|frame| frame.gates.clone()).unwrap_or_default(),
        }
    }

    /// `owners` holds the snapshots that the route names.
    pub(crate) fn assignment(
        &self,
        owners: &[Arc<Snapshot>],
        run_id: &str,
        observer: Option<Observer>,
    ) -> Result<Assignment, Error> {
        let route = self.route.iter().map(|(seat, _)| seat);
        let owner = route.clone().next_back().map_or(self.run, Seat::key).into();
        let mut snapshots = owners.iter().map(Arc::as_ref).chain(&self.snapshot);
        let top = snapshots
            .next()
            .expect("the run's own frame is a task's own or on its route");

        let begun = self.begun.iter().map(|(seat, snapshot)| (seat, snapshot));
        let begun = route
            .clone()
            .zip(snapshots)
            .chain(begun)
            .map(|(seat, snapshot)| Piece {
                key: seat.key().into(),
                owner: seat.owner.into(),
                path: seat.path(),
                stage: Stage::Before(snapshot.position.clone()),
                data: snapshot.state.bytes().into(),
                input: snapshot.input.bytes().into(),
            });
        let finished = self.results.iter().map(|(key, finished)| Piece {
            key: (*key).into(),
            owner,
            path: finished.path.clone(),
            stage: finished.end.clone().into(),
            data: finished.data.bytes().into(),
            input: finished.input.bytes().into(),
        });
        let gates = self.gates.iter().map(|gate| {
            let answer = gate.answer.as_ref().map(|answer| answer.value.value());
            Ok(remote::Gate {
                key: gate.key.into(),
                owner,
                question: gate.to_question()?,
                answer: answer.transpose().map_err(unreadable)?,
            })
        });
        Ok(Assignment {
            run_id: run_id.into(),
            key: self.run.into(),
            position: top.position.clone(),
            state: top.state.bytes().into(),
            route: route.clone().map(Waypoint::from).collect(),
            pieces: begun.chain(finished).collect(),
            gates: gates.collect::<Result<_, Error>>()?,
            observer,
        })
    }
}

impl From<&Seat> for Waypoint {
    fn from(seat: &Seat) -> Self {
        let Item(key, index, repeat) = seat.item;
        Self {
            path: seat.node.clone(),
            item: remote::Item {
                key: key.into(),
                index,
                repeat,
            },
        }
    }
}

impl From<End> for Stage {
    fn from(end: End) -> Self {
        match end {
            End::Done(label) => Self::Done(label),
            End::Failed(fault) => Self::Failed {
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
        let json = |input: Option<Vec<u8>>| Json::encoded(&input.unwrap_or_default());
        match report {
            remote::Report::Saved {
                key,
                stage,
                data,
                input,
            } => {
                let (data, input) = (Json::encoded(&data), json(input));
                let end = match stage {
                    Stage::Before(position) => {
                        return Self::Moved {
                            position,
                            state: data,
                            input,
                        };
                    }
                    Stage::Done(label) => End::Done(label),
                    Stage::Failed {
                        kind,
                        path,
                        message,
                        attempts,
                    } => End::Failed(Fault::new(kind, message).at(&path).after(attempts)),
                };
                Self::Ended {
                    key: key.into(),
                    end,
                    data,
                    input,
                }
            }
            remote::Report::Waits {
                plans,
                gates,
                input,
            } => Self::Waits {
                queues: plans.into_iter().map(Queue::from).collect(),
                gates: gates.into_iter().map(Gate::from).collect(),
                input: json(input),
            },
            remote::Report::Refused { gate, error } => Self::Refused {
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
        let items = plan
            .items
            .iter()
            .map(|item| Item(item.key.into(), item.index, item.repeat));
        Self {
            node: plan.path,
            concurrency: plan.concurrency,
            items: items.collect(),
        }
    }
}

impl From<remote::Gate> for Gate {
    fn from(gate: remote::Gate) -> Self {
        Self {
            key: gate.key.into(),
            value: (&gate.question.value).into(),
            question: gate.question.id,
            path: gate.question.path,
            answer: None,
        }
    }
}
