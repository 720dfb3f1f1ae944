//! A durable run does no finished work again, without being asked.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use crate::durable::fixtures::*;

struct Pay(Calls, Inbox);

#[node(batch)]
impl Pay {
    fn prep(&self, _: &Trail) -> Trail {
        self.1.items()
    }

    fn exec(&self, person: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call(person, cx)
    }

    fn post(trail: &mut Trail, paid: Trail) {
        trail.extend(paid);
    }
}

struct Around<N>(N);

#[node]
impl<N: Node<Trail>> Around<N> {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    fn flow(&self) -> impl Node<Trail> {
        &self.0
    }

    fn post(trail: &mut Trail, inner: Trail) {
        *trail = inner;
    }
}

/// Fails `flow` at the call `failing`, resumes it, and gives its state.
async fn resumed(flow: impl Node<Trail> + 'static, calls: &Calls, failing: &str) -> Trail {
    let runs = flow.durable(in_memory(), "f");
    calls.fail_once(failing);
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    finished(runs.resume("r").await)
}

#[tokio::test]
async fn items_branches_and_the_steps_of_sub_flows_are_each_done_once() {
    let calls = Calls::default();
    let pay = Pay(calls.clone(), Inbox::of(&["a", "b", "c"]));
    assert_eq!(resumed(pay, &calls, "c").await, ["a", "b", "c"]);
    assert_eq!(calls.names(), ["a", "b", "c", "c"]);

    let calls = Calls::default();
    let state = resumed(Around(three_steps(&calls)), &calls, "c").await;
    assert_eq!(
        (state, calls.names()),
        (trail(&["a", "b", "c"]), trail(&["a", "b", "c", "c"]))
    );

    let calls = Calls::default();
    let (a, b) = (calls.work("a"), calls.work("b"));
    assert_eq!(resumed(flow! { [a, b] }, &calls, "b").await, ["a", "b"]);
    assert_eq!(calls.names(), ["a", "b", "b"]);
    assert_eq!(calls.keys("b")[0], calls.keys("b")[1]);
}

#[tokio::test]
async fn a_branch_keeps_its_input_and_its_kept_failure() {
    static CLOCK: AtomicU64 = AtomicU64::new(0);
    struct Stamped(Calls);
    #[node(keep_going)]
    impl Stamped {
        fn prep(_: &Trail) -> u64 {
            CLOCK.fetch_add(1, Relaxed)
        }
        fn exec(&self, _: &u64, cx: &NodeContext) -> Result<String, String> {
            self.0.call("stamped", cx)
        }
        fn post(trail: &mut Trail, time: u64, result: Result<String, Error>) {
            trail.push(format!("{time} {:?}", result.map_err(|error| error.kind())));
        }
    }
    for (is_failing, expected) in [(false, "0 Ok(\"stamped\")"), (true, "2 Err(Failed)")] {
        let calls = Calls::default();
        if is_failing {
            calls.fail_once("stamped");
        }
        let (stamped, b) = (Stamped(calls.clone()), calls.work("b"));
        assert_eq!(
            resumed(flow! { [stamped, b] }, &calls, "b").await,
            [expected, "b"]
        );
        assert_eq!(calls.count("stamped"), 1);
    }
}

#[tokio::test]
async fn a_gate_pauses_beside_a_branch_and_inside_a_sub_flow() {
    let calls = Calls::default();
    let (work, inner) = (calls.work("beside"), Around(refund(&calls)));
    let runs = flow! { [work, inner] }.durable(in_memory(), "f");
    let asked = question(runs.start("r", vec![]).await);
    finished(runs.answer("r", &asked.id, "approved").await);
    assert_eq!(calls.names(), ["beside", "quote", "pay"]);
}

#[tokio::test]
async fn a_step_ends_with_the_items_that_it_began_with() {
    let (calls, unpaid) = (Calls::default(), Inbox::of(&["ann", "bob"]));
    let runs = Pay(calls.clone(), unpaid.clone()).durable(in_memory(), "f");
    calls.fail_once("bob");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    unpaid.set(&["zed", "bob"]);
    assert_eq!(finished(runs.resume("r").await), ["ann", "bob"]);
    assert_eq!(calls.names(), ["ann", "bob", "bob"]);
    assert_eq!(calls.keys("bob")[0], calls.keys("bob")[1]);
}

/// Items that are written, but cannot be read back.
#[derive(Serialize)]
struct Name(String);

