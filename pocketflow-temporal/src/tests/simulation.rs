//! A stand-in for the workflow and its workers, which lets a test choose the order of events.

use std::sync::Arc;

use pocketflow::__private::remote::{Remote, Saved, remote};
use pocketflow::{Error, Node};
use serde_json::Value;

use crate::fault::Fault;
use crate::gate::Answer;
use crate::mailbox::Signal;
use crate::message::{Id, Message};
use crate::record::{End, Record, read_versioned};
use crate::request::Request;
use crate::schedule::Schedule;
use crate::task::Task;

pub(super) struct Simulation {
    pub(super) flow: Arc<dyn Remote>,
    pub(super) schedule: Schedule,
    pub(super) in_flight: Vec<(Id, Task)>,
}

impl Simulation {
    pub(super) fn new(flow: Arc<dyn Remote>, record: Record) -> Self {
        Self {
            flow,
            schedule: Schedule::new(record),
            in_flight: Vec::new(),
        }
    }

    /// A new run, which has taken no step.
    pub(super) fn of<S: Saved + Send + 'static>(
        flow: impl Node<S> + 'static,
        state: Value,
    ) -> Self {
        Self::new(remote(flow), Record::new(Id(1), (&state).into()))
    }

    pub(super) fn continue_as_new(&mut self) {
        let record = Record::read(&Message::of(&self.schedule.record));
        self.schedule = Schedule::new(record.unwrap());
    }

    pub(super) fn hand_out(&mut self) {
        for (key, _) in self
            .in_flight
            .extract_if(.., |(key, _)| self.schedule.is_unwanted(*key))
            .collect::<Vec<_>>()
        {
            self.schedule.take_back(key, None, || true);
        }
        let tasks = self
            .schedule
            .hand_out(|path, position| self.flow.label(path, position), || true)
            .tasks;
        let sent = tasks
            .iter()
            .map(|(key, task)| (*key, read_versioned(&Message::of(task)).unwrap()));
        self.in_flight.extend(sent);
    }

    /// Runs the task at index `place`, and gives its report without applying it.
    pub(super) async fn work(&self, place: usize) -> Message {
        self.try_work(place).await.unwrap()
    }

    /// An error means that this build leaves the task to another.
    pub(super) async fn try_work(&self, place: usize) -> Result<Message, Error> {
        let task = &self.in_flight[place].1;
        let frames = &self.schedule.record.frames;
        let owners: Vec<_> = task
            .route
            .iter()
            .map(|(address, number)| {
                let snapshot = frames[&address.owner].snapshot.clone();
                assert_eq!(snapshot.number, *number);
                Arc::new(snapshot)
            })
            .collect();
        let assignment = task.assignment(&owners, "run", None).unwrap();
        let report = self.flow.advance(&assignment).await?;
        Ok(task.report(report)?.encode())
    }

    pub(super) async fn finish(&mut self, place: usize) {
        let report = self.work(place).await;
        self.schedule
            .take_back(self.in_flight.remove(place).0, Some(&report), || true);
        self.schedule.end_gates();
    }

    /// Takes steps until the run is at rest.
    pub(super) async fn run(&mut self) {
        self.hand_out();
        while !self.in_flight.is_empty() {
            self.finish(0).await;
            self.hand_out();
        }
    }

    /// Checks a request and applies it, as the workflow does with an update.
    pub(super) fn update(&mut self, request: Request) -> Result<(), Fault> {
        self.schedule.check(&request, &*self.flow)?;
        self.schedule.request(request);
        Ok(())
    }

    /// Answers the first open question, and gives the answer's ticket.
    pub(super) fn accept_answer(&mut self, value: impl Into<Value>) -> Id {
        let question = self.schedule.record.questions().unwrap().remove(0).id;
        let (ticket, value) = (Id::random(), (&value.into()).into());
        let answer = Answer { ticket, value };
        self.update(Request::Answer { question, answer }).unwrap();
        ticket
    }

    /// The same, and takes the steps that follow.
    pub(super) async fn answer(&mut self, value: impl Into<Value>) -> Id {
        let ticket = self.accept_answer(value);
        self.run().await;
        ticket
    }

    /// The final state.
    #[track_caller]
    pub(super) fn finished(&self) -> Value {
        let end = &self.schedule.record.end;
        assert!(matches!(end, Some(End::Done(_))), "{end:?}");
        self.state()
    }

    pub(super) fn state(&self) -> Value {
        let snapshot = &self.schedule.record.own_frame().snapshot;
        snapshot.state.value().unwrap()
    }
}

pub(super) fn signal(name: &str, value: impl Into<Value>, once: Option<&str>) -> Signal {
    Signal {
        ticket: Id::random(),
        name: name.to_owned(),
        value: (&value.into()).into(),
        once: once.map(str::to_owned),
        renews_waits: false,
    }
}
