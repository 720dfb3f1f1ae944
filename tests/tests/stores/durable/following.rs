use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt};
use pocketflow::prelude::*;
use pocketflow::{Durable, Ending, Error, ErrorKind, Event, EventKind, Follow};
use pocketflow_tests::{Recorder, transcript};
use serde_json::json;
use tokio::time::timeout;

use crate::durable::fixtures::*;
use crate::durable::speaker::Speak;

const PATIENCE: Duration = Duration::from_secs(180);

async fn to_the_end(follow: Follow) -> Result<Vec<Event>, Error> {
    timeout(PATIENCE, follow.try_collect()).await.unwrap()
}

/// Adds to `events` up to the first one that displays as `line`.
async fn read_until(follow: &mut Follow, events: &mut Vec<Event>, line: &str) {
    loop {
        let event = timeout(PATIENCE, follow.next()).await.unwrap();
        let event = event.unwrap().unwrap();
        events.push(event.clone());
        if event.to_string() == line {
            return;
        }
    }
}

fn outline(events: &[Event]) -> Vec<String> {
    let line = |event: &Event| {
        let json = json!(event);
        let detail = json["ending"].as_str().unwrap_or(event.path());
        format!("{} {detail}", json["kind"].as_str().unwrap())
    };
    events.iter().map(line).collect()
}

/// Checks that a later follower hears the same `events`, from the start and from each cursor.
async fn assert_repeats<S: Send + 'static>(runs: &Durable<S>, events: &[Event]) {
    let cursors = events.iter().map(|event| event.cursor().unwrap());
    for (told, cursor) in [""].into_iter().chain(cursors).enumerate() {
        let rest = to_the_end(runs.follow("r").after(cursor)).await.unwrap();
        assert_eq!(json!(rest), json!(events[told..]), "after {told}");
    }
}

/// Says its name in two parts, and breaks off between them whenever that call is to fail.
struct Say(Calls, &'static str);

#[node(attempts = 2)]
impl Say {
    fn exec(&self, cx: &NodeContext) -> Result<String, String> {
        cx.emit(self.1);
        let word = self.0.call(self.1, cx)?;
        cx.emit(".");
        Ok(word + ".")
    }

    fn post(trail: &mut Trail, word: String) {
        trail.push(word);
    }
}

#[tokio::test]
async fn a_follower_hears_the_whole_run_through_a_retry_and_a_pause() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let build = || {
        let (say, pay) = (Say(calls.clone(), "a"), calls.work("pay"));
        flow! { say >> Approve; Approve - _ >> pay }.durable(disk.open(), "f")
    };
    let (runs, elsewhere) = (build(), build());
    calls.fail_once("a");
    runs.start("r", vec![]).enqueue().await.unwrap();
    let (mut follow, mut events) = (elsewhere.follow("r"), Vec::new());
    let (paused, ()) = tokio::join!(
        runs.resume("r"),
        read_until(&mut follow, &mut events, "ended")
    );
    let asked = question(paused);
    let (done, rest) = tokio::join!(runs.answer("r", &asked.id, "approved"), to_the_end(follow));
    assert_eq!(finished(done)[0], "a.");
    events.extend(rest.unwrap());

    let expected = [
        "output say",
        "discarded say",
        "retrying say",
        "output say",
        "output say",
        "finished say",
        "asked Approve",
        "ended paused",
        "finished Approve",
        "finished pay",
        "ended finished",
    ];
    assert_eq!(outline(&events), expected);
    assert_eq!(transcript(&events), "a.");
    assert!(matches!(events[6].kind(), EventKind::Asked { question, .. } if *question == asked));
    for event in &events {
        assert_eq!((event.flow(), event.run_id()), (Some("f"), Some("r")));
        let ends_step = matches!(event.kind(), EventKind::Finished { .. });
        assert_eq!(event.took().is_some(), ends_step);
    }
    assert_repeats(&elsewhere, &events).await;
}