#[tokio::test]
async fn other_items_are_refused_if_the_first_cannot_be_read_back_and_keys_are_seen() {
    struct PayNames(Calls, Inbox);
    #[node(batch)]
    impl PayNames {
        fn prep(&self, _: &Trail) -> Vec<Name> {
            self.1.items().into_iter().map(Name).collect()
        }
        fn exec(&self, name: &Name, cx: &NodeContext) -> Result<(), String> {
            self.0.call(&name.0, cx).map(drop)
        }
    }
    let (calls, unpaid) = (Calls::default(), Inbox::of(&["ann", "bob"]));
    let runs = PayNames(calls.clone(), unpaid.clone()).durable(in_memory(), "f");
    calls.fail_once("bob");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    unpaid.set(&["zed", "bob"]);
    let error = fails(runs.resume("r").await, ErrorKind::Incompatible);
    assert_says(&error, r#"`prep` gives "zed" in place of "ann""#);
    unpaid.set(&["bob", "ann"]);
    finished(runs.resume("r").await);
    assert_eq!(calls.names(), ["ann", "bob", "bob"]);
}

#[tokio::test]
async fn work_that_sees_no_key_then_goes_on_with_the_new_items() {
    struct Read(Calls, Inbox);
    #[node(batch)]
    impl Read {
        fn prep(&self, _: &Trail) -> Vec<Name> {
            self.1.items().into_iter().map(Name).collect()
        }
        fn exec(&self, name: &Name) -> Result<String, String> {
            self.0.call(&name.0, &NodeContext::default())
        }
        fn post(trail: &mut Trail, read: Trail) {
            *trail = read;
        }
    }
    let (calls, names) = (Calls::default(), Inbox::of(&["a", "b", "c"]));
    let runs = Read(calls.clone(), names.clone()).durable(in_memory(), "f");
    calls.fail_once("c");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    names.set(&["z", "b", "c"]);
    assert_eq!(finished(runs.resume("r").await), ["z", "b", "c"]);
    assert_eq!(calls.names(), ["a", "b", "c", "z", "c"]);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Payroll {
    people: Trail,
    currency: String,
    note: String,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    to: String,
    currency: String,
    time: u64,
}

/// With a clock that ticks, no two calls of `prep` give the same items.
struct PayAll(Calls, AtomicU64, u64);

#[node(batch)]
impl PayAll {
    fn prep(&self, payroll: &Payroll) -> Vec<Payment> {
        let payment = |to: &String| Payment {
            to: to.clone(),
            currency: payroll.currency.clone(),
            time: self.1.fetch_add(self.2, Relaxed),
        };
        payroll.people.iter().map(payment).collect()
    }

    fn exec(&self, payment: &Payment, cx: &NodeContext) -> Result<(), String> {
        self.0.call(&payment.to, cx).map(drop)
    }
}

/// A run that has paid `a`, and has failed at `b`.
async fn half_paid(calls: &Calls, tick: u64) -> pocketflow::Durable<Payroll> {
    let runs = PayAll(calls.clone(), AtomicU64::new(0), tick).durable(in_memory(), "f");
    let payroll = Payroll {
        people: trail(&["a", "b", "c"]),
        currency: "EUR".into(),
        note: String::new(),
    };
    calls.fail_once("b");
    fails(runs.start("r", payroll).await, ErrorKind::Failed);
    runs
}

#[tokio::test]
async fn an_edit_of_begun_work_that_sees_its_key_is_refused_and_any_other_holds() {
    for tick in [0, 1] {
        let calls = Calls::default();
        let runs = half_paid(&calls, tick).await;
        let edited = runs.update("r", |payroll| payroll.currency = "USD".into());
        assert_says(
            &fails(edited.await, ErrorKind::Incompatible),
            "`PayAll[0]` has begun",
        );
        let edited = runs.update("r", |payroll| payroll.people[1] = "x".into());
        fails(edited.await, ErrorKind::Incompatible);
        runs.update("r", |payroll| payroll.note = "late".into())
            .await
            .unwrap();
        let state = finished(runs.resume("r").await);
        assert_eq!((&*state.currency, &*state.note), ("EUR", "late"));
        assert_eq!(calls.names(), ["a", "b", "b", "c"]);
        assert_eq!(calls.keys("b")[0], calls.keys("b")[1]);
    }
}

#[tokio::test]
async fn an_edit_may_change_add_and_reorder_the_items_that_have_not_begun() {
    let calls = Calls::default();
    let runs = half_paid(&calls, 0).await;
    let edited = runs.update("r", |payroll| payroll.people = trail(&["y", "z", "b", "a"]));
    edited.await.unwrap();
    // `b` is no longer the next item, but its first try may still have had its effect.
    let edited = runs.update("r", |payroll| payroll.people[2] = "x".into());
    fails(edited.await, ErrorKind::Incompatible);
    finished(runs.resume("r").await);
    assert_eq!(calls.names(), ["a", "b", "y", "z", "b"]);
    assert_eq!(calls.keys("b")[0], calls.keys("b")[1]);
}

#[tokio::test]
async fn an_edit_redoes_the_work_of_a_branch_that_sees_no_key_if_its_input_changes() {
    struct Count(Calls);
    #[node]
    impl Count {
        fn prep(trail: &Trail) -> usize {
            trail.len()
        }
        fn exec(&self, words: &usize) -> Result<String, String> {
            self.0.call(&words.to_string(), &NodeContext::default())
        }
        fn post(trail: &mut Trail, count: String) {
            trail.push(count);
        }
    }
    let calls = Calls::default();
    let (count, b) = (Count(calls.clone()), calls.work("b"));
    let runs = flow! { [count, b] }.durable(in_memory(), "f");
    (0..2).for_each(|_| calls.fail_once("b"));
    fails(runs.start("r", trail(&["x"])).await, ErrorKind::Failed);
    runs.update("r", |trail| trail[0] = "y".into())
        .await
        .unwrap();
    fails(runs.resume("r").await, ErrorKind::Failed);
    runs.update("r", Vec::clear).await.unwrap();
    assert_eq!(finished(runs.resume("r").await), ["0", "b"]);
    assert_eq!(calls.names(), ["1", "b", "b", "0", "b"]);
}

#[derive(Default)]
struct Opaque;

async fn refusal(flow: impl Node<Trail> + 'static) -> String {
    let runs = flow.durable(in_memory(), "f");
    let error = fails(runs.start("r", vec![]).await, ErrorKind::Incompatible);
    assert_eq!(runs.list().await.unwrap(), []);
    error.to_string()
}

#[tokio::test]
async fn work_without_serde_is_refused_before_the_first_step_unless_it_is_repeatable() {
    macro_rules! nodes {
        ($module:ident $(, $option:ident)?) => {
            mod $module {
                use super::*;
                pub struct Items;
                #[node(batch $(, $option)?)]
                impl Items {
                    fn prep(_: &Trail) -> [Opaque; 1] { [Opaque] }
                    fn exec(_: &Opaque) {}
                }
                pub struct Outputs;
                #[node(batch $(, $option)?)]
                impl Outputs {
                    fn prep(_: &Trail) -> [&'static str; 1] { ["a"] }
                    fn exec(_: &str) -> &'static str { "b" }
                }
                pub struct Generic<T>(pub T);
                #[node(batch $(, $option)?)]
                impl<T: Default + Send + Sync> Generic<T> {
                    fn prep(_: &Trail) -> [u8; 1] { [1] }
                    fn exec(_: &u8) -> T { T::default() }
                }
                pub struct Inner;
                #[node($($option)?)]
                impl Inner {
                    fn prep(_: &Trail) -> Opaque { Opaque }
                    fn flow() -> impl Node<Opaque> {
                        let nothing = |_: &mut Opaque| {};
                        flow! { nothing }
                    }
                }
                pub struct Branch;
                #[node($($option)?)]
                impl Branch {
                    fn exec() -> Opaque { Opaque }
                    fn post(_: &mut Trail, _: Opaque) {}
                }
            }
        };
    }
    nodes!(saved);
    nodes!(cheap, repeatable);
    let calls = Calls::default();
    {
        use saved::*;
        let (first, other, generic) = (calls.work("a"), calls.work("b"), Generic(1));
        for (message, node) in [
            (refusal(flow! { first >> Items }).await, "`Items`"),
            (refusal(Outputs).await, "`Outputs`"),
            (refusal(Around(generic)).await, "`Generic`"),
            (refusal(Inner).await, "`Inner`"),
            (refusal(flow! { [other, Branch] }).await, "`Branch`"),
        ] {
            let names_both_ways = message.contains("serde") && message.contains("repeatable");
            assert!(message.starts_with(node) && names_both_ways, "{message}");
        }
        finished(
            flow! { Branch }
                .durable(in_memory(), "f")
                .start("r", vec![])
                .await,
        );
    }
    assert_eq!(calls.names(), [""; 0]);
    use cheap::*;
    let generic = Generic(1);
    let runs = flow! { [Items, Outputs, generic, Inner, Branch] }.durable(in_memory(), "f");
    finished(runs.start("r", vec![]).await);
}

#[tokio::test]
async fn a_budget_pays_for_each_item_once() {
    struct Costly(Calls);
    #[node(batch)]
    impl Costly {
        fn prep(count: &u32) -> std::ops::Range<u32> {
            0..*count
        }
        fn exec(_: &u32, cx: &NodeContext) {
            cx.spend("tokens", 100);
        }
        fn post(&self, _: &mut u32, cx: &NodeContext) -> Result<(), String> {
            self.0.call("post", cx).map(drop)
        }
    }
    let calls = Calls::default();
    let runs = Costly(calls.clone()).durable(in_memory(), "f");
    fails(
        runs.start("a", 10).budget("tokens", 900).await,
        ErrorKind::OverBudget,
    );
    fails(runs.resume("a").await, ErrorKind::OverBudget);
    finished(runs.resume("a").budget("tokens", 1500).await);
    assert_eq!(runs.info("a").await.unwrap().spent["tokens"], 1000);

    // Nothing is left to pay for, so the budget that is used up does not stop it.
    calls.fail_once("post");
    fails(
        runs.start("b", 2).budget("tokens", 200).await,
        ErrorKind::Failed,
    );
    finished(runs.resume("b").await);
}

#[tokio::test]
async fn begun_work_keeps_its_key_whichever_renames_a_later_build_has() {
    let charge = |calls: &Calls, store| {
        let (first, charge) = (calls.work("first"), calls.work("pay"));
        let inner = Around(flow! { charge });
        let charge = calls.work("top");
        flow! { first >> charge >> inner }.durable(store, "f")
    };
    for failing in ["top", "pay"] {
        for renames_first in [true, false] {
            let (calls, store) = (Calls::default(), in_memory());
            let plain = charge(&calls, store);
            let renamed = plain
                .renamed("pay", "charge")
                .renamed("inner/pay", "inner/charge");
            let (old, new) = if renames_first {
                (renamed, plain)
            } else {
                (plain, renamed)
            };
            calls.fail_once(failing);
            fails(old.start("r", vec![]).await, ErrorKind::Failed);
            assert!(!new.info("r").await.unwrap().node.contains('='));
            finished(new.resume("r").await);
            assert_eq!(calls.keys(failing)[0], calls.keys(failing)[1]);
        }
    }
}

#[tokio::test]
async fn a_rename_that_was_forgotten_gives_no_second_key() {
    let (calls, store) = (Calls::default(), in_memory());
    let (pay, charge) = (calls.work("pay"), calls.work("pay"));
    let old = Around(flow! { pay }).durable(store.clone(), "f");
    calls.fail_once("pay");
    fails(old.start("r", vec![]).await, ErrorKind::Failed);
    let new = Around(flow! { charge }).durable(store.clone(), "f");
    fails(new.resume("r").await, ErrorKind::Incompatible);

    // A node with no flow around it has no name in its key.
    calls.fail_once("lone");
    let old = calls.work("lone").durable(store.clone(), "g");
    fails(old.start("r", vec![]).await, ErrorKind::Failed);
    finished(
        calls
            .saved_work("lone")
            .durable(store, "g")
            .resume("r")
            .await,
    );
    assert_eq!(calls.keys("lone")[0], calls.keys("lone")[1]);
}

#[tokio::test]
async fn a_batch_of_a_hundred_thousand_items_goes_on_where_it_stopped() {
    struct Sum(AtomicU64);
    #[node(batch, concurrency = 2000)]
    impl Sum {
        fn prep(_: &u64) -> std::ops::Range<u64> {
            0..100_000
        }
        async fn exec(&self, n: &u64) -> Result<u64, &'static str> {
            match self.0.fetch_add(1, Relaxed) {
                99_999 => Err("down"),
                _ => Ok(*n),
            }
        }
        fn post(&self, calls: &mut u64, numbers: Vec<u64>) {
            assert!(numbers.into_iter().eq(0..100_000));
            *calls = self.0.load(Relaxed);
        }
    }
    let runs = Sum(AtomicU64::new(0)).durable(pocketflow::Store::open(":memory:").unwrap(), "f");
    fails(runs.start("r", 0).await, ErrorKind::Failed);
    assert_eq!(finished(runs.resume("r").await), 100_001);
}
