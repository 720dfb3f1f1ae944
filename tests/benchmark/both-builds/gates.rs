//! A batch that asks about each item, whose answers are enqueued for a worker.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use cpu_time::ProcessTime;
use pocketflow::prelude::*;
use pocketflow::{Durable, Outcome, Question, Store};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Refund {
    amount: usize,
    is_approved: bool,
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(refund: &Refund) -> String {
        format!("Refund {}?", refund.amount)
    }

    fn post(refund: &mut Refund, answer: bool) {
        refund.is_approved = answer;
    }
}

struct Each;

#[node(batch, checkpoint, concurrency = 100)]
impl Each {
    fn prep(refunds: &Vec<Refund>) -> Vec<Refund> {
        refunds.clone()
    }

    fn flow() -> impl Node<Refund> {
        flow! { Approve }
    }

    fn post(refunds: &mut Vec<Refund>, decided: Vec<Refund>) {
        *refunds = decided;
    }
}

type Refunds = Durable<Vec<Refund>>;

const ID: &str = "refunds";

/// Each answer is sent as soon as the last is accepted, through a store that stands for another process.
pub async fn answer_at_once(store: Store, other: Store, gates: usize) -> Result<[f64; 2]> {
    let sender = Each.durable(other, ID);
    seconds(store, gates, async |_, question| {
        Ok(sender.answer(ID, &question.id, true).enqueue().await?)
    })
    .await
}

/// Each answer is sent once the worker has used the last, and the run has paused again.
pub async fn answer_in_turn(store: Store, gates: usize) -> Result<[f64; 2]> {
    seconds(store, gates, async |refunds, question| {
        refunds.answer(ID, &question.id, true).enqueue().await?;
        refunds.wait(ID).await?;
        Ok(())
    })
    .await
}

/// The process's CPU time and the elapsed time, from the first answer until the run has finished.
async fn seconds(
    store: Store,
    gates: usize,
    answer: impl AsyncFn(&Refunds, &Question) -> Result<()>,
) -> Result<[f64; 2]> {
    let refunds = Each.durable(store, ID);
    let refund = |amount| Refund {
        amount,
        is_approved: false,
    };
    let outcome = refunds.start(ID, (0..gates).map(refund).collect()).await?;
    let Outcome::Paused { questions, .. } = outcome else {
        bail!("nothing was asked");
    };
    tokio::spawn(refunds.worker().run());
    let (cpu, began) = (ProcessTime::now(), Instant::now());
    for question in &questions {
        answer(&refunds, question).await?;
    }
    let Outcome::Finished { state, .. } = refunds.wait(ID).await? else {
        bail!("a question is still open");
    };
    let times = [cpu.elapsed(), began.elapsed()];
    ensure!(state.iter().filter(|it| it.is_approved).count() == gates);
    Ok(times.map(|time| time.as_secs_f64()))
}
