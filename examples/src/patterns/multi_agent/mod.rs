//! Two agents that run at the same time and talk over channels: a worker answers questions, and a
//! supervisor reviews one answer while the worker is on the next.

mod supervisor;
mod worker;

use std::sync::Arc;

use pocketflow::prelude::*;
use tokio::sync::{Mutex, mpsc, watch};

use self::supervisor::Supervisor;
use self::worker::Worker;
use crate::llm::Llm;

/// Has every question answered and reviewed. An answer goes back at most `max_revisions` times.
pub fn multi_agent(llm: Llm, max_revisions: usize) -> impl Node<Team, Outcome> {
    let worker = Worker(llm.clone());
    let supervisor = Supervisor { llm, max_revisions };
    flow! { assign >> [worker, supervisor] >> tally }
}

/// How the work ended.
#[derive(Action, Debug, PartialEq)]
pub enum Outcome {
    /// The supervisor accepted every answer.
    Accepted,
    /// It still rejected one after the last revision.
    GaveUp,
}

/// A question, and the work on it so far.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// What was asked.
    pub question: String,
    /// The latest answer.
    pub answer: Option<String>,
    /// Whether that answer reached the token limit.
    pub cut_off: bool,
    /// What the supervisor said each time that it sent the task back.
    pub feedback: Vec<String>,
    /// Where it stands.
    pub status: Status,
    place: usize,
}

/// Where a task stands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    /// One of the agents has more to do.
    #[default]
    Open,
    /// The supervisor accepted the answer.
    Accepted,
    /// The supervisor rejected the answer, and no revisions are left.
    Rejected,
}

/// The tasks, and the channels between the agents.
pub struct Team {
    board: Board,
    to_worker: Channel<Order>,
    to_supervisor: Channel<Task>,
}

impl Team {
    /// A team with these questions to answer.
    pub fn new(questions: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let task = |(place, question)| Task {
            question,
            place,
            ..Task::default()
        };
        let tasks = questions.into_iter().map(Into::into).enumerate().map(task);
        Self {
            board: Board(watch::Sender::new(tasks.collect())),
            to_worker: Channel::new(),
            to_supervisor: Channel::new(),
        }
    }

    /// The tasks as they stand, in the order of the questions.
    pub fn tasks(&self) -> Vec<Task> {
        self.board.0.borrow().clone()
    }
}

enum Order {
    Answer(Task),
    Stop,
}

/// Where the agents post their work as they go. Their own states are lost if the run is stopped.
#[derive(Clone)]
struct Board(watch::Sender<Vec<Task>>);

impl Board {
    fn post(&self, task: &Task) {
        self.0.send_modify(|tasks| tasks[task.place] = task.clone());
    }

    fn has(&self, status: Status) -> bool {
        self.0.borrow().iter().any(|task| task.status == status)
    }
}

/// Both ends of a channel, in a form that `prep` can clone out of a shared state.
///
/// It needs no bound, since each task is in one place at a time.
struct Channel<T>(
    mpsc::UnboundedSender<T>,
    Arc<Mutex<mpsc::UnboundedReceiver<T>>>,
);

impl<T> Channel<T> {
    fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self(sender, Arc::new(Mutex::new(receiver)))
    }

    fn send(&self, message: T) {
        self.0.send(message).expect("this holds the receiver");
    }

    async fn receive(&self) -> T {
        let mut receiver = self.1.lock().await;
        receiver.recv().await.expect("this holds a sender")
    }
}

impl<T> Clone for Channel<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), self.1.clone())
    }
}

/// The state of one agent's flow.
struct Desk<In, Out> {
    inbox: Channel<In>,
    outbox: Channel<Out>,
    board: Board,
    task: Task,
}

impl<In, Out> Desk<In, Out> {
    fn new(team: &Team, inbox: &Channel<In>, outbox: &Channel<Out>) -> Self {
        Self {
            inbox: inbox.clone(),
            outbox: outbox.clone(),
            board: team.board.clone(),
            task: Task::default(),
        }
    }
}

/// Starts with new channels, so that a team whose run was stopped can go on.
fn assign(team: &mut Team) {
    (team.to_worker, team.to_supervisor) = (Channel::new(), Channel::new());
    for task in team.tasks() {
        if task.status == Status::Open {
            team.to_worker.send(Order::Answer(task));
        }
    }
}

fn tally(team: &mut Team) -> Outcome {
    if team.board.has(Status::Rejected) {
        Outcome::GaveUp
    } else {
        Outcome::Accepted
    }
}
