use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, Retry};
use pocketflow_tests::Recorder;
use tokio::time::{Instant, sleep};

use crate::core::fixtures::{Down, Log, Status, secs};

/// Runs a node that fails, and gives its error and its pauses, checked against the clock.
async fn failure(node: impl Node<Log>) -> (Error, Vec<Duration>) {
    let (events, start) = (Recorder::default(), Instant::now());
    let error = node
        .run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap_err();
    let waits = events.waits();
    // Tokio's timers round up to a millisecond.
    let slept: u128 = waits
        .iter()
        .map(|wait| wait.as_nanos().div_ceil(1_000_000))
        .sum();
    assert_eq!(start.elapsed().as_millis(), slept);
    (error, waits)
}

/// A node with these options whose `exec` always fails.
macro_rules! failing {
    ($($options:tt)*) => {{
        struct Failing;
        #[node($($options)*)]
        impl Failing {
            fn exec() -> Result<(), Status> {
                Err(Status(503))
            }
        }
        Failing
    }};
}

#[derive(Default)]
struct Flaky(Mutex<Vec<String>>);

#[node(attempts = 5)]
impl Flaky {
    fn prep(&self, _: &Log) {
        self.note("prep".into());
    }
    fn exec(&self, _: &(), cx: &NodeContext) -> Result<(), Status> {
        self.note(format!("try {}", cx.attempt()));
        if cx.attempt() < 3 {
            Err(Status(503))
        } else {
            Ok(())
        }
    }
    fn fallback(&self, _: &(), _: Error) {
        self.note("fallback".into());
    }
    fn post(&self, _: &mut Log) {
        self.note("post".into());
    }
    fn note(&self, call: String) {
        self.0.lock().unwrap().push(call);
    }
}

const ONE_VISIT: [&str; 5] = ["prep", "try 1", "try 2", "try 3", "post"];

#[tokio::test]
async fn only_exec_is_retried_and_only_until_it_succeeds() {
    let flaky = Flaky::default();
    flaky.run(&mut Log::new()).await.unwrap();
    assert_eq!(*flaky.0.lock().unwrap(), ONE_VISIT);
}

#[tokio::test]
async fn every_visit_has_its_own_attempts() {
    let flaky = &Flaky::default();
    let looping = flow! { flaky - _ >> flaky };
    looping.run(&mut Log::new()).max_steps(3).await.unwrap_err();
    assert_eq!(*flaky.0.lock().unwrap(), ONE_VISIT.repeat(3));
}