#[tokio::test]
async fn observers_hear_how_each_call_ends() {
    let (calls, recorder) = (Calls::default(), Recorder::default());
    let runs = refund(&calls).durable(in_memory(), "f");
    let asked = question(runs.start("r", vec![]).observe(recorder.observer()).await);
    question(runs.resume("r").observe(recorder.observer()).await);
    calls.fail_once("pay");
    let answer = runs.answer("r", &asked.id, "approved");
    fails(answer.observe(recorder.observer()).await, ErrorKind::Failed);
    finished(runs.resume("r").observe(recorder.observer()).await);
    let events = recorder.events();
    let endings = Vec::from_iter(events.iter().filter_map(Event::ending));
    assert_eq!(
        endings,
        [
            Ending::Paused,
            Ending::Paused,
            Ending::Failed,
            Ending::Finished
        ]
    );
    assert!(
        events
            .iter()
            .all(|event| event.flow() == Some("f") && event.cursor().is_none())
    );
}

#[tokio::test]
async fn the_stream_ends_with_a_failure_or_a_cancel_and_goes_on_after_a_resume() {
    let calls = Calls::default();
    let runs = three_steps(&calls).durable(in_memory(), "f");
    runs.start("r", vec![]).enqueue().await.unwrap();
    runs.cancel("r").await.unwrap();
    let cancelled = to_the_end(runs.follow("r")).await.unwrap();
    assert_eq!(outline(&cancelled), ["ended cancelled"]);
    assert_repeats(&runs, &cancelled).await;

    calls.fail_once("b");
    let error = fails(runs.resume("r").await, ErrorKind::Failed);
    let failed = runs.follow("r").after(cancelled[0].cursor().unwrap());
    let failed = to_the_end(failed).await.unwrap();
    assert_eq!(outline(&failed), ["finished a", "failed b", "ended failed"]);
    assert_eq!(failed[1].to_string(), format!("b: {error}"));
    assert_repeats(&runs, &failed).await;

    finished(runs.resume("r").await);
    let rest = to_the_end(runs.follow("r").after(failed[2].cursor().unwrap())).await;
    assert_eq!(
        outline(&rest.unwrap()),
        ["finished b", "finished c", "ended finished"]
    );
}

#[tokio::test]
async fn the_output_of_a_dropped_driver_is_discarded() {
    let disk = Disk::new();
    let build = |hangs| Speak { hangs }.durable(disk.open(), "f");
    let (hanging, runs) = (build(true), build(false));
    runs.start("r", String::new()).enqueue().await.unwrap();
    let (mut follow, mut events) = (runs.follow("r"), Vec::new());
    for _ in 0..2 {
        tokio::select! {
            outcome = hanging.resume("r") => panic!("{outcome:?}"),
            () = read_until(&mut follow, &mut events, "Speak: output \"lost\"") => {}
        }
        read_until(&mut follow, &mut events, "Speak: output discarded").await;
    }
    let text = finished(runs.resume("r").await);
    events.extend(to_the_end(follow).await.unwrap());
    assert_eq!(transcript(&events), text);
    assert_repeats(&runs, &events).await;
}

#[tokio::test]
async fn the_output_of_an_interrupted_node_is_discarded() {
    let (hanging, quick) = (Speak { hangs: true }, Speak { hangs: false });
    let runs = flow! { hanging - Signal("stop") >> quick }.durable(in_memory(), "f");
    runs.start("r", String::new()).enqueue().await.unwrap();
    let (mut follow, mut events) = (runs.follow("r"), Vec::new());
    let driver = tokio::spawn(runs.resume("r"));
    read_until(&mut follow, &mut events, "hanging: output \"lost\"").await;
    runs.send("r", "stop", ()).await.unwrap();
    events.extend(to_the_end(follow).await.unwrap());
    assert_eq!(transcript(&events), finished(driver.await.unwrap()));
    assert_eq!(
        events[2].to_string(),
        "hanging: finished with \"Signal(stop)\""
    );
}

