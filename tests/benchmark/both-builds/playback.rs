//! Replay and reuse of a recording.

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use pocketflow::{Recording, prelude::*};

use crate::calls::{self, Model, Talk};
use crate::sample;

const ROUNDS: usize = 5;
const REPLY_BYTES: usize = 100;

/// The CPU time of a replay and of a reuse. The model has so many different `replies`.
pub async fn seconds(calls: usize, replies: usize) -> Result<[f64; 2]> {
    let model = Model::new(replies, REPLY_BYTES);
    let (flow, recording, mut recorded) = (calls::flow(&model), Recording::new(), Talk::new(calls));
    flow.run(&mut recorded).record(&recording).await?;

    let play = async |is_replay| {
        let (mut talk, started) = (Talk::new(calls), ProcessTime::now());
        match is_replay {
            true => flow.run(&mut talk).replay(&recording).await?,
            false => flow.run(&mut talk).reuse(&recording).await?,
        };
        let seconds = started.elapsed().as_secs_f64();
        ensure!(model.calls() == calls, "a recorded call was made again");
        ensure!(
            talk.last_reply == recorded.last_reply,
            "the run ended in another state"
        );
        Ok(seconds)
    };
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([play(true).await?, play(false).await?]);
    }
    Ok(sample::column_medians(&rounds))
}
