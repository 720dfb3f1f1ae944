//! Replay and reuse of a short and a long recording.

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use pocketflow::{Recording, prelude::*};

use super::calls::{self, Model, Talk};
use crate::{report::Row, sample};

const CALLS: [usize; 2] = [20_000, 200_000];
const ROUNDS: usize = 3;
const REPLY_BYTES: usize = 100;

pub fn measure() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    // Equal inputs are the hard case for the search, since only their order tells them apart.
    for (inputs, are_equal) in [("different", false), ("equal", true)] {
        let [short, long] = CALLS.map(|calls| seconds(calls, if are_equal { 1 } else { calls }));
        let (short, long) = (short?, long?);
        for (index, mode) in ["Replay", "Reuse"].into_iter().enumerate() {
            let (short, long) = (short[index] * 1e3, long[index] * 1e3);
            rows.push(Row {
                work: format!("{mode} of 20,000 and 200,000 calls with {inputs} inputs, CPU"),
                measured: format!(
                    "{short:.0} ms and {long:.0} ms: {:.1}× for 10× the calls",
                    long / short
                ),
                target: "Linear".into(),
                met: long <= 15.0 * short,
            });
        }
    }
    Ok(rows)
}

/// Those of a replay and of a reuse.
fn seconds(calls: usize, replies: usize) -> Result<[f64; 2]> {
    let (runtime, model) = (sample::runtime()?, Model::new(replies, REPLY_BYTES));
    let (flow, recording, mut recorded) = (calls::flow(&model), Recording::new(), Talk::new(calls));
    runtime.block_on(flow.run(&mut recorded).record(&recording).into_future())?;

    let play = |is_replay| {
        let (mut talk, started) = (Talk::new(calls), ProcessTime::now());
        let run = match is_replay {
            true => flow.run(&mut talk).replay(&recording),
            false => flow.run(&mut talk).reuse(&recording),
        };
        runtime.block_on(run.into_future())?;
        let seconds = started.elapsed().as_secs_f64();
        ensure!(model.calls() == calls, "a recorded call was made again");
        ensure!(
            talk.last_reply == recorded.last_reply,
            "the run ended in another state"
        );
        Ok(seconds)
    };
    let rounds = (0..ROUNDS).map(|_| Ok([play(true)?, play(false)?]));
    Ok(sample::column_medians(&rounds.collect::<Result<Vec<_>>>()?))
}