#[tokio::test]
async fn the_output_of_a_killed_process_is_discarded() {
    let disk = Disk::new();
    let runs = Speak { hangs: false }.durable(disk.open(), "f");
    runs.start("r", String::new()).enqueue().await.unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_child"));
    let mut child = child.args(["speaker", disk.location()]).spawn().unwrap();
    let (mut follow, mut events) = (runs.follow("r"), Vec::new());
    read_until(&mut follow, &mut events, "Speak: output \"lost\"").await;
    child.kill().unwrap();
    child.wait().unwrap();

    tokio::select! {
        stopped = runs.worker().run() => panic!("{stopped:?}"),
        rest = to_the_end(follow) => events.extend(rest.unwrap()),
    }
    assert_eq!(runs.state("r").await.unwrap(), "kept");
    assert_eq!(transcript(&events), "kept");
    assert_repeats(&runs, &events).await;
}

/// Emits each item. The one called `b` then hangs, while the flag is set.
struct Items(Arc<AtomicBool>);

#[node(batch, concurrency = 1)]
impl Items {
    fn prep(_: &Trail) -> Trail {
        trail(&["a", "b"])
    }

    async fn exec(&self, item: &String, cx: &NodeContext) -> String {
        cx.emit(item);
        if item == "b" && self.0.load(Relaxed) {
            std::future::pending::<()>().await;
        }
        item.clone()
    }

    fn post(trail: &mut Trail, words: Trail) {
        trail.extend(words);
    }
}

#[tokio::test]
async fn saved_items_and_branches_keep_their_output_and_their_siblings_do_not() {
    let (hangs, recorder) = (Arc::new(AtomicBool::new(true)), Recorder::default());
    let (say, items) = (Say(Calls::default(), "s"), Items(Arc::clone(&hangs)));
    let start = |_: &mut Trail| {};
    let runs = flow! { start >> [say, items] }.durable(in_memory(), "f");
    runs.start("r", vec![]).enqueue().await.unwrap();
    let (mut follow, mut events) = (runs.follow("r"), Vec::new());
    let heard = read_until(&mut follow, &mut events, "items[1]: output \"b\"");
    let stopped = runs
        .resume("r")
        .observe(recorder.observer())
        .cancel_on(heard);
    fails(stopped.await, ErrorKind::Cancelled);

    hangs.store(false, Relaxed);
    let state = finished(runs.resume("r").observe(recorder.observer()).await);
    events.extend(to_the_end(follow).await.unwrap());
    for events in [&events, &recorder.events()] {
        assert_eq!(transcript(events), state.concat());
        let mut discarded = outline(events);
        discarded.retain(|line| line.starts_with("discarded"));
        assert_eq!(discarded, ["discarded items[1]"]);
    }
}

/// Emits in each phase. Its `post` fails whenever that call is to.
struct Chatty(Calls);

#[node(checkpoint)]
impl Chatty {
    fn prep(_: &Trail, cx: &NodeContext) {
        cx.emit("prep ");
    }

    fn exec(cx: &NodeContext) {
        cx.emit("exec ");
    }

    fn post(&self, _: &mut Trail, cx: &NodeContext) -> Result<(), String> {
        cx.emit("post");
        self.0.call("post", cx).map(drop)
    }
}

#[tokio::test]
async fn prep_and_post_around_saved_work_are_heard_once_however_often_they_run() {
    let (calls, recorder) = (Calls::default(), Recorder::default());
    let (lone, branch) = (Chatty(calls.clone()), Chatty(calls.clone()));
    let runs = flow! { lone >> [branch, Note] }.durable(in_memory(), "f");
    calls.fail_once("post");
    let start = runs.start("r", vec![]).observe(recorder.observer());
    fails(start.await, ErrorKind::Failed);
    let asked = question(runs.resume("r").observe(recorder.observer()).await);
    calls.fail_once("post");
    let answer = runs.answer("r", asked.id, "fine");
    fails(answer.observe(recorder.observer()).await, ErrorKind::Failed);
    finished(runs.resume("r").observe(recorder.observer()).await);
    assert_eq!(calls.count("post"), 4);
    for events in [
        to_the_end(runs.follow("r")).await.unwrap(),
        recorder.events(),
    ] {
        assert_eq!(transcript(&events), "prep exec post".repeat(2));
    }
}

