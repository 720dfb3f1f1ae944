//! `Limit`. A store that is opened twice stands for two processes.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use futures_util::future::join_all;
use pocketflow::prelude::*;
use pocketflow::{Limit, Outcome, Store};
use pocketflow_tests::{Disk, in_memory, open_store};

const PATIENCE: Duration = Duration::from_secs(120);
const MINUTE: Duration = Duration::from_secs(60);

pub async fn in_time<T>(work: impl IntoFuture<Output = T>) -> T {
    let ended = tokio::time::timeout(PATIENCE, work).await;
    ended.expect("it took too long")
}

pub async fn until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never happened");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn stays_waiting(acquire: impl Future<Output: Debug>) {
    let waited = tokio::time::timeout(Duration::from_millis(300), acquire).await;
    waited.expect_err("it has got a permit");
}

async fn take(limit: &Limit) -> impl Debug + use<> {
    let cx = NodeContext::default();
    in_time(limit.acquire(&cx)).await.unwrap()
}

async fn is_used_up(limit: &Limit) {
    stays_waiting(limit.acquire(&NodeContext::default())).await;
}

/// A permit of another limit comes with or after the store's news of all the rest.
async fn until_saved(store: &Store) {
    drop(take(&store.limit("other").at_once(1)).await);
}

/// The context of a call in a run of this group.
async fn context_of(group: &str) -> NodeContext {
    struct Keep(Arc<Mutex<NodeContext>>);

    #[node]
    impl Keep {
        async fn exec(&self, cx: &NodeContext) {
            *self.0.lock().unwrap() = cx.clone();
        }
    }

    let kept = Arc::<Mutex<NodeContext>>::default();
    let runs = Keep(Arc::clone(&kept)).durable(Store::open(":memory:").unwrap(), "keep");
    let _ = runs.start("r", ()).group(group).await.unwrap();
    kept.lock().unwrap().clone()
}

/// A clock that moves only when it is told to.
#[derive(Clone, Default)]
struct Seconds(Arc<AtomicU64>);

impl Seconds {
    fn open(&self, disk: &Disk) -> Store {
        let seconds = Arc::clone(&self.0);
        let since = move || Duration::from_secs(1_000_000 + seconds.load(SeqCst));
        open_store(
            disk.location(),
            Some(move || SystemTime::UNIX_EPOCH + since()),
        )
    }

    fn set(&self, seconds: u64) {
        self.0.store(seconds, SeqCst);
    }
}

fn rows(disk: &Disk) -> i64 {
    #[cfg(feature = "postgres")]
    if pocketflow_tests::uses_postgres() {
        let session = pocketflow_tests::postgres::Session::open(disk.location());
        let count = session.query("SELECT count(*) FROM pocketflow.limits");
        return count.unwrap()[0].parse().unwrap();
    }
    let file = rusqlite::Connection::open(disk.path()).unwrap();
    file.busy_timeout(PATIENCE).unwrap();
    let count = file.query_row("SELECT count(*) FROM limits", [], |row| row.get(0));
    count.unwrap()
}

struct Flaky {
    limit: Limit,
    calls: AtomicU32,
}

#[node(attempts = 3, permit = self.limit.acquire(cx))]
impl Flaky {
    async fn exec(&self, cx: &NodeContext) -> Result<(), &'static str> {
        self.calls.fetch_add(1, SeqCst);
        (cx.attempt() == 3).then_some(()).ok_or("not yet")
    }
}

fn flaky(limit: &Limit) -> Flaky {
    Flaky {
        limit: limit.clone(),
        calls: AtomicU32::new(0),
    }
}

#[tokio::test]
async fn a_limit_counts_each_try_of_plain_and_durable_runs() {
    let store = in_memory();
    let limit = store.limit("model").at_once(1).rate(7, MINUTE * 60);
    in_time(flaky(&limit).run(&mut ())).await.unwrap();
    let runs = flaky(&limit).durable(store, "f");
    let _ = in_time(runs.start("r", ())).await.unwrap();
    drop(take(&limit).await);
    is_used_up(&limit).await;
}

#[tokio::test]
async fn a_permit_that_one_process_drops_goes_to_another() {
    let disk = Disk::new();
    let [one, other] = [(); 2].map(|()| disk.open().limit("model").at_once(2));
    let (first, _second) = (take(&one).await, take(&other).await);
    let mut third = pin!(take(&other));
    stays_waiting(&mut third).await;
    drop(first);
    let _third = third.await;
    is_used_up(&one).await;
}

