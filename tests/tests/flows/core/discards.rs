use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Ending, Event};
use pocketflow_tests::{Recorder, transcript};
use tokio::time::sleep;

/// Emits the number of its try, and takes this many seconds for the first one.
struct Slow(u64);

#[node(attempts = 2, timeout = "10s")]
impl Slow {
    async fn exec(&self, cx: &NodeContext) {
        cx.emit(cx.attempt().to_string());
        if cx.attempt() == 1 {
            sleep(Duration::from_secs(self.0)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_try_that_times_out_is_discarded_and_its_sibling_is_not() {
    let (slow, quick, recorder) = (Slow(60), Slow(1), Recorder::default());
    let start = |_: &mut ()| {};
    let flow = flow! { start >> [slow, quick] };
    flow.run(&mut ())
        .observe(recorder.observer())
        .await
        .unwrap();
    assert_eq!(transcript(&recorder.events()), "12");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_function_is_discarded() {
    async fn speak(_: &mut (), cx: &NodeContext) {
        cx.emit("lost");
        std::future::pending().await
    }

    let (flow, recorder) = (flow! { speak }, Recorder::default());
    let mut state = ();
    let run = flow.run(&mut state).observe(recorder.observer());
    run.cancel_on(sleep(Duration::from_secs(1)))
        .await
        .unwrap_err();
    let expected = [
        "started speak",
        "output speak",
        "discarded speak",
        "failed speak",
        "ended",
    ];
    assert_eq!(recorder.outline(), expected);
    assert_eq!(recorder.events()[4].ending(), Some(Ending::Cancelled));
}

#[tokio::test(start_paused = true)]
async fn an_err_edge_discards_a_branch_whose_work_was_done() {
    struct Break;

    #[node]
    impl Break {
        async fn exec() -> Result<(), &'static str> {
            sleep(Duration::from_secs(5)).await;
            Err("down")
        }
    }

    let (done, recorder) = (Slow(1), Recorder::default());
    let (start, mend) = (
        |_: &mut ()| {},
        |_: &mut (), cx: &NodeContext| cx.emit("mended"),
    );
    let both = flow! { start >> [done, Break] };
    let flow = flow! { both - Err >> mend };
    flow.run(&mut ())
        .observe(recorder.observer())
        .await
        .unwrap();
    assert_eq!(transcript(&recorder.events()), "mended");
}

#[tokio::test(start_paused = true)]
async fn events_have_their_time_and_steps_their_length() {
    let (first, left, right) = (Slow(1), Slow(2), Slow(3));
    let (flow, recorder) = (flow! { first >> [left, right] }, Recorder::default());
    let before = SystemTime::now();
    flow.run(&mut ())
        .observe(recorder.observer())
        .await
        .unwrap();
    let events = recorder.events();
    let lengths = events.iter().filter_map(Event::took);
    // A branch's step ends with its `post`, which waits for the other branches.
    assert_eq!(
        Vec::from_iter(lengths.map(|took| took.as_secs())),
        [1, 3, 3]
    );
    let (earliest, latest) = (
        before - Duration::from_secs(3600),
        before + Duration::from_secs(3600),
    );
    assert!(
        events
            .iter()
            .all(|event| (earliest..latest).contains(&event.time()))
    );
    assert!(events.iter().all(|event| event.flow().is_none()));
    assert_eq!(
        Vec::from_iter(events.iter().filter_map(Event::ending)),
        [Ending::Finished]
    );
}