#[tokio::test]
async fn saved_work_that_an_err_edge_drops_has_its_output_discarded() {
    let (calls, recorder) = (Calls::default(), Recorder::default());
    let (say, other) = (Say(calls.clone(), "a"), calls.work("other"));
    let (start, both) = (|_: &mut Trail| {}, |_: &mut Trail| {});
    let both = flow! { both >> [say, other] };
    let runs = flow! { start >> both; both - Err >> start }.durable(in_memory(), "f");
    calls.fail_once("other");
    finished(runs.start("r", vec![]).observe(recorder.observer()).await);
    assert_eq!(calls.count("a"), 2);
    for events in [
        to_the_end(runs.follow("r")).await.unwrap(),
        recorder.events(),
    ] {
        assert_eq!(transcript(&events), "a.");
    }
}

#[tokio::test]
async fn saved_work_that_a_signal_drops_after_a_pause_has_its_output_discarded() {
    let (calls, start) = (Calls::default(), |_: &mut Trail| {});
    let (say, again) = (Say(calls.clone(), "a"), Say(calls, "b"));
    let both = flow! { start >> [say, Note] };
    let runs = flow! { both - Signal("stop") >> again }.durable(in_memory(), "f");
    question(runs.start("r", vec![]).await);
    runs.send("r", "stop", ()).await.unwrap();
    let state = finished(runs.resume("r").await);
    let events = to_the_end(runs.follow("r")).await.unwrap();
    assert_eq!(transcript(&events), state.concat());
}

#[tokio::test]
async fn output_whose_step_was_not_saved_is_discarded_though_its_exec_succeeded() {
    struct Fussy(Calls);

    #[node]
    impl Fussy {
        fn exec(cx: &NodeContext) {
            cx.emit("once");
        }

        fn post(&self, _: &mut Trail, cx: &NodeContext) -> Result<(), String> {
            self.0.call("post", cx).map(drop)
        }
    }

    let calls = Calls::default();
    calls.fail_once("post");
    let runs = Fussy(calls).durable(in_memory(), "f");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    finished(runs.resume("r").await);
    assert_eq!(
        transcript(&to_the_end(runs.follow("r")).await.unwrap()),
        "once"
    );
}

#[tokio::test]
async fn a_retry_in_a_loop_leaves_the_earlier_turns_of_branches_and_sub_flows() {
    #[derive(Action)]
    enum Turn {
        Again,
        Done,
    }

    let calls = Calls::default();
    let turns = |name: &'static str| {
        let (calls, say) = (calls.clone(), Say(calls.clone(), name));
        let other = calls.work("other");
        let check = move |_: &mut Trail| match calls.count(name) {
            1 => {
                calls.fail_once(name);
                Turn::Again
            }
            _ => Turn::Done,
        };
        let start = |_: &mut Trail| {};
        flow! { start >> [say, other] >> check; check - "again" >> start }
    };
    let (top, inner) = (turns("a"), turns("b"));
    let (end, inner_end) = (|_: &mut Trail| {}, |_: &mut Trail| {});
    let each = for_each(&["x"], flow! { inner - _ >> inner_end });
    let runs = flow! { top - _ >> each >> end }.durable(in_memory(), "f");
    finished(runs.start("r", vec![]).await);
    assert_eq!((calls.count("a"), calls.count("b")), (3, 3));
    let events = to_the_end(runs.follow("r")).await.unwrap();
    assert_eq!(transcript(&events), "a.a.b.b.");
}

#[tokio::test]
async fn a_retry_in_a_later_turn_leaves_the_output_of_a_branch_that_was_read_back() {
    let calls = Calls::default();
    let (say, start) = (Say(calls.clone(), "a"), |_: &mut Trail| {});
    let flow = flow! { start >> [say, Note] - _ >> start };
    let runs = flow.durable(in_memory(), "f");
    let asked = question(runs.start("r", vec![]).await);
    calls.fail_once("a");
    question(runs.answer("r", asked.id, "fine").await);
    runs.cancel("r").await.unwrap();
    let events = to_the_end(runs.follow("r")).await.unwrap();
    assert_eq!((calls.count("a"), transcript(&events)), (3, "a.a.".into()));
}

