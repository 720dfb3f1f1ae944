//! What a rehearsal costs, against one durable run.

use std::time::Instant;

use anyhow::{Result, ensure};
use pocketflow::prelude::*;
use pocketflow::{Outcome, Rehearsal, Store};
use serde::{Deserialize, Serialize};

use crate::report::Row;
use crate::sample::{medians, runtime};

/// It keeps only its last notes, so that a longer run has no larger state.
#[derive(Serialize, Deserialize)]
struct Job {
    steps_left: usize,
    notes: Vec<String>,
}

#[derive(Action)]
enum Next {
    Tool,
    Done,
}

struct Call;

#[node]
impl Call {
    fn prep(job: &Job) -> usize {
        job.steps_left
    }
    async fn exec(number: &usize) -> String {
        format!("{number:200}")
    }
    fn post(job: &mut Job, reply: String) -> Next {
        job.steps_left -= 1;
        job.notes.push(reply);
        job.notes.drain(..job.notes.len().saturating_sub(20));
        if job.steps_left > 1 {
            Next::Tool
        } else {
            Next::Done
        }
    }
}

struct Check;

#[node(batch, concurrency = 4)]
impl Check {
    fn prep(job: &Job) -> Vec<String> {
        job.notes[..10].to_vec()
    }
    async fn exec(note: &str) -> String {
        note.trim().to_owned()
    }
    fn post(job: &mut Job, notes: Vec<String>) {
        job.notes.extend(notes);
    }
}

fn agent() -> impl Node<Job> {
    let (decide, tool) = (Call, Call);
    flow! { decide - "tool" >> tool - _ >> decide; decide - "done" >> Check }
}

fn job(steps: usize) -> Job {
    Job {
        steps_left: steps,
        notes: Vec::new(),
    }
}

pub fn measure() -> Result<Vec<Row>> {
    let runtime = runtime()?;
    let seconds = medians(3, |contender| {
        let runs = agent().durable(Store::open(":memory:")?, "agent");
        let began = Instant::now();
        runtime.block_on(async {
            if contender == 0 {
                let outcome = runs.start("run", job(30)).await?;
                ensure!(matches!(outcome, Outcome::Finished { .. }));
            } else {
                let report = Rehearsal::new(agent, job([30, 300][contender - 1])).await?;
                ensure!(
                    report.faults().is_empty() && report.untaken_edges().is_empty(),
                    "{report}"
                );
            }
            Ok(began.elapsed().as_secs_f64())
        })
    })?;
    let row = |work: &str, [time, base]: [f64; 2], limit: f64| Row {
        work: work.into(),
        measured: format!(
            "{:.1}×: {:.1} ms and {:.1} ms",
            time / base,
            time * 1e3,
            base * 1e3
        ),
        target: format!("At most {limit}×"),
        met: time / base <= limit,
    };
    Ok(vec![
        row(
            "Rehearsing 30 steps and a batch of 10, against one durable run in memory",
            [seconds[1], seconds[0]],
            200.0,
        ),
        row(
            "Rehearsing 300 steps, against 30",
            [seconds[2], seconds[1]],
            10.0,
        ),
    ])
}
