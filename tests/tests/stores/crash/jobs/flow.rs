//! The flow of jobs. All processes share its store, its log and its clock through one folder.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pocketflow::{Durable, Retry, prelude::*};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    Work,
    /// Works until the folder has a file named after the run, or after the run and this task.
    Hold,
    /// The same, and then ends its process on the spot.
    Abort,
    Fail,
    /// Fails once, with a short pause, and then holds.
    Stumble,
    /// Holds, and then fails once, with a pause that is too long for a suspect to sit out.
    Fall,
    Ask,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub tasks: Vec<Task>,
    pub done: usize,
    /// What each question has ended with.
    pub answers: Vec<Option<u32>>,
}

#[derive(Action)]
enum Next {
    Work,
    Ask,
    End,
}

impl Job {
    fn next(&self) -> Next {
        match self.tasks.get(self.done) {
            Some(Task::Ask) => Next::Ask,
            Some(_) => Next::Work,
            None => Next::End,
        }
    }
}

/// A try that has begun, as a line of the log.
#[derive(Debug, Serialize, Deserialize)]
pub struct Try {
    pub run: String,
    pub task: usize,
    pub attempt: u32,
    pub key: String,
    pub process: u32,
}

fn begin(job: &mut Job) -> Next {
    job.next()
}

struct Work(PathBuf);

fn pause_after(error: &&str) -> Retry {
    match *error {
        "it stumbles" => Retry::After(Duration::from_millis(1)),
        "it falls" => Retry::After(Duration::from_millis(1500)),
        _ => Retry::Backoff,
    }
}

#[node(attempts = 3, wait = "1h", retry = pause_after)]
impl Work {
    fn prep(job: &Job) -> (usize, Task) {
        (job.done, job.tasks[job.done])
    }

    async fn exec(
        &self,
        &(number, task): &(usize, Task),
        cx: &NodeContext,
    ) -> Result<(), &'static str> {
        let run = cx.run_id().unwrap();
        let line = serde_json::to_string(&Try {
            run: run.to_owned(),
            task: number,
            attempt: cx.attempt(),
            key: cx.key(),
            process: std::process::id(),
        });
        // One write to a file that is opened for appending is not mixed with another.
        let log = OpenOptions::new().append(true).open(self.0.join("log"));
        log.unwrap()
            .write_all((line.unwrap() + "\n").as_bytes())
            .unwrap();

        if task == Task::Stumble && cx.attempt() == 1 {
            return Err("it stumbles");
        }
        let holds = matches!(task, Task::Hold | Task::Abort | Task::Stumble | Task::Fall);
        let releases = [run.to_owned(), format!("{run}.{number}")].map(|name| self.0.join(name));
        while holds && !releases.iter().any(|file| file.exists()) {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        match task {
            // As an abort does, this runs no destructor, but it leaves no core file.
            Task::Abort => std::process::exit(1),
            Task::Fall if cx.attempt() == 1 => Err("it falls"),
            Task::Fail => Err("it always fails"),
            _ => Ok(()),
        }
    }

    fn post(job: &mut Job) -> Next {
        job.done += 1;
        job.next()
    }
}

struct Approve;

#[node(ask, deadline = "1h")]
impl Approve {
    fn prep(job: &Job) -> usize {
        job.done
    }

    fn post(job: &mut Job, answer: Option<u32>) -> Next {
        job.answers.push(answer);
        job.done += 1;
        job.next()
    }
}

pub fn open(folder: &Path) -> Durable<Job> {
    // The length of this file is how many hours the store's clock is ahead.
    let clock = folder.join("clock");
    let now = move || {
        let hours = fs::metadata(&clock).map_or(0, |file| file.len());
        SystemTime::now() + Duration::from_secs(hours * 3600)
    };
    let store = pocketflow::__private::open_with_clock(folder.join("runs.db"), now);
    let work = Work(folder.to_owned());
    let flow = flow! {
        begin - "work" >> work;
        begin - "ask" >> Approve;
        begin - "end" >> return;
        work - "work" >> work;
        work - "ask" >> Approve;
        work - "end" >> return;
        Approve - "work" >> work;
        Approve - "ask" >> Approve;
        Approve - "end" >> return;
    };
    flow.durable(store.unwrap(), "jobs")
}