#[tokio::test(start_paused = true)]
async fn there_is_one_try_by_default() {
    let (error, waits) = failure(failing!()).await;
    assert_eq!((error.attempts(), waits), (1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn the_wait_comes_between_tries_and_not_after_the_last() {
    let (error, waits) = failure(Down).await;
    assert_eq!((error.attempts(), waits), (3, vec![secs(60); 2]));
}

#[tokio::test(start_paused = true)]
async fn a_duration_is_text_with_a_unit_or_an_expression() {
    assert_eq!(failure(failing!(attempts = 2)).await.1, [Duration::ZERO]);
    assert_eq!(
        failure(failing!(attempts = 2, wait = "250ms")).await.1,
        [secs(1) / 4]
    );
    assert_eq!(
        failure(failing!(attempts = 2, wait = "1.5s")).await.1,
        [secs(3) / 2]
    );
    assert_eq!(
        failure(failing!(attempts = 2, wait = "2m")).await.1,
        [secs(120)]
    );
    assert_eq!(
        failure(failing!(attempts = 2, wait = "1h")).await.1,
        [secs(3600)]
    );
    assert_eq!(
        failure(failing!(attempts = 2, wait = secs(7))).await.1,
        [secs(7)]
    );
}

fn is_near(wait: Duration, nominal: Duration) -> bool {
    (nominal.mul_f64(0.75)..=nominal.mul_f64(1.25)).contains(&wait)
}

#[tokio::test(start_paused = true)]
async fn backoff_multiplies_the_pause() {
    let (_, waits) = failure(failing!(attempts = 5, wait = "1s", backoff = 3.0)).await;
    assert_eq!(waits.len(), 4);
    for (wait, nominal) in waits.into_iter().zip([1, 3, 9, 27]) {
        assert!(is_near(wait, secs(nominal)), "{wait:?} for {nominal}s");
    }
}

#[tokio::test(start_paused = true)]
async fn jitter_keeps_runs_out_of_step_also_at_the_cap() {
    let node = failing!(attempts = 6, wait = "1s", backoff = 2.0, max_wait = "4s");
    let (mut early, mut capped) = (BTreeSet::new(), BTreeSet::new());
    for _ in 0..20 {
        let (_, waits) = failure(&node).await;
        early.insert(waits[0]);
        capped.insert(waits[4]);
    }
    assert!(
        early.len() > 10 && capped.len() > 10,
        "{early:?} {capped:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn backoff_stops_at_the_cap_however_many_tries_there_are() {
    // 10 to the power of 400 overflows a float.
    let given = failure(failing!(
        attempts = 400,
        wait = "1s",
        backoff = 10.0,
        max_wait = "5s"
    ))
    .await;
    let default = failure(failing!(attempts = 400, wait = "1s", backoff = 10.0)).await;
    for ((_, waits), cap) in [(given, secs(5)), (default, secs(60))] {
        assert_eq!(waits.len(), 399);
        for &wait in &waits[2..] {
            assert!(wait <= cap && is_near(wait, cap), "{wait:?} for {cap:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_cap_is_never_below_the_wait() {
    let (_, waits) = failure(failing!(attempts = 3, wait = "5m", backoff = 2.0)).await;
    assert_eq!(waits, [secs(300); 2]);
}

fn by_status(status: &Status) -> Retry {
    match status.0 {
        401 => Retry::Never,
        429 => Retry::After(secs(90)),
        _ => Retry::Backoff,
    }
}

/// Fails with each status in turn.
struct Server(&'static [u16]);

#[node(attempts = 3, wait = "1s", retry = by_status)]
impl Server {
    async fn exec(&self, cx: &NodeContext) -> Result<(), Status> {
        Err(Status(self.0[cx.attempt() as usize - 1]))
    }
}

#[tokio::test(start_paused = true)]
async fn a_permanent_failure_gets_one_try_and_no_wait() {
    let (error, waits) = failure(Server(&[401])).await;
    assert_eq!((error.attempts(), waits), (1, vec![]));
}

#[tokio::test(start_paused = true)]
async fn the_policy_decides_on_each_error_and_the_last_one_is_kept() {
    let (error, waits) = failure(Server(&[429, 503, 500])).await;
    assert_eq!(waits, [secs(90), secs(1)]);
    assert_eq!(error.downcast_ref(), Some(&Status(500)));
}

#[tokio::test(start_paused = true)]
async fn the_servers_pause_replaces_backoff_and_its_cap_but_adds_no_tries() {
    fn come_back(_: &Status) -> Retry {
        Retry::After(secs(90))
    }
    let node = failing!(
        attempts = 3,
        wait = "1s",
        backoff = 2.0,
        max_wait = "5s",
        retry = come_back
    );
    let (error, waits) = failure(node).await;
    assert_eq!((error.attempts(), waits), (3, vec![secs(90); 2]));
}

/// Hangs on this many tries.
struct Hang(u32);

#[node(attempts = 3, wait = "1s", timeout = "10s")]
impl Hang {
    async fn exec(&self, cx: &NodeContext) {
        sleep(secs(if cx.attempt() <= self.0 { 3600 } else { 9 })).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_try_that_times_out_is_retried_with_a_fresh_limit() {
    let start = Instant::now();
    Hang(2).run(&mut ()).await.unwrap();
    assert_eq!(start.elapsed(), secs(10 + 1 + 10 + 1 + 9));
}

#[tokio::test(start_paused = true)]
async fn a_last_try_that_times_out_is_the_error() {
    let error = Hang(3).run(&mut ()).await.unwrap_err();
    assert_eq!((error.kind(), error.attempts()), (ErrorKind::TimedOut, 3));
    assert_eq!(
        error.to_string(),
        "`Hang` timed out in exec after 3 tries: no result within 10s"
    );
}

/// Its state is the status to fail with, or `None` to hang.
#[derive(Default)]
struct Rescued(Mutex<Vec<(Option<u16>, ErrorKind, u32)>>);

#[node(attempts = 3, timeout = "1s", retry = by_status)]
impl Rescued {
    fn prep(status: &Option<u16>) -> Option<u16> {
        *status
    }
    async fn exec(status: &Option<u16>) -> Result<u16, Status> {
        match status {
            Some(status) => Err(Status(*status)),
            None => std::future::pending().await,
        }
    }
    fn fallback(&self, status: &Option<u16>, error: Error) -> u16 {
        self.0
            .lock()
            .unwrap()
            .push((*status, error.kind(), error.attempts()));
        200
    }
    fn post(status: &mut Option<u16>, out: u16) {
        *status = Some(out);
    }
}

#[tokio::test(start_paused = true)]
async fn the_fallback_stands_in_once_however_the_tries_ended() {
    for (input, kind, tries) in [
        (Some(503), ErrorKind::Failed, 3),
        (Some(401), ErrorKind::Failed, 1),
        (None, ErrorKind::TimedOut, 3),
    ] {
        let (node, mut status) = (Rescued::default(), input);
        node.run(&mut status).await.unwrap();
        assert_eq!(status, Some(200));
        assert_eq!(*node.0.lock().unwrap(), [(input, kind, tries)]);
    }
}

struct Tuned {
    tries: usize,
    pause: Duration,
    factor: f64,
    calls: AtomicU32,
}

#[node(attempts = self.tries, wait = self.pause, backoff = self.factor, max_wait = self.pause, timeout = self.pause * 10)]
impl Tuned {
    fn new(tries: usize, pause: Duration, factor: f64) -> Self {
        Self {
            tries,
            pause,
            factor,
            calls: AtomicU32::new(0),
        }
    }
    async fn exec(&self) {
        self.calls.fetch_add(1, Relaxed);
        std::future::pending().await
    }
}

#[tokio::test(start_paused = true)]
async fn options_may_use_self() {
    for (tries, pause, total) in [(2, 1, 21), (3, 2, 64)] {
        let (node, start) = (Tuned::new(tries, secs(pause), 2.0), Instant::now());
        node.run(&mut ()).await.unwrap_err();
        assert_eq!(node.calls.into_inner() as usize, tries);
        assert_eq!(start.elapsed(), secs(total));
    }
}

#[tokio::test(start_paused = true)]
async fn an_impossible_option_at_run_time_is_an_error_that_names_it() {
    for (tries, factor, option) in [
        (0, 2.0, "`attempts`"),
        (2, -1.0, "`backoff`"),
        (2, f64::NAN, "`backoff`"),
    ] {
        let node = Tuned::new(tries, secs(1), factor);
        let error = node.run(&mut ()).await.unwrap_err();
        assert_eq!((error.kind(), error.path()), (ErrorKind::Failed, "Tuned"));
        assert!(error.to_string().contains(option), "{error}");
        assert_eq!(node.calls.into_inner(), 0);
    }
}

#[tokio::test]
async fn a_fallback_does_not_hide_zero_attempts() {
    struct Skipped(usize);
    #[node(attempts = self.0)]
    impl Skipped {
        fn exec() -> Result<(), Status> {
            Ok(())
        }
        fn fallback(_: &(), _: Error) {}
    }
    let error = Skipped(0).run(&mut ()).await.unwrap_err();
    assert!(error.to_string().contains("`attempts`"), "{error}");
}
