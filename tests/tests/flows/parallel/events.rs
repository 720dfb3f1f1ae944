use std::collections::BTreeMap;

use pocketflow::prelude::*;
use pocketflow::{Error, EventKind};
use pocketflow_tests::Recorder;
use serde_json::json;
use tokio::time::sleep;

use crate::parallel::fixtures::{Each, Numbers, Push, double, lucky, naps, secs};

async fn record(node: impl Node<Numbers>, mut numbers: Numbers) -> Recorder {
    let events = Recorder::default();
    // A failure shows in the events.
    let _ = node.run(&mut numbers).observe(events.observer()).await;
    events
}

fn lines(events: &Recorder) -> Vec<String> {
    events.events().iter().map(ToString::to_string).collect()
}

#[tokio::test(start_paused = true)]
async fn a_batch_tells_its_progress_from_zero() {
    let events = record(naps(2), vec![2, 1]).await;
    assert_eq!(
        lines(&events),
        [
            "Naps: started",
            "Naps: 0 of 2 done",
            "Naps: 1 of 2 done",
            "Naps: 2 of 2 done",
            "Naps: finished with \"default\"",
            "ended"
        ]
    );
    assert_eq!(
        events.timeless_json()[2],
        json!({ "run_id": null, "path": "Naps", "kind": "progress", "done": 1, "total": 2 })
    );
}

#[tokio::test]
async fn an_empty_batch_tells_its_progress_once() {
    assert_eq!(
        lines(&record(naps(2), vec![]).await)[1..3],
        ["Naps: 0 of 0 done", "Naps: finished with \"default\""]
    );
}

#[tokio::test(start_paused = true)]
async fn the_steps_of_a_sub_flow_are_told_under_their_item_and_a_failure_once() {
    assert_eq!(
        record(Each, vec![1, 13]).await.outline(),
        [
            "started Each",
            "progress Each",
            "started Each[0]/nap",
            "started Each[1]/nap",
            "finished Each[0]/nap",
            "started Each[0]/double",
            "finished Each[0]/double",
            "progress Each",
            "finished Each[1]/nap",
            "started Each[1]/double",
            "failed Each[1]/double",
            "ended",
        ]
    );
}

#[tokio::test]
async fn a_kept_failure_is_told_once_and_counts_as_done() {
    struct Keep;
    #[node(batch, keep_going)]
    impl Keep {
        fn prep(numbers: &Numbers) -> &[u64] {
            numbers
        }
        fn exec(number: &u64) -> Result<u64, &'static str> {
            lucky(*number)
        }
        fn post(_: &mut Numbers, _: Vec<Result<u64, Error>>) {}
    }
    assert_eq!(
        lines(&record(Keep, vec![13]).await)[2..],
        [
            "Keep[0]: `Keep[0]` failed in exec: unlucky",
            "Keep: 1 of 1 done",
            "Keep: finished with \"default\"",
            "ended"
        ]
    );
}

#[tokio::test]
async fn a_failed_step_of_a_sub_flow_is_told_even_if_a_fallback_stands_in() {
    struct Rescue;
    #[node]
    impl Rescue {
        fn prep(numbers: &Numbers) -> u64 {
            numbers[0]
        }
        fn flow() -> impl Node<u64> {
            flow! { double }
        }
        fn fallback(_: &u64, _: Error) {}
    }
    assert_eq!(
        record(Rescue, vec![13]).await.outline()[2..],
        ["failed Rescue/double", "finished Rescue", "ended"]
    );
}

#[tokio::test(start_paused = true)]
async fn branches_start_together_and_finish_in_written_order() {
    let (slow, quick) = (Push(9), Push(1));
    let both = flow! { [slow, quick] };
    assert_eq!(
        record(flow! { both }, vec![]).await.outline(),
        [
            "started both/slow",
            "started both/quick",
            "finished both/slow",
            "finished both/quick",
            "ended"
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_reader_can_drop_the_failed_try_of_one_item_among_several_streams() {
    struct Stream;
    #[node(batch, concurrency = 2, attempts = 2)]
    impl Stream {
        fn prep(numbers: &Numbers) -> &[u64] {
            numbers
        }
        async fn exec(number: &u64, cx: &NodeContext) -> Result<(), &'static str> {
            cx.emit(format!("{number} on "));
            sleep(secs(*number)).await;
            if cx.attempt() == 1 {
                lucky(*number)?;
            }
            cx.emit(format!("try {}", cx.attempt()));
            Ok(())
        }
    }
    let mut texts = BTreeMap::<String, String>::new();
    for event in record(Stream, vec![20, 13]).await.events() {
        let path = event.path().to_owned();
        match event.kind() {
            EventKind::Output { value, .. } => {
                *texts.entry(path).or_default() += value.as_str().unwrap()
            }
            EventKind::Retrying { .. } => drop(texts.remove(&path)),
            _ => {}
        }
    }
    assert_eq!(
        json!(texts),
        json!({ "Stream[0]": "20 on try 1", "Stream[1]": "13 on try 2" })
    );
}
