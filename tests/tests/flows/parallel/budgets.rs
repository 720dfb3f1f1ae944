use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use pocketflow_tests::Recorder;
use serde_json::json;
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);

/// Counts the paid calls that began, and those that ended.
#[derive(Clone, Default)]
struct Meter(Arc<(AtomicU32, AtomicU32)>);

impl Meter {
    async fn call(&self, seconds: u32, cx: &NodeContext) {
        self.0.0.fetch_add(1, Relaxed);
        sleep(seconds * SECOND).await;
        cx.spend("tokens", 10);
        self.0.1.fetch_add(1, Relaxed);
    }

    fn counts(&self) -> (u32, u32) {
        (self.0.0.load(Relaxed), self.0.1.load(Relaxed))
    }
}

struct Call(Meter, u32);

#[node]
impl Call {
    async fn exec(&self, cx: &NodeContext) {
        self.0.call(self.1, cx).await;
    }
    fn post(total: &mut u64, cx: &NodeContext) {
        *total = cx.spent("tokens");
    }
}

async fn over_budget(flow: impl Node<u64>, tokens: u64) -> u64 {
    let (mut state, recorder) = (0, Recorder::default());
    let run = flow.run(&mut state).budget("tokens", tokens);
    let error = run.observe(recorder.observer()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OverBudget, "{error}");
    let events = recorder.events();
    let told = events
        .iter()
        .filter(|event| event.to_string().contains("its budget"));
    assert_eq!(told.count(), 1);
    state
}

#[tokio::test(start_paused = true)]
async fn totals_belong_to_one_run_and_need_no_options() {
    let (a, b) = (Call(Meter::default(), 1), Call(Meter::default(), 1));
    let (flow, mut total) = (flow! { a >> b }, 0);
    for _ in 0..2 {
        flow.run(&mut total).await.unwrap();
        assert_eq!(total, 20);
    }
}

#[test]
fn a_default_context_counts_by_name_and_does_not_overflow() {
    let cx = NodeContext::default();
    cx.spend("cents", 3);
    cx.clone().spend("tokens", u64::MAX);
    cx.spend("tokens", 1);
    assert_eq!(
        ["cents", "tokens", "other"].map(|name| cx.spent(name)),
        [3, u64::MAX, 0]
    );
}

#[tokio::test(start_paused = true)]
async fn observers_hear_of_spending() {
    let (node, recorder) = (Call(Meter::default(), 1), Recorder::default());
    node.run(&mut 0).observe(recorder.observer()).await.unwrap();
    let event = &recorder.events()[1];
    assert_eq!(event.to_string(), "Call: spent 10 tokens, 10 in all");
    let fields = json!({ "run_id": null, "path": "Call", "kind": "spent", "name": "tokens", "amount": 10, "total": 10 });
    assert_eq!(recorder.timeless_json()[1], fields);
}

#[tokio::test(start_paused = true)]
async fn a_loop_stops_once_the_total_reaches_the_budget() {
    let call = &Call(Meter::default(), 1);
    assert_eq!(over_budget(flow! { call - _ >> call }, 30).await, 30);
    assert_eq!(over_budget(call, 0).await, 0);
    assert_eq!(call.0.counts(), (3, 3));
}

#[tokio::test(start_paused = true)]
async fn a_run_with_nothing_left_to_try_finishes() {
    let (call, mut total) = (Call(Meter::default(), 1), 0);
    call.run(&mut total)
        .budget("tokens", 5)
        .budget("cents", 1)
        .await
        .unwrap();
    assert_eq!(total, 10);
}

struct Failing(Meter);

#[node(attempts = 9, wait = "1h")]
impl Failing {
    async fn exec(&self, cx: &NodeContext) -> Result<(), &'static str> {
        self.0.call(1, cx).await;
        Err("unusable")
    }
    fn fallback(_: Error) {}
    fn post(_: &mut u64) {}
}

#[tokio::test(start_paused = true)]
async fn failed_tries_count_and_neither_fallback_nor_an_err_edge_helps() {
    let failing = &Failing(Meter::default());
    over_budget(flow! { failing - Err >> return }, 20).await;
    assert_eq!(failing.0.counts(), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn items_in_flight_finish_and_keep_going_keeps_nothing() {
    struct Many(Meter);
    #[node(batch, concurrency = 4, keep_going)]
    impl Many {
        fn prep(_: &u64) -> Vec<u32> {
            (1..2000).collect()
        }
        async fn exec(&self, seconds: &u32, cx: &NodeContext) {
            self.0.call(*seconds, cx).await;
        }
        fn post(state: &mut u64, _: Vec<Result<(), Error>>) {
            *state = 1;
        }
    }
    let many = &Many(Meter::default());
    assert_eq!(over_budget(many, 20).await, 0);
    assert_eq!(many.0.counts(), (5, 5));
}

#[tokio::test(start_paused = true)]
async fn branches_in_flight_finish_but_pauses_permits_and_sleeps_do_not() {
    struct Queued;
    #[node(permit = std::future::pending::<()>())]
    impl Queued {
        fn exec() {}
    }
    struct Nap;
    #[node(sleep = "3d")]
    impl Nap {}
    let (meter, began) = (Meter::default(), Instant::now());
    let (failing, quick, slow) = (
        Failing(meter.clone()),
        Call(meter.clone(), 2),
        Call(meter.clone(), 7),
    );
    over_budget(flow! { [failing, Queued, Nap, quick, slow] }, 20).await;
    assert_eq!((meter.counts(), began.elapsed()), ((3, 3), 7 * SECOND));
}

#[tokio::test]
async fn spending_in_prep_keeps_the_first_try_from_starting() {
    struct Eager;
    #[node]
    impl Eager {
        fn prep(_: &u64, cx: &NodeContext) {
            cx.spend("tokens", 10);
        }
        fn exec() {
            unreachable!()
        }
    }
    over_budget(Eager, 10).await;
}

/// Loops over a paid call in a run of its own, and ignores how that ends.
struct Inner(Call, Option<u64>);

#[node]
impl Inner {
    async fn exec(&self, cx: &NodeContext) {
        let (call, state) = (&self.0, &mut 0);
        let flow = flow! { call - _ >> call };
        let run = flow.run(state).within(cx);
        let _ = run.budget("tokens", self.1.unwrap_or(u64::MAX)).await;
    }
    fn post(total: &mut u64, cx: &NodeContext) {
        *total = cx.spent("tokens");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_within_a_node_spends_its_callers_budget() {
    let inner = &Inner(Call(Meter::default(), 1), None);
    assert_eq!(over_budget(inner, 30).await, 0);
    assert_eq!(inner.0.0.counts(), (3, 3));
}

#[tokio::test(start_paused = true)]
async fn the_budget_of_a_run_within_a_node_is_that_nodes_business() {
    let (inner, mut total) = (Inner(Call(Meter::default(), 1), Some(20)), 0);
    inner.run(&mut total).await.unwrap();
    assert_eq!(total, 20);
}
