//! Batches with random delays, failures and bounds, against a plain loop.

use pocketflow::Error;
use pocketflow::prelude::*;
use pocketflow_tests::Random;
use tokio::time::{Instant, sleep};

use crate::parallel::fixtures::{Gauge, secs};

#[derive(Clone, Copy)]
struct Item {
    value: u64,
    seconds: u64,
    failures: u32,
}

#[derive(Default)]
struct Job {
    items: Vec<Item>,
    /// Each item's value and the try that gave it, or the path of its error.
    results: Vec<Result<(u64, u32), String>>,
}

struct Settings {
    bound: usize,
    attempts: u32,
    gauge: Gauge,
}

impl Settings {
    async fn attempt(&self, item: &Item, attempt: u32) -> Result<(u64, u32), &'static str> {
        let _running = self.gauge.enter();
        sleep(secs(item.seconds)).await;
        if attempt > item.failures {
            Ok((item.value, attempt))
        } else {
            Err("busy")
        }
    }
}

struct Keep<'a>(&'a Settings);

#[node(batch, concurrency = self.0.bound, attempts = self.0.attempts as usize, keep_going)]
impl Keep<'_> {
    fn prep(job: &Job) -> &[Item] {
        &job.items
    }
    async fn exec(&self, item: &Item, cx: &NodeContext) -> Result<(u64, u32), &'static str> {
        self.0.attempt(item, cx.attempt()).await
    }
    fn post(job: &mut Job, results: Vec<Result<(u64, u32), Error>>) {
        let results = results.into_iter();
        job.results = results
            .map(|result| result.map_err(|error| error.path().to_owned()))
            .collect();
    }
}

struct Stop<'a>(&'a Settings);

#[node(batch, concurrency = self.0.bound, attempts = self.0.attempts as usize)]
impl Stop<'_> {
    fn prep(job: &Job) -> &[Item] {
        &job.items
    }
    async fn exec(&self, item: &Item, cx: &NodeContext) -> Result<(u64, u32), &'static str> {
        self.0.attempt(item, cx.attempt()).await
    }
    fn post(job: &mut Job, results: Vec<(u64, u32)>) {
        job.results = results.into_iter().map(Ok).collect()
    }
}

fn case(seed: u64) -> (Settings, Job) {
    let mut random = Random::new(seed);
    let settings = Settings {
        bound: 1 + random.below(12),
        attempts: 1 + random.below(4) as u32,
        gauge: Gauge::default(),
    };
    let items = (0..random.below(40)).map(|_| Item {
        value: random.next_u64(),
        seconds: random.below(10) as u64,
        failures: if random.one_in(6) {
            random.below(5) as u32
        } else {
            0
        },
    });
    (
        settings,
        Job {
            items: items.collect(),
            ..Job::default()
        },
    )
}

fn plain_loop(settings: &Settings, items: &[Item]) -> Vec<Result<(u64, u32), String>> {
    let results = items.iter().enumerate().map(|(index, item)| {
        let attempt = (1..=settings.attempts).find(|&attempt| attempt > item.failures);
        attempt
            .map(|attempt| (item.value, attempt))
            .ok_or(format!("Keep[{index}]"))
    });
    results.collect()
}

/// The second at which each item ends, if each takes the first place that comes free.
fn ends(settings: &Settings, items: &[Item]) -> Vec<u64> {
    let mut places = vec![0; settings.bound];
    let ends = items.iter().map(|item| {
        let place = places.iter_mut().min().unwrap();
        *place += item.seconds * u64::from(settings.attempts.min(item.failures + 1));
        *place
    });
    ends.collect()
}

#[tokio::test(start_paused = true)]
async fn kept_results_equal_a_plain_loops_and_no_place_stands_idle() {
    for seed in 0..500 {
        let ((settings, mut job), start) = (case(seed), Instant::now());
        Keep(&settings).run(&mut job).await.unwrap();
        assert_eq!(
            job.results,
            plain_loop(&settings, &job.items),
            "seed {seed}"
        );
        assert!(
            settings.gauge.counts().peak <= settings.bound,
            "seed {seed}"
        );
        let last = ends(&settings, &job.items).into_iter().max().unwrap_or(0);
        assert_eq!(start.elapsed(), secs(last), "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn without_keep_going_a_batch_equals_a_plain_loop_or_stops_at_its_earliest_failure() {
    let mut stopped = 0;
    for seed in 0..500 {
        let ((settings, mut job), start) = (case(seed), Instant::now());
        let result = Stop(&settings).run(&mut job).await;
        let (expected, ends) = (
            plain_loop(&settings, &job.items),
            ends(&settings, &job.items),
        );
        let failing = || (0..ends.len()).filter(|&index| expected[index].is_err());
        if let Some(earliest) = failing().map(|index| ends[index]).min() {
            stopped += 1;
            let error = result.unwrap_err();
            let named = failing().find(|index| error.path() == format!("Stop[{index}]"));
            assert_eq!(
                named.map(|index| ends[index]),
                Some(earliest),
                "seed {seed}"
            );
            assert_eq!(
                (start.elapsed(), job.results.len()),
                (secs(earliest), 0),
                "seed {seed}"
            );
        } else {
            result.unwrap();
            assert_eq!(job.results, expected, "seed {seed}");
        }
        let counts = settings.gauge.counts();
        assert!(
            counts.peak <= settings.bound && counts.running == 0,
            "seed {seed}"
        );
    }
    assert!((100..400).contains(&stopped), "{stopped} of 500 stopped");
}