#[tokio::test]
async fn a_bad_or_foreign_cursor_is_refused() {
    let runs = Say(Calls::default(), "a").durable(in_memory(), "f");
    fails(to_the_end(runs.follow("r")).await, ErrorKind::NotFound);
    finished(runs.start("r", vec![]).await);
    finished(runs.start("other", vec![]).await);
    let events = to_the_end(runs.follow("r")).await.unwrap();
    let cursor = events[0].cursor().unwrap();
    let refusal = async |id, cursor: &str, why| {
        let mut follow = runs.follow(id).after(cursor);
        assert_says(
            &fails(follow.next().await.unwrap(), ErrorKind::NotAsked),
            why,
        );
        assert!(follow.next().await.is_none());
    };
    let moved = cursor.replacen("-0-", "-1-", 1);
    for bad in ["7", "é\0", &cursor[1..], &moved, &format!("{cursor}-0")] {
        refusal("r", bad, "not the cursor of an event").await;
    }
    refusal("other", cursor, "from another run").await;

    runs.delete("other").await.unwrap();
    runs.delete("r").await.unwrap();
    finished(runs.start("r", vec![]).await);
    refusal("r", cursor, "an earlier one with this id").await;
    assert_eq!(
        outline(&to_the_end(runs.follow("r")).await.unwrap()),
        outline(&events)
    );
}

#[tokio::test]
async fn deleting_a_run_ends_its_followers() {
    let runs = refund(&Calls::default()).durable(in_memory(), "f");
    question(runs.start("r", vec![]).await);
    let mut follow = runs.follow("r");
    read_until(&mut follow, &mut Vec::new(), "ended").await;
    let (rest, deleted) = tokio::join!(to_the_end(follow), runs.delete("r"));
    deleted.unwrap();
    fails(rest, ErrorKind::NotFound);
}

#[tokio::test]
async fn a_flood_of_output_arrives_whole_while_another_follower_is_stuck() {
    let flood = |text: &mut String, cx: &NodeContext| {
        for number in 0..4000 {
            let piece = format!("{number:01000}\n");
            cx.emit(&piece);
            *text += &piece;
        }
    };
    let runs = flow! { flood }.durable(in_memory(), "f");
    runs.start("r", String::new()).enqueue().await.unwrap();
    let mut stuck = runs.follow("r");
    assert!(
        timeout(Duration::from_millis(1), stuck.next())
            .await
            .is_err()
    );
    let (done, events) = tokio::join!(runs.resume("r"), to_the_end(runs.follow("r")));
    let text = finished(done);
    assert!(transcript(&events.unwrap()) == text);
    assert!(transcript(&to_the_end(stuck).await.unwrap()) == text);
}

#[tokio::test]
async fn a_long_history_and_a_fork_of_it_give_each_step_once() {
    #[derive(Action)]
    enum Turn {
        Again,
        Done,
    }

    let count = |turns: &mut u32, cx: &NodeContext| {
        *turns += 1;
        if *turns > 4050 {
            cx.emit("x");
        }
        if *turns < 4100 {
            Turn::Again
        } else {
            Turn::Done
        }
    };
    let runs = flow! { count - "again" >> count }.durable(in_memory(), "f");
    finished(runs.start("r", 0).await);
    let mut expected = vec!["finished count"; 4050];
    expected.extend(["output count", "finished count"].repeat(50));
    expected.push("ended finished");
    assert_eq!(
        outline(&to_the_end(runs.follow("r")).await.unwrap()),
        expected
    );

    runs.fork("r", 4099, "fork").await.unwrap();
    finished(runs.resume("fork").await);
    let events = to_the_end(runs.follow("fork")).await.unwrap();
    assert_eq!(outline(&events), expected[expected.len() - 4..]);
}

