use std::collections::BTreeMap;
use std::sync::mpsc;

use pocketflow::prelude::*;
use pocketflow::{Error, EventKind};
use pocketflow_tests::Recorder;
use serde_json::json;

use crate::core::fixtures::{Down, Log, Status, first, last};

#[derive(Action)]
enum Verdict {
    LooksGood,
}

/// Breaks off halfway through its first try.
struct Stream;

#[node(attempts = 2, wait = "1.5s")]
impl Stream {
    async fn exec(cx: &NodeContext) -> Result<(), Status> {
        cx.emit("Hel");
        if cx.attempt() == 1 {
            return Err(Status(503));
        }
        cx.emit("lo");
        Ok(())
    }
    fn post(_: &mut Log) -> Verdict {
        Verdict::LooksGood
    }
}

async fn every_kind() -> Recorder {
    let save = |_: &mut Log| Err::<(), _>(Status(507));
    let chat = flow! { Stream - _ >> save };
    let events = Recorder::default();
    flow! { chat }
        .run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap_err();
    events
}

#[tokio::test(start_paused = true)]
async fn events_display_as_lines() {
    let lines: Vec<String> = every_kind()
        .await
        .events()
        .iter()
        .map(ToString::to_string)
        .collect();
    assert_eq!(
        lines,
        [
            "chat/Stream: started",
            "chat/Stream: output \"Hel\"",
            "chat/Stream: output discarded",
            "chat/Stream: try 1 failed, retrying in 1.5s: status 503",
            "chat/Stream: output \"Hel\"",
            "chat/Stream: output \"lo\"",
            "chat/Stream: finished with \"looks_good\"",
            "chat/save: started",
            "chat/save: `chat/save` failed in post: status 507",
            "ended",
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn events_serialise_as_flat_objects() {
    let (stream, save) = ("chat/Stream", "chat/save");
    let message = "`chat/save` failed in post: status 507";
    let expected = json!([
        { "run_id": null, "path": stream, "kind": "started" },
        { "run_id": null, "path": stream, "kind": "output", "attempt": 1, "value": "Hel" },
        { "run_id": null, "path": stream, "kind": "discarded" },
        { "run_id": null, "path": stream, "kind": "retrying", "attempt": 1,
          "wait_seconds": 1.5, "message": "status 503" },
        { "run_id": null, "path": stream, "kind": "output", "attempt": 2, "value": "Hel" },
        { "run_id": null, "path": stream, "kind": "output", "attempt": 2, "value": "lo" },
        { "run_id": null, "path": stream, "kind": "finished", "action": "looks_good" },
        { "run_id": null, "path": save, "kind": "started" },
        { "run_id": null, "path": save, "kind": "failed", "message": message },
        { "run_id": null, "path": "", "kind": "ended", "ending": "failed" },
    ]);
    assert_eq!(json!(every_kind().await.timeless_json()), expected);
}

#[tokio::test(start_paused = true)]
async fn a_reader_can_drop_the_text_of_a_failed_try() {
    let mut texts = BTreeMap::<u32, String>::new();
    for event in every_kind().await.events() {
        if let EventKind::Output { attempt, value, .. } = event.kind() {
            texts
                .entry(*attempt)
                .or_default()
                .push_str(value.as_str().unwrap());
        }
    }
    assert_eq!(texts, [(1, "Hel".into()), (2, "Hello".into())].into());
}

#[tokio::test(start_paused = true)]
async fn a_nested_failure_is_told_once() {
    let inner = flow! { Down };
    let outer = flow! { inner };
    let events = Recorder::default();
    flow! { outer >> last }
        .run(&mut Log::new())
        .observe(events.observer())
        .await
        .unwrap_err();
    assert_eq!(
        events.outline(),
        [
            "started outer/inner/Down",
            "retrying outer/inner/Down",
            "retrying outer/inner/Down",
            "failed outer/inner/Down",
            "ended",
        ]
    );
}

#[tokio::test]
async fn a_step_that_its_fallback_saves_finishes() {
    struct Rescued;
    #[node]
    impl Rescued {
        fn exec() -> Result<(), Status> {
            Err(Status(503))
        }
        fn fallback(_: &(), _: Error) {}
    }
    let events = Recorder::default();
    Rescued
        .run(&mut ())
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(
        events.outline(),
        ["started Rescued", "finished Rescued", "ended"]
    );
}

#[tokio::test]
async fn the_step_past_the_limit_never_starts() {
    let events = Recorder::default();
    flow! { first >> last }
        .run(&mut Log::new())
        .max_steps(1)
        .observe(events.observer())
        .await
        .unwrap_err();
    assert_eq!(
        events.outline(),
        ["started first", "finished first", "failed last", "ended"]
    );
}

#[tokio::test]
async fn observers_hear_each_event_in_the_order_they_were_added() {
    let (one, heard) = mpsc::channel();
    let two = one.clone();
    flow! { first }
        .run(&mut Log::new())
        .observe(move |_| one.send(1).unwrap())
        .observe(move |_| two.send(2).unwrap())
        .await
        .unwrap();
    assert_eq!(heard.try_iter().collect::<Vec<_>>(), [1, 2, 1, 2, 1, 2]);
}

#[tokio::test]
async fn a_context_that_outlives_the_run_keeps_no_observer_alive() {
    let keep = |kept: &mut NodeContext, cx: &NodeContext| *kept = cx.clone();
    let (sender, heard) = mpsc::channel();
    let mut kept = NodeContext::default();
    flow! { keep }
        .run(&mut kept)
        .observe(move |event| sender.send(event.clone()).unwrap())
        .await
        .unwrap();
    kept.emit("late");
    assert_eq!(*heard.try_iter().last().unwrap().kind(), EventKind::Ended);
    assert_eq!(
        heard.try_recv().unwrap_err(),
        mpsc::TryRecvError::Disconnected
    );
}

#[tokio::test]
async fn output_arrives_at_once_also_from_another_thread() {
    fn speak(events: &mut Recorder, cx: &NodeContext) {
        let cx = cx.clone();
        std::thread::spawn(move || cx.emit(1)).join().unwrap();
        assert_eq!(events.outline(), ["started speak", "output speak"]);
    }
    let mut events = Recorder::default();
    let observer = events.observer();
    flow! { speak }
        .run(&mut events)
        .observe(observer)
        .await
        .unwrap();
    assert_eq!(events.outline()[2..], ["finished speak", "ended"]);
}

#[tokio::test]
async fn output_is_serialised_only_for_an_observer() {
    struct Counted<'a>(&'a std::cell::Cell<u32>);
    impl serde::Serialize for Counted<'_> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.set(self.0.get() + 1);
            serializer.serialize_unit()
        }
    }
    fn speak(times: &mut u32, cx: &NodeContext) {
        cx.emit(Counted(std::cell::Cell::from_mut(times)));
    }
    let (flow, mut times) = (flow! { speak }, 0);
    flow.run(&mut times).await.unwrap();
    flow.run(&mut times).max_steps(1).await.unwrap();
    assert_eq!(times, 0);
    flow.run(&mut times)
        .observe(|_| {})
        .observe(|_| {})
        .await
        .unwrap();
    assert_eq!(times, 1);
}

#[tokio::test]
async fn output_with_no_json_form_becomes_an_error_object() {
    let speak = |_: &mut (), cx: &NodeContext| cx.emit(BTreeMap::from([((1, 2), 3)]));
    let events = Recorder::default();
    flow! { speak }
        .run(&mut ())
        .observe(events.observer())
        .await
        .unwrap();
    assert!(json!(events.events()[1])["value"]["error"].is_string());
}
