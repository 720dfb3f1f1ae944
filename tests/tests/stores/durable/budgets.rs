use futures_util::StreamExt;
use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Retry, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::{Clock, HOUR, Nap, Working, waits};

/// Ten paid calls, three at a time.
struct Paid(Calls);

#[node(batch, checkpoint, concurrency = 3)]
impl Paid {
    fn prep(_: &Trail) -> Trail {
        (0..10).map(|item| item.to_string()).collect()
    }
    async fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
        let result = self.0.call(item, cx);
        tokio::task::yield_now().await;
        cx.spend("tokens", 10);
        result
    }
    fn post(trail: &mut Trail, _: Trail, cx: &NodeContext) {
        trail.push(cx.spent("tokens").to_string());
    }
}

async fn tokens(runs: &Durable<Trail>, id: &str) -> u64 {
    let spent = runs.info(id).await.unwrap().spent;
    spent.get("tokens").copied().unwrap_or(0)
}

#[tokio::test]
async fn a_run_keeps_its_totals_and_budget_and_pays_for_nothing_twice() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || Paid(calls.clone()).durable(disk.open(), "f");
    let error = open()
        .start("r", Trail::new())
        .budget("tokens", 40)
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OverBudget);
    let paid = calls.names().len();
    assert!((4..=6).contains(&paid), "{paid}");
    assert_eq!(tokens(&open(), "r").await, 10 * paid as u64);
    assert_eq!(
        open().wait("r").await.unwrap_err().kind(),
        ErrorKind::OverBudget
    );

    let error = open().resume("r").budget("cents", 1).await.unwrap_err();
    assert_eq!(
        (error.kind(), calls.names().len()),
        (ErrorKind::OverBudget, paid)
    );
    assert_eq!(
        finished(open().resume("r").budget("tokens", 1000).await),
        ["100"]
    );
    assert_eq!(calls.names().len(), 10);
}

#[tokio::test]
async fn a_failed_try_counts_after_a_resume() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || Paid(calls.clone()).durable(disk.open(), "f");
    calls.fail_once("9");
    open().start("r", Trail::new()).await.unwrap_err();
    assert_eq!(finished(open().resume("r").await), ["110"]);
}

#[tokio::test]
async fn what_a_step_has_spent_outlives_a_crash_in_that_step() {
    async fn hang(_: &mut Trail, cx: &NodeContext) {
        cx.spend("tokens", 7);
        cx.spend("cents", 1);
        cx.emit("spent");
        std::future::pending().await
    }
    let runs = flow! { hang }.durable(in_memory(), "f");
    runs.start("r", Trail::new()).stream().take(4).count().await;
    // This write queues behind those of the dropped run.
    runs.cancel("r").await.unwrap();
    let spent = runs.info("r").await.unwrap().spent;
    assert_eq!(spent, [("cents".into(), 1), ("tokens".into(), 7)].into());
}

#[tokio::test]
async fn a_flood_of_small_amounts_is_all_saved() {
    fn flood(_: &mut Trail, cx: &NodeContext) {
        (0..20_000).for_each(|_| cx.spend("tokens", 1));
    }
    fn fail(trail: &mut Trail, cx: &NodeContext) -> Result<(), &'static str> {
        flood(trail, cx);
        Err("down")
    }
    let runs = flow! { flood >> fail }.durable(in_memory(), "f");
    runs.start("r", Trail::new()).await.unwrap_err();
    assert_eq!(tokens(&runs, "r").await, 40_000);
}

#[tokio::test]
async fn a_workers_budget_is_the_default() {
    let runs = Paid(Calls::default()).durable(in_memory(), "f");
    runs.start("own", Trail::new())
        .budget("tokens", 1000)
        .enqueue()
        .await
        .unwrap();
    runs.start("default", Trail::new()).enqueue().await.unwrap();
    let worker = Working::start(runs.worker().budget("tokens", 10));
    assert_eq!(finished(runs.wait("own").await), ["100"]);
    assert_eq!(
        runs.wait("default").await.unwrap_err().kind(),
        ErrorKind::OverBudget
    );
    runs.resume("default")
        .budget("tokens", 1000)
        .enqueue()
        .await
        .unwrap();
    assert_eq!(finished(runs.wait("default").await), ["100"]);
    worker.shut_down().await;
}

#[tokio::test]
async fn a_paused_run_takes_a_budget_and_a_fork_has_it_with_nothing_spent() {
    let paid = Paid(Calls::default());
    let runs = flow! { Note >> paid }.durable(in_memory(), "f");
    let asked = questions(runs.start("r", Trail::new()).await).remove(0);
    questions(runs.resume("r").budget("tokens", 10).await);
    let error = runs.answer("r", &asked.id, "go").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OverBudget);
    runs.fork("r", 1, "copy").await.unwrap();
    assert_eq!(tokens(&runs, "copy").await, 0);
    assert_eq!(
        runs.resume("copy").await.unwrap_err().kind(),
        ErrorKind::OverBudget
    );
    assert!(tokens(&runs, "copy").await >= 10);
}