#[tokio::test]
async fn a_cursor_from_before_the_kept_steps_is_too_old() {
    #[derive(Action)]
    enum Turn {
        Again,
        Done,
    }

    let count = |turns: &mut u32, cx: &NodeContext| {
        *turns += 1;
        cx.emit(format!("{turns} "));
        if *turns < 200 {
            Turn::Again
        } else {
            Turn::Done
        }
    };
    let runs = flow! { count - "again" >> count }
        .durable(in_memory(), "f")
        .keep_steps(10);
    fails(runs.start("r", 0).max_steps(2).await, ErrorKind::OutOfSteps);
    let early = to_the_end(runs.follow("r")).await.unwrap();
    finished(runs.resume("r").await);
    for event in &early {
        let follow = runs.follow("r").after(event.cursor().unwrap());
        assert_says(
            &fails(to_the_end(follow).await, ErrorKind::NotAsked),
            "too old",
        );
    }

    let kept = runs.history("r").await.unwrap();
    let text = String::from_iter(kept.iter().map(|step| format!("{} ", step.number)));
    let events = to_the_end(runs.follow("r")).await.unwrap();
    assert_eq!(transcript(&events), text);
    assert_eq!(events.len(), kept.len() * 2 + 1);
    assert_repeats(&runs, &events).await;
}

#[tokio::test]
async fn any_output_can_be_read_back() {
    let nested = |depth| (0..depth).fold(json!("\0\n"), |inner, _| json!([inner]));
    let speak = move |_: &mut (), cx: &NodeContext| {
        [json!(null), nested(126), nested(127)]
            .iter()
            .for_each(|value| cx.emit(value));
    };
    let runs = flow! { speak }.durable(in_memory(), "f");
    finished(runs.start("r", ()).await);
    let events = to_the_end(runs.follow("r")).await.unwrap();
    let values = Vec::from_iter(events[..3].iter().map(|event| json!(event)["value"].take()));
    let too_deep = json!({ "error": "it is nested too deeply to be saved" });
    assert_eq!(values, [json!(null), nested(126), too_deep]);
}

#[tokio::test]
async fn a_quiet_run_writes_no_events_and_delete_removes_those_of_another() {
    let (disk, calls) = (Disk::sqlite(), Calls::default());
    let quiet = three_steps(&calls).durable(disk.open(), "quiet");
    let loud = Say(calls, "a").durable(disk.open(), "loud");
    let db = rusqlite::Connection::open(disk.path()).unwrap();
    let rows = || {
        db.query_row("SELECT count(*) FROM events", [], |row| {
            row.get::<_, i64>(0)
        })
    };
    finished(quiet.start("r", vec![]).await);
    assert_eq!(rows(), Ok(0));
    finished(loud.start("r", vec![]).await);
    assert_ne!(rows(), Ok(0));
    loud.delete("r").await.unwrap();
    assert_eq!(rows(), Ok(0));
}

#[tokio::test]
async fn a_step_is_not_saved_if_its_output_was_not() {
    let disk = Disk::sqlite();
    // It is large enough to be written at once, and not along with the step.
    let speak = |_: &mut (), cx: &NodeContext| cx.emit("x".repeat(2 << 20));
    let runs = flow! { speak }.durable(disk.open(), "f");
    let db = rusqlite::Connection::open(disk.path()).unwrap();
    let refuse =
        "CREATE TRIGGER refuse BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no'); END";
    db.execute_batch(refuse).unwrap();
    fails(runs.start("r", ()).await, ErrorKind::Store);
    assert!(runs.history("r").await.unwrap().is_empty());
}

#[tokio::test]
async fn a_driver_that_has_lost_its_lease_writes_no_events() {
    let disk = Disk::sqlite();
    let path = disk.path();
    let speak = move |_: &mut (), cx: &NodeContext| {
        let db = rusqlite::Connection::open(&path).unwrap();
        db.execute_batch("UPDATE runs SET lease_id = 7, driver = NULL")
            .unwrap();
        ["x".repeat(2 << 20), "late".to_owned()]
            .iter()
            .for_each(|text| cx.emit(text));
    };
    let runs = flow! { speak }.durable(disk.open(), "f");
    fails(runs.start("r", ()).await, ErrorKind::Store);
    runs.cancel("r").await.unwrap();
    assert_eq!(
        outline(&to_the_end(runs.follow("r")).await.unwrap()),
        ["ended cancelled"]
    );
}
