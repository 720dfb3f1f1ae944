//! These use real threads, which channels and barriers put in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Barrier};
use std::thread;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use pocketflow_tests::Recorder;
use tokio::sync::{Notify, mpsc};

use crate::parallel::fixtures::{Gauge, Numbers, secs};

#[test]
fn as_many_items_as_the_bound_run_at_once_on_threads() {
    #[derive(Clone)]
    struct Meet(Arc<Barrier>, Gauge);
    #[node(batch, blocking, concurrency = 3)]
    impl Meet {
        fn prep(numbers: &Numbers) -> Numbers {
            numbers.clone()
        }
        fn exec(&self, number: &u64) -> u64 {
            let _running = self.1.enter();
            self.0.wait();
            number * 2
        }
        fn post(numbers: &mut Numbers, doubled: Numbers) {
            *numbers = doubled
        }
    }
    let (node, mut numbers) = (
        Meet(Arc::new(Barrier::new(3)), Gauge::default()),
        vec![1, 2, 3, 4, 5, 6],
    );
    node.run(&mut numbers).blocking().unwrap();
    assert_eq!(
        (numbers, node.1.counts().peak),
        (vec![2, 4, 6, 8, 10, 12], 3)
    );
}

#[test]
fn blocking_branches_overlap() {
    #[derive(Clone)]
    struct Meet(Arc<Barrier>);
    #[node(blocking)]
    impl Meet {
        fn exec(&self) -> bool {
            self.0.wait().is_leader()
        }
        fn post(leaders: &mut Vec<bool>, leader: bool) {
            leaders.push(leader)
        }
    }
    let a = Meet(Arc::new(Barrier::new(2)));
    let (b, mut leaders) = (a.clone(), vec![]);
    flow! { [a, b] }.run(&mut leaders).blocking().unwrap();
    assert_ne!(leaders[0], leaders[1]);
}

/// Holds a thread until the test lets it go, then reports whether its try was cancelled.
#[derive(Clone)]
struct Hold {
    started: Arc<Notify>,
    release: Arc<Barrier>,
    report: mpsc::UnboundedSender<bool>,
}

fn hold() -> (Hold, mpsc::UnboundedReceiver<bool>) {
    let (report, reports) = mpsc::unbounded_channel();
    (
        Hold {
            started: Arc::default(),
            release: Arc::new(Barrier::new(2)),
            report,
        },
        reports,
    )
}

#[node(blocking)]
impl Hold {
    fn exec(&self, cx: &NodeContext) {
        let before = cx.is_cancelled();
        self.started.notify_one();
        self.release.wait();
        self.report.send(!before && cx.is_cancelled()).unwrap();
    }
}

#[test]
fn a_cancelled_sync_run_returns_while_its_try_runs_on() {
    let (node, mut reports) = hold();
    let result = node
        .run(&mut ())
        .cancel_on(node.started.notified())
        .blocking();
    node.release.wait();
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(reports.blocking_recv(), Some(true));
}

#[tokio::test(start_paused = true)]
async fn a_try_that_times_out_is_abandoned_and_the_next_runs_beside_it() {
    #[derive(Clone)]
    struct Search(Hold);
    #[node(blocking, attempts = 2, timeout = "1m")]
    impl Search {
        fn prep(_: &String) -> String {
            "found".into()
        }
        fn exec(&self, _: &str, cx: &NodeContext) -> u32 {
            if cx.attempt() == 1 {
                self.0.exec(cx);
            }
            cx.attempt()
        }
        fn post(text: &mut String, input: String, attempt: u32) {
            *text = format!("{input} on try {attempt}")
        }
    }
    let ((hold, mut reports), mut text) = (hold(), String::new());
    let node = Search(hold.clone());
    // A paused clock does not move by itself while a blocking thread is busy.
    let expire = async {
        hold.started.notified().await;
        tokio::time::advance(secs(60)).await;
    };
    let (result, ()) = tokio::join!(node.run(&mut text), expire);
    hold.release.wait();
    result.unwrap();
    assert_eq!(
        (text.as_str(), reports.recv().await),
        ("found on try 2", Some(true))
    );
}

#[test]
fn a_try_that_is_still_queued_when_the_run_stops_never_starts() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(1)
        .build()
        .unwrap();
    #[derive(Clone)]
    struct Queued(Gauge);
    #[node(blocking)]
    impl Queued {
        fn exec(&self) {
            self.0.enter();
        }
    }
    let ((hold, _reports), gauge) = (hold(), Gauge::default());
    let (first, second) = (&hold, Queued(gauge.clone()));
    runtime.block_on(async {
        let flow = flow! { [first, second] };
        let result = flow.run(&mut ()).cancel_on(hold.started.notified()).await;
        hold.release.wait();
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
        // The one thread takes its work in order, so this comes after the queued try.
        tokio::task::spawn_blocking(|| ()).await.unwrap();
    });
    assert_eq!(gauge.counts().started, 0);
}

#[test]
fn a_panic_on_a_thread_unwinds_to_the_caller_with_no_retry_and_no_fallback() {
    struct Buggy;
    #[node(batch, blocking, attempts = 3, keep_going)]
    impl Buggy {
        fn prep(numbers: &Numbers) -> Numbers {
            numbers.clone()
        }
        fn exec(_: &u64) -> u64 {
            panic!("a bug")
        }
        fn fallback(_: &u64, _: Error) -> u64 {
            0
        }
        fn post(_: &mut Numbers, _: Vec<Result<u64, Error>>) {}
    }
    let events = Recorder::default();
    let run = || {
        Buggy
            .run(&mut vec![1])
            .observe(events.observer())
            .blocking()
    };
    let panic = catch_unwind(AssertUnwindSafe(run)).unwrap_err();
    assert_eq!(panic.downcast_ref(), Some(&"a bug"));
    assert_eq!(events.outline(), ["started Buggy", "progress Buggy"]);
}

#[test]
fn only_exec_leaves_the_runs_thread_and_its_output_still_reaches_observers() {
    struct Away;
    #[node(blocking)]
    impl Away {
        fn prep(_: &Vec<thread::ThreadId>) -> thread::ThreadId {
            thread::current().id()
        }
        fn exec(_: &thread::ThreadId, cx: &NodeContext) -> thread::ThreadId {
            cx.emit("working");
            thread::current().id()
        }
        fn post(ids: &mut Vec<thread::ThreadId>, prep: thread::ThreadId, exec: thread::ThreadId) {
            *ids = vec![prep, exec, thread::current().id()];
        }
    }
    let (mut ids, events) = (vec![], Recorder::default());
    Away.run(&mut ids)
        .observe(events.observer())
        .blocking()
        .unwrap();
    assert_eq!(
        Vec::from_iter(ids.iter().map(|&id| id == thread::current().id())),
        [true, false, true]
    );
    assert_eq!(events.outline()[1], "output Away");
}