#[tokio::test]
async fn a_rate_holds_in_any_window_and_not_only_in_fixed_ones() {
    let (disk, clock) = (Disk::new(), Seconds::default());
    let store = clock.open(&disk);
    let limit = store.limit("model").rate(3, MINUTE).rate(7, MINUTE * 60);
    for (seconds, tries) in [
        (0, 1),
        (50, 2),
        (59, 0),
        (60, 1),
        (109, 0),
        (110, 2),
        (1000, 1),
    ] {
        clock.set(seconds);
        for _ in 0..tries {
            drop(take(&limit).await);
        }
        if seconds > 0 {
            is_used_up(&limit).await;
        }
        until_saved(&store).await;
    }
}

#[tokio::test]
async fn waiting_groups_get_a_limit_in_turn() {
    let (limit, order) = (
        in_memory().limit("model").at_once(1),
        Mutex::new(String::new()),
    );
    let held = take(&limit).await;
    let contexts = join_all(["a", "a", "a", "a", "b", "b", "c"].map(context_of)).await;
    let mut all = pin!(join_all(contexts.iter().map(async |cx| {
        let _permit = limit.acquire(cx).await.unwrap();
        *order.lock().unwrap() += cx.group().unwrap();
    })));
    assert!((&mut all).now_or_never().is_none());
    drop(held);
    in_time(all).await;
    assert_eq!(*order.lock().unwrap(), "abcabaa");
}

#[tokio::test]
async fn more_groups_than_a_row_lists_each_get_one_permit_before_any_gets_two() {
    let (limit, order) = (
        in_memory().limit("model").at_once(1),
        Mutex::new(Vec::new()),
    );
    let (held, mut contexts) = (take(&limit).await, Vec::new());
    for group in 0..70 {
        let cx = context_of(&group.to_string()).await;
        contexts.extend([cx.clone(), cx]);
    }
    let mut all = pin!(tokio::task::unconstrained(join_all(contexts.iter().map(
        async |cx| {
            let _permit = limit.acquire(cx).await.unwrap();
            order.lock().unwrap().push(cx.group().unwrap());
        }
    ))));
    stays_waiting(&mut all).await;
    drop(held);
    in_time(all).await;
    let mut first_round = order.lock().unwrap()[..70].to_vec();
    first_round.sort_unstable();
    first_round.dedup();
    assert_eq!(first_round.len(), 70);
}

#[tokio::test]
async fn per_group_gives_each_group_its_own_whatever_its_name() {
    let disk = Disk::new();
    let stores = [disk.open(), disk.open()];
    let [one, other] = (stores.each_ref()).map(|store| store.limit("a\0'b").at_once(1).per_group());
    let mut contexts = join_all(["a", "null", "'; --", "\0\"é"].map(context_of)).await;
    contexts.push(NodeContext::default());
    let held = in_time(join_all(contexts.iter().map(|cx| one.acquire(cx)))).await;
    assert!(held.iter().all(Result::is_ok));
    join_all(contexts.iter().map(|cx| stays_waiting(other.acquire(cx)))).await;
    drop(take(&stores[1].limit("a\0'b").at_once(1)).await);
}

#[tokio::test]
async fn processes_that_race_for_many_limits_keep_each_of_them() {
    let disk = Disk::new();
    let (stores, working) = (
        [(); 4].map(|()| disk.open()),
        [(); 8].map(|()| AtomicU32::new(0)),
    );
    let work = async |(store, name): (&Store, usize)| {
        let limit = store.limit(name.to_string()).at_once(1);
        for _ in 0..5 {
            let _permit = take(&limit).await;
            assert_eq!(working[name].fetch_add(1, SeqCst), 0);
            tokio::time::sleep(Duration::from_millis(2)).await;
            working[name].fetch_sub(1, SeqCst);
        }
    };
    let pairs = stores
        .iter()
        .flat_map(|store| (0..8).map(move |name| (store, name)));
    join_all(pairs.map(work)).await;
    until(|| rows(&disk) == 0).await;
}

