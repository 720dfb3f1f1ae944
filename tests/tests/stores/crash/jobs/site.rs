//! The folder of one test, and this process's handle on its jobs.

use std::fs::{self, File};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pocketflow::{Durable, Outcome, Status};
use tempfile::TempDir;

use super::flow::{self, Job, Task, Try};
use crate::crash::process::Process;

/// This only keeps a broken library from hanging the tests.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Site {
    pub jobs: Durable<Job>,
    folder: TempDir,
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    let (start, caller) = (Instant::now(), std::panic::Location::caller());
    async move {
        while !holds().await {
            assert!(
                start.elapsed() < PATIENCE,
                "{caller}: waited in vain until {what}"
            );
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

impl Site {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        File::create(folder.path().join("log")).unwrap();
        let jobs = flow::open(folder.path());
        Self { jobs, folder }
    }

    pub fn process(&self) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_child"));
        command.arg("jobs");
        Process::with_log(Arc::new(|_, _| {}), command.arg(self.folder.path()))
    }

    pub fn worker(&self, slots: usize) -> Process {
        let mut process = self.process();
        process.send(&format!("work {slots}"));
        process
    }

    pub async fn enqueue(&self, id: &str, tasks: &[Task]) {
        let job = Job {
            tasks: tasks.to_vec(),
            ..Job::default()
        };
        self.jobs.start(id, job).enqueue().await.unwrap();
    }

    /// Lets the tasks that hold this run go on.
    pub fn release(&self, id: &str) {
        File::create(self.folder.path().join(id)).unwrap();
    }

    pub fn release_task(&self, id: &str, task: usize) {
        self.release(&format!("{id}.{task}"));
    }

    pub fn hold_again(&self, id: &str) {
        fs::remove_file(self.folder.path().join(id)).unwrap();
    }

    /// Sets how far ahead the store's clock is, in every process.
    pub fn set_clock(&self, hours: usize) {
        let mut options = File::options();
        let file = options
            .create(true)
            .append(true)
            .open(self.folder.path().join("clock"));
        file.unwrap().set_len(hours as u64).unwrap();
    }

    /// The tries of this run that have begun, in order.
    pub fn tries(&self, id: &str) -> Vec<Try> {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
        // The last line may be half written.
        let lines = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        let tries = lines.map(|line| serde_json::from_str::<Try>(line).unwrap());
        tries.filter(|tried| tried.run == id).collect()
    }

    pub async fn until_tried(&self, id: &str, times: usize) {
        let what = format!("{id} has begun {times} tries");
        eventually(&what, async || self.tries(id).len() >= times).await;
    }

    pub async fn status(&self, id: &str) -> Status {
        self.jobs.status(id).await.unwrap()
    }

    pub async fn outcome(&self, id: &str) -> Result<Outcome<Job>, pocketflow::Error> {
        let outcome = tokio::time::timeout(PATIENCE, self.jobs.wait(id)).await;
        outcome.unwrap_or_else(|_| panic!("{id} never comes to rest"))
    }

    /// Waits for the run to end, and gives its state.
    pub async fn finished(&self, id: &str) -> Job {
        match self.outcome(id).await {
            Ok(Outcome::Finished { state, .. }) => state,
            other => panic!("{id} has not finished: {other:?}"),
        }
    }
}