#[tokio::test]
async fn a_stopped_run_keeps_its_kind_and_saves_no_failure_of_an_item() {
    struct Keyed(Calls);
    #[node(batch, checkpoint, keep_going, retry = |_: &String| Retry::Stop)]
    impl Keyed {
        fn prep(_: &Trail) -> Trail {
            trail(&["a", "b", "c"])
        }
        fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
            self.0.call(item, cx)
        }
        fn post(trail: &mut Trail, words: Vec<Result<String, pocketflow::Error>>) {
            trail.extend(words.into_iter().flatten());
        }
    }
    let calls = Calls::default();
    let runs = Keyed(calls.clone()).durable(in_memory(), "f");
    calls.fail_once("b");
    runs.start("r", Trail::new()).await.unwrap_err();
    assert_eq!(runs.wait("r").await.unwrap_err().kind(), ErrorKind::Stopped);
    assert_eq!(finished(runs.resume("r").await), ["a", "b", "c"]);
    assert_eq!(calls.names(), ["a", "b", "b", "c"]);
}

#[tokio::test]
async fn a_worker_that_shuts_down_lets_go_of_a_run_that_waits_for_a_permit() {
    struct Queued(std::sync::Arc<tokio::sync::Notify>);
    #[node(permit = async { self.0.notify_one(); std::future::pending::<()>().await })]
    impl Queued {
        fn exec() {}
        fn post(_: &mut Trail) {}
    }
    let waiting = std::sync::Arc::new(tokio::sync::Notify::new());
    let runs = Queued(waiting.clone()).durable(in_memory(), "f");
    runs.start("r", Trail::new()).enqueue().await.unwrap();
    runs.worker().run_until(waiting.notified()).await.unwrap();
    assert_eq!(runs.status("r").await.unwrap(), Status::Ready);
}

#[tokio::test]
async fn a_durable_run_streams_its_events_and_then_gives_its_outcome() {
    let runs = flow! { Note }.durable(in_memory(), "f");
    let mut stream = runs.start("r", Trail::new()).stream();
    let lines: Vec<_> = (&mut stream).map(|event| event.to_string()).collect().await;
    assert_eq!(lines, ["Note: started", "Note: asked \"\"", "ended"]);
    assert_eq!(questions(stream.await).len(), 1);
}

/// Keeps its contexts, as the thread of a `blocking` try that has timed out does.
#[derive(Clone, Default)]
struct Straggler(std::sync::Arc<std::sync::Mutex<Vec<NodeContext>>>);

#[node]
impl Straggler {
    fn exec(&self, cx: &NodeContext) {
        cx.spend("tokens", 1);
        self.0.lock().unwrap().push(cx.clone());
    }
    fn post(_: &mut Trail) {}
}

impl Straggler {
    fn spend_late(&self, amount: u64) {
        let cx = self.0.lock().unwrap().pop().unwrap();
        (0..amount).for_each(|_| cx.spend("tokens", 1));
    }
}

#[tokio::test]
async fn what_is_spent_while_the_run_sleeps_counts_against_its_budget() {
    let (disk, clock, straggler) = (Disk::new(), Clock::new(), Straggler::default());
    let call = straggler.clone();
    let runs: Durable<Trail> = flow! { call >> Nap - _ >> call }.durable(clock.open(&disk), "f");
    waits(runs.start("r", Trail::new()).budget("tokens", 100).await);
    straggler.spend_late(80);
    clock.advance(4 * HOUR);
    waits(runs.resume("r").await);
    straggler.spend_late(80);
    clock.advance(4 * HOUR);
    fails(runs.resume("r").await, ErrorKind::OverBudget);
    assert_eq!(tokens(&runs, "r").await, 162);
}

#[tokio::test]
async fn a_later_driver_does_not_overwrite_late_spending() {
    let (straggler, hold) = (Straggler::default(), Hold::new(&Calls::default()));
    let (before, held, after) = (straggler.clone(), hold.clone(), straggler.clone());
    let runs = flow! { before >> held >> after }.durable(in_memory(), "f");
    let stopped = runs.start("r", Trail::new()).max_steps(1);
    fails(stopped.await, ErrorKind::OutOfSteps);
    let driver = tokio::spawn(runs.resume("r"));
    hold.entered().await;
    straggler.spend_late(80);
    hold.release();
    finished(driver.await.unwrap());
    assert_eq!(tokens(&runs, "r").await, 82);

    // Nor is a new run with the same id charged for it.
    runs.delete("r").await.unwrap();
    runs.start("r", Trail::new()).enqueue().await.unwrap();
    straggler.spend_late(5);
    runs.cancel("r").await.unwrap();
    assert_eq!(tokens(&runs, "r").await, 0);
}
