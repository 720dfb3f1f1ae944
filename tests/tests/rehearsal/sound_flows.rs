//! No fault is found in flows that have none, whatever changes from run to run.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Error, Recording, Rehearsal, Report};
use serde::{Deserialize, Serialize};

fn random() -> u64 {
    RandomState::new().hash_one(0)
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

#[track_caller]
fn assert_clean(report: Result<Report, Error>) -> String {
    let report = report.unwrap();
    println!("{report}");
    assert!(report.faults().is_empty(), "{report}");
    assert!(report.untaken_edges().is_empty(), "{report}");
    report.to_string()
}

#[derive(Default, Serialize, Deserialize)]
struct Order {
    id: String,
    stamps: Vec<(String, u64, u128)>,
    seen: HashSet<u32>,
    by_id: HashMap<u64, String>,
    is_heads: bool,
    keys: Vec<String>,
    turns: u32,
    #[serde(skip)]
    cache: Option<u32>,
}

fn stamp(order: &mut Order, cx: &NodeContext) {
    let time = now();
    order.id = format!("order-{:x}", random());
    order
        .stamps
        .push((cx.path().into(), time.as_secs(), time.as_millis()));
    order.seen.extend(order.turns * 3..order.turns * 3 + 3);
    order.by_id.insert(random(), "line".into());
    order.is_heads = random().is_multiple_of(2);
    order.turns += *order.cache.get_or_insert(1);
}

struct Ship;

#[node(batch, concurrency = 3, attempts = 3, wait = "1h")]
impl Ship {
    fn prep(order: &Order) -> Vec<(u32, u64)> {
        order.seen.iter().map(|item| (*item, random())).collect()
    }
    async fn exec(_: &(u32, u64), cx: &NodeContext) -> Result<String, &'static str> {
        tokio::task::yield_now().await;
        cx.spend("parcels", 1);
        (cx.attempt() > 1).then(|| cx.key()).ok_or("busy")
    }
    fn post(order: &mut Order, keys: Vec<String>) {
        order.keys.extend(keys);
    }
}

#[derive(Action)]
enum Verdict {
    Redo,
    Accept,
    Late,
}

struct Review;

#[node(ask, deadline = "2d")]
impl Review {
    fn prep(order: &Order) -> String {
        format!("Is {} right? It was made at {:?}", order.id, order.stamps)
    }
    fn post(order: &mut Order, is_right: Option<bool>) -> Verdict {
        order.turns += 1;
        match is_right {
            Some(true) => Verdict::Accept,
            Some(false) => Verdict::Redo,
            None => Verdict::Late,
        }
    }
}

struct CoolOff;

#[node(sleep = "30d")]
impl CoolOff {}

fn refund(order: &mut Order, error: Error) {
    order.id = error.path().into();
}

#[tokio::test(flavor = "multi_thread")]
async fn times_random_ids_sets_and_a_cache_are_no_faults() {
    let flow = || {
        flow! {
            stamp >> Review - "accept" >> CoolOff >> Ship - Err >> refund;
            Review - "redo" >> stamp;
            Review - "late" >> CoolOff;
        }
    };
    let mut answers = [false, true].into_iter();
    let rehearsal = Rehearsal::new(flow, Order::default());
    let report = rehearsal.answer_with(move |_| std::future::ready(answers.next().unwrap()));
    assert_clean(report.await);
}

#[tokio::test(start_paused = true)]
async fn branches_and_sub_flows_with_gates_are_no_faults() {
    struct Each;
    #[node(batch, concurrency = 2, keep_going)]
    impl Each {
        fn prep(_: &Order) -> [Order; 2] {
            Default::default()
        }
        fn flow() -> impl Node<Order> {
            flow! { stamp >> Review - _ >> CoolOff }
        }
        fn post(order: &mut Order, parts: Vec<Result<Order, Error>>) {
            order.turns += parts.iter().flatten().map(|it| it.turns).sum::<u32>();
        }
    }
    let rehearsal = Rehearsal::new(|| flow! { stamp >> [Each, Ship] }, Order::default());
    assert_clean(rehearsal.answer_with(|_| async { true }).await);
}

#[tokio::test]
async fn a_recording_stands_in_for_calls_and_answers() {
    struct Ask(bool);
    #[node(record)]
    impl Ask {
        fn prep(order: &Order) -> u32 {
            order.turns
        }
        fn exec(&self, _: &u32) -> String {
            assert!(self.0, "the model is called");
            format!("{:x}", random())
        }
        fn post(order: &mut Order, reply: String) {
            order.id = reply;
        }
    }
    let flow = |may_call| {
        let (ask, again) = (Ask(may_call), Ask(may_call));
        flow! { ask >> Review - _ >> again }
    };
    let (recording, order) = (Recording::new(), &mut Order::default());
    let real = flow(true);
    let run = real.run(order).answer_with(|_| async { true });
    run.record(&recording).await.unwrap();

    let rehearsal = Rehearsal::new(|| flow(false), Order::default());
    let report = assert_clean(rehearsal.replay(&recording).await);
    assert!(
        report.starts_with("The run finishes. Saves: 3."),
        "{report}"
    );
}
