//! A stand-in for the workflow and its workers, which lets a test choose the order of events.

use std::sync::Arc;

use pocketflow::__private::remote::Remote;

use crate::message::{Id, Message};
use crate::record::{Record, read_versioned};
use crate::schedule::Schedule;
use crate::task::{Report, Task};

pub(super) struct Simulation {
    flow: Arc<dyn Remote>,
    pub(super) schedule: Schedule,
    pub(super) out: Vec<(Id, Task)>,
}

impl Simulation {
    pub(super) fn new(flow: Arc<dyn Remote>, record: Record) -> Self {
        Self {
            flow,
            schedule: Schedule::new(record),
            out: Vec::new(),
        }
    }

    pub(super) fn hand_out(&mut self) {
        for (key, _) in self
            .out
            .extract_if(.., |(key, _)| self.schedule.is_unwanted(*key))
            .collect::<Vec<_>>()
        {
            self.schedule.take_back(key, None);
        }
        let tasks = self
            .schedule
            .hand_out(|path, position| self.flow.label(path, position));
        let sent = tasks
            .iter()
            .map(|(key, task)| (*key, read_versioned(&Message::of(task)).unwrap()));
        self.out.extend(sent);
    }

    /// Does the task at `place`, and gives its report without handing it in.
    async fn work(&self, place: usize) -> Message {
        let task = &self.out[place].1;
        let frames = &self.schedule.record.frames;
        let owners: Vec<_> = task
            .route
            .iter()
            .map(|(seat, number)| {
                let snapshot = frames[&seat.owner].snapshot.clone();
                assert_eq!(snapshot.number, *number);
                Arc::new(snapshot)
            })
            .collect();
        let assignment = task.assignment(&owners, "run", None).unwrap();
        Message::of(&Report::from(self.flow.advance(&assignment).await.unwrap()))
    }

    pub(super) async fn finish(&mut self, place: usize) {
        let report = self.work(place).await;
        self.schedule
            .take_back(self.out.remove(place).0, Some(&report));
    }
}
