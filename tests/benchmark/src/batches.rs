//! Batches: the CPU that waiting items cost, and how computing items use a second core.

use crate::{report::Row, sample};
use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use futures::{StreamExt, stream};
use pocketflow::prelude::*;
use std::hint::black_box;
use std::time::{Duration, Instant};

const SLEEPERS: u64 = 10_000;
const IN_FLIGHT: usize = 1_000;
const COMPUTATIONS: u64 = 64;

async fn sleep_and_double(item: u64) -> u64 {
    tokio::time::sleep(Duration::from_millis(10)).await;
    2 * item
}

struct Sleep;

#[node(batch, concurrency = IN_FLIGHT)]
impl Sleep {
    fn prep(_: &Vec<u64>) -> std::ops::Range<u64> {
        0..SLEEPERS
    }

    async fn exec(item: &u64) -> u64 {
        sleep_and_double(*item).await
    }

    fn post(state: &mut Vec<u64>, results: Vec<u64>) {
        *state = results;
    }
}

/// Some milliseconds of arithmetic that touches no shared memory.
fn scramble(seed: u64) -> u64 {
    (0..2_000_000).fold(black_box(seed), |x, i| {
        (x ^ (x >> 29) ^ i).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    })
}

struct Compute;

#[node(batch, blocking, concurrency = 2)]
impl Compute {
    fn prep(_: &Vec<u64>) -> std::ops::Range<u64> {
        0..COMPUTATIONS
    }

    fn exec(item: &u64) -> u64 {
        scramble(*item)
    }

    fn post(state: &mut Vec<u64>, results: Vec<u64>) {
        *state = results;
    }
}

pub fn measure() -> Result<Vec<Row>> {
    Ok(vec![sleeping()?, computing()?])
}

fn sleeping() -> Result<Row> {
    const BATCHES: u32 = 5;
    let runtime = sample::runtime()?;
    let millis = sample::medians(2, |contender| {
        let mut cpu = Duration::ZERO;
        for _ in 0..BATCHES {
            let (mut results, start) = (Vec::new(), ProcessTime::now());
            if contender == 0 {
                runtime.block_on(Sleep.run(&mut results).into_future())?;
            } else {
                let items = stream::iter(0..SLEEPERS).map(sleep_and_double);
                results = runtime.block_on(items.buffered(IN_FLIGHT).collect());
            }
            cpu += start.elapsed();
            ensure!(
                results.into_iter().eq((0..SLEEPERS).map(|item| 2 * item)),
                "wrong results"
            );
        }
        Ok((cpu / BATCHES).as_secs_f64() * 1e3)
    })?;
    let (ours, buffered) = (millis[0], millis[1]);
    Ok(Row {
        work: "10,000 items that sleep 10 ms, 1,000 at a time".into(),
        measured: format!(
            "{:.2}× the CPU of `buffered` ({ours:.1} ms against {buffered:.1})",
            ours / buffered
        ),
        target: "At most 1.1×".into(),
        met: ours / buffered <= 1.1,
    })
}

fn computing() -> Result<Row> {
    let runtime = sample::runtime()?;
    let plain_loop = || (0..COMPUTATIONS).map(scramble).collect::<Vec<_>>();
    let expected = plain_loop();
    let millis = sample::medians(2, |contender| {
        let (mut results, start) = (Vec::new(), Instant::now());
        if contender == 0 {
            runtime.block_on(Compute.run(&mut results).into_future())?;
        } else {
            results = plain_loop();
        }
        let elapsed = start.elapsed();
        ensure!(results == expected, "wrong results");
        Ok(elapsed.as_secs_f64() * 1e3)
    })?;
    let (two, one) = (millis[0], millis[1]);
    Ok(Row {
        work: "A CPU-bound `blocking` batch on two cores".into(),
        measured: format!(
            "{:.2}× as fast as a plain loop on one ({two:.0} ms against {one:.0})",
            one / two
        ),
        target: "At least 1.8×".into(),
        met: one / two >= 1.8,
    })
}