#[tokio::test]
async fn an_acquire_that_is_dropped_leaks_nothing() {
    let disk = Disk::new();
    let [one, other] = [(); 2].map(|()| disk.open().limit("model").at_once(1).rate(1, MINUTE * 60));
    let cx = NodeContext::default();
    for milliseconds in 0..30 {
        // It is dropped before, while or after the store grants it.
        let mut acquire = pin!(one.acquire(&cx));
        if (&mut acquire).now_or_never().is_some() {
            // It has won at once, and so has really used the hour's only try.
            return is_used_up(&other).await;
        }
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    }
    drop(take(&other).await);
}

#[tokio::test]
async fn the_strictest_numbers_hold_while_they_are_in_use() {
    let disk = Disk::new();
    let (old, new) = (disk.open().limit("model"), disk.open().limit("model"));
    let (old, new) = (old.at_once(2), new.at_once(4));
    let (of_old, _of_new) = (take(&old).await, take(&new).await);
    is_used_up(&new).await;
    drop(of_old);
    let _more = join_all([&new; 3].map(take)).await;
    is_used_up(&new).await;
}

#[tokio::test]
async fn a_limit_of_zero_lets_nothing_through() {
    let store = in_memory();
    is_used_up(&store.limit("one").at_once(0)).await;
    is_used_up(&store.limit("other").rate(0, MINUTE)).await;
    drop(take(&store.limit("one").at_once(1)).await);
}

#[tokio::test]
async fn a_limit_that_limits_nothing_fails_the_try() {
    let limit = in_memory().limit("model");
    for (limit, words) in [
        (limit.clone(), r#"the limit "model" limits nothing"#),
        (limit.rate(5, Duration::ZERO), "window is zero"),
    ] {
        let node = flaky(&limit);
        let error = node.run(&mut ()).await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(node.calls.load(SeqCst), 0);
    }
}

#[tokio::test]
async fn the_rows_of_idle_groups_go() {
    let (disk, clock) = (Disk::new(), Seconds::default());
    let store = clock.open(&disk);
    let limit = store.limit("model").rate(1, MINUTE).per_group();
    for group in 0..10 {
        let cx = context_of(&group.to_string()).await;
        drop(in_time(limit.acquire(&cx)).await.unwrap());
    }
    assert_eq!(rows(&disk), 10);
    until_saved(&store).await;
    clock.set(61);
    until_saved(&store).await;
    until(|| rows(&disk) == 0).await;
}

#[tokio::test]
async fn runs_that_only_wait_for_a_limit_hold_no_slot() {
    #[derive(Action)]
    enum Route {
        Call,
        Skip,
    }

    struct Call(Limit, Arc<AtomicU32>);

    #[node(permit = { self.1.fetch_add(1, SeqCst); self.0.acquire(cx) })]
    impl Call {
        async fn exec() {}
    }

    fn route(calls: &mut bool) -> Route {
        if *calls { Route::Call } else { Route::Skip }
    }

    let (store, waiting) = (in_memory(), Arc::<AtomicU32>::default());
    let limit = store.limit("model").at_once(1);
    let (held, call) = (take(&limit).await, Call(limit, Arc::clone(&waiting)));
    let runs = flow! { route - "call" >> call; route - "skip" >> return }.durable(store, "f");
    for id in ["a", "b", "c"] {
        runs.start(id, true).enqueue().await.unwrap();
    }
    let worker = tokio::spawn(runs.worker().slots(1).run());
    until(|| waiting.load(SeqCst) == 3).await;
    runs.start("free", false).enqueue().await.unwrap();
    let is_finished = async |id| {
        let outcome = in_time(runs.wait(id)).await.unwrap();
        matches!(outcome, Outcome::Finished { .. })
    };
    assert!(is_finished("free").await);
    drop(held);
    assert_eq!(join_all(["a", "b", "c"].map(is_finished)).await, [true; 3]);
    worker.abort();
}

#[test]
fn a_limit_outlasts_runtimes_and_needs_no_running_clock() {
    let limit = in_memory().limit("model").at_once(1);
    let runtime = || {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap()
    };
    let cx = NodeContext::default();
    let held = runtime().block_on(limit.acquire(&cx)).unwrap();
    let mut next = pin!(limit.acquire(&cx));
    assert!((&mut next).now_or_never().is_none());
    drop(held);
    runtime().block_on(next).unwrap();
}
