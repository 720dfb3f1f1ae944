//! `a - Signal("name") >> b`.

use std::cell::Cell;
use std::future::pending;
use std::sync::{Arc, OnceLock};

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Durable, Error, ErrorKind, EventKind, Recording, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

fn stopped(trail: &mut Trail) {
    trail.push("stopped".to_owned());
}

fn heard(trail: &mut Trail, word: String) {
    trail.push(format!("heard {word}"));
}

/// Starts the run "a" with these signals already queued.
async fn queued(flow: impl Node<Trail> + 'static, signals: &[(&str, &str)]) -> Durable<Trail> {
    let runs = flow.durable(in_memory(), "chat").recorded();
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    for (name, word) in signals {
        runs.send("a", name, word).await.unwrap();
    }
    runs
}

/// The values that no saved step has used.
async fn unused(runs: &Durable<Trail>) -> Vec<Value> {
    let inbox = runs.info("a").await.unwrap().inbox;
    inbox.into_iter().map(|message| message.value).collect()
}

/// Drives the run "a", and sends "stop" once `is_at_work` holds.
async fn stop_when(runs: &Durable<Trail>, is_at_work: impl AsyncFnMut() -> bool) -> Trail {
    let driver = tokio::spawn(runs.resume("a"));
    until(is_at_work).await;
    runs.send("a", "stop", "now").await.unwrap();
    finished(driver.await.unwrap())
}

/// What the flow does in a plain run that replays the run "a", through a file.
async fn replayed(flow: impl Node<Trail>, runs: &Durable<Trail>) -> Trail {
    let file = tempfile::NamedTempFile::new().unwrap();
    let recording = runs.recording("a").await.unwrap();
    recording.save(file.path()).unwrap();
    let (recording, mut words) = (Recording::load(file.path()).unwrap(), trail(&[]));
    flow.run(&mut words).replay(&recording).await.unwrap();
    words
}

/// Makes a call for each item. Those whose name begins with "slow" never end.
struct Tools(Calls, &'static [&'static str]);

#[node(batch, keep_going, record, concurrency = 2)]
impl Tools {
    fn prep(&self, _: &Trail) -> Trail {
        trail(self.1)
    }

    async fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
        let word = self.0.call(item, cx);
        if item.starts_with("slow") {
            pending::<()>().await;
        }
        word
    }

    fn post(trail: &mut Trail, results: Vec<Result<String, Error>>) {
        trail.extend(results.into_iter().map(shown));
    }
}

fn shown(result: Result<String, Error>) -> String {
    result.unwrap_or_else(|error| format!("{:?}", error.kind()))
}

#[tokio::test]
async fn a_queued_signal_is_taken_before_the_node_begins() {
    let calls = Calls::default();
    let (a, b) = (calls.work("a"), calls.work("b"));
    let flow = flow! { a >> b; b - Signal("stop") >> heard };
    let runs = queued(flow, &[("stop", "first"), ("stop", "second")]).await;
    assert_eq!(finished(runs.resume("a").await), ["a", "heard first"]);
    assert_eq!(calls.names(), ["a"]);
    assert_eq!(
        steps(&runs, "a").await,
        ["1 a default", "2 b Signal(stop)", "3 heard default"]
    );
    assert_eq!(unused(&runs).await, ["second"]);
}

#[tokio::test]
async fn a_signal_from_another_store_drops_the_try_in_flight() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let hold = Hold::new(&calls);
    let open = || {
        let hold = hold.clone();
        flow! { hold - Signal("stop") >> heard }.durable(disk.open(), "chat")
    };
    let runs = open();
    let worker = Working::on(&runs);
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    hold.entered().await;
    open().send("a", "stop", "now").await.unwrap();
    assert_eq!(finished(runs.wait("a").await), ["heard now"]);
    let told = worker.events(|kind| matches!(kind, EventKind::Finished { .. }));
    assert_eq!(told[0].to_string(), "hold: finished with \"Signal(stop)\"");
    assert!(worker.failures().is_empty());
}

#[tokio::test]
async fn a_nested_flow_keeps_its_finished_steps_and_starts_no_other() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let flow = || {
        let agent = hold.between_steps();
        flow! { agent - Signal("stop") >> heard }
    };
    let runs = queued(flow(), &[]).await;
    let words = stop_when(&runs, async || calls.count("hold") == 1).await;
    assert_eq!(words, ["a", "heard now"]);
    assert_eq!(
        steps(&runs, "a").await,
        [
            "1 agent/a default",
            "2 agent Signal(stop)",
            "3 heard default"
        ]
    );
    assert_eq!(replayed(flow(), &runs).await, words);
    assert_eq!(calls.names(), ["a", "hold", "a"]);
}

#[tokio::test]
async fn a_fan_out_withdraws_its_questions_and_gives_back_its_signals() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let flow = flow! { [Note, Parcel, hold] - Signal("stop") >> stopped };
    let runs = queued(flow, &[("parcel", "box")]).await;
    let words = stop_when(&runs, async || calls.count("hold") == 1).await;
    assert_eq!(words, ["stopped"]);
    assert!(runs.info("a").await.unwrap().questions.is_empty());
    assert_eq!(unused(&runs).await, ["box"]);
}

#[tokio::test]
async fn a_signal_ends_any_kind_of_pause_and_is_not_listed_as_awaited() {
    let each = for_each(&["x", "y"], flow! { Note });
    let waiting: [(BoxNode<Trail>, &[&str]); 5] = [
        (Note.boxed(), &[]),
        (Nap.boxed(), &[]),
        (Parcel.boxed(), &["parcel"]),
        (flow! { [Note, Parcel] }.boxed(), &["parcel"]),
        (each.boxed(), &[]),
    ];
    for (wait, awaited) in waiting {
        let runs = queued(flow! { wait - Signal("stop") >> heard }, &[]).await;
        assert_eq!(waits(runs.resume("a").await).1, awaited);
        let status = runs.status("a").await.unwrap();
        assert!(matches!(status, Status::Paused { signals, .. } if signals == awaited));
        assert!(runs.check().await.unwrap().is_empty());
        runs.send("a", "stop", "now").await.unwrap();
        assert_eq!(runs.status("a").await.unwrap(), Status::Ready);
        assert_eq!(finished(runs.resume("a").await), ["heard now"]);
        assert!(unused(&runs).await.is_empty());
    }
}

#[tokio::test]
async fn wait_goes_on_through_a_sleep_that_has_an_edge() {
    let runs = queued(flow! { Nap - Signal("stop") >> stopped }, &[]).await;
    let _worker = Working::on(&runs);
    until_paused(&runs, "a").await;
    let stop = async { runs.send("a", "stop", ()).await.unwrap() };
    let (outcome, ()) = tokio::join!(runs.wait("a"), stop);
    assert_eq!(finished(outcome), ["stopped"]);
}

#[tokio::test]
async fn an_edge_inside_an_item_interrupts_only_that_item() {
    let each = for_each(&["x", "y"], flow! { Note - Signal("stop") >> heard });
    let runs = queued(each, &[]).await;
    assert_eq!(questions(runs.resume("a").await).len(), 2);
    runs.send("a", "stop", "one").await.unwrap();
    let left = question(runs.resume("a").await);
    let words = finished(runs.answer("a", left.id, "fine").await).join(", ");
    assert!(
        ["x heard one, y fine", "x fine, y heard one"].contains(&&*words),
        "{words}"
    );
}

#[tokio::test]
async fn signals_count_in_the_order_sent() {
    let (parcel, stop, other) = (("parcel", "box"), ("stop", "1"), ("other", "2"));
    for (signals, words) in [
        ([parcel, stop, other], &["box"][..]),
        ([stop, parcel, other], &["heard 1"]),
        ([other, stop, parcel], &["stopped"]),
    ] {
        let each = for_each(&[""], flow! { Parcel });
        let waits = [Parcel.boxed(), flow! { [Parcel] }.boxed(), each.boxed()];
        for (kind, wait) in waits.into_iter().enumerate() {
            let flow = flow! { wait - Signal("stop") >> heard; wait - Signal("other") >> stopped };
            let runs = queued(flow, &signals).await;
            let got = finished(runs.resume("a").await);
            // A sub-flow is work, so the stop that is next in the queue interrupts it as it ends.
            match (kind, words) {
                (2, ["box"]) => assert_eq!(got, [" box", "heard 1"]),
                _ => assert_eq!(got, words, "{kind}: {signals:?}"),
            }
        }
    }
}

#[tokio::test]
async fn an_answer_counts_only_if_it_came_before_the_signal() {
    for is_answer_first in [true, false] {
        let runs = queued(flow! { Note - Signal("stop") >> stopped }, &[]).await;
        let asked = question(runs.resume("a").await);
        for is_answer in [is_answer_first, !is_answer_first] {
            match is_answer {
                true => runs.answer("a", &asked.id, "fine").enqueue().await.unwrap(),
                false => runs.send("a", "stop", "now").await.unwrap(),
            }
        }
        let (word, left) = if is_answer_first {
            ("fine", "now")
        } else {
            ("stopped", "fine")
        };
        assert_eq!(finished(runs.resume("a").await), [word]);
        assert_eq!(unused(&runs).await, [left]);
    }
}

#[tokio::test]
async fn an_older_answer_does_not_hold_up_a_signal_while_another_question_is_open() {
    let other = Note;
    let runs = queued(flow! { [Note, other] - Signal("stop") >> stopped }, &[]).await;
    let asked = questions(runs.resume("a").await);
    questions(runs.answer("a", &asked[0].id, "fine").await);
    runs.send("a", "stop", ()).await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["stopped"]);
}

#[tokio::test]
async fn an_inner_wait_or_edge_comes_before_an_outer_one() {
    let inner_edge = || flow! { Nap - Signal("parcel") >> heard };
    let each = |flow: BoxNode<Trail>| for_each(&["x"], flow).boxed();
    for is_early in [true, false] {
        for (inner, word) in [
            (flow! { Parcel }.boxed(), "box"),
            (inner_edge().boxed(), "heard box"),
            (each(Parcel.boxed()), "x box"),
            (each(inner_edge().boxed()), "x heard box"),
        ] {
            let runs = queued(flow! { inner - Signal("parcel") >> stopped }, &[]).await;
            if !is_early {
                waits(runs.resume("a").await);
            }
            runs.send("a", "parcel", "box").await.unwrap();
            assert_eq!(finished(runs.resume("a").await), [word]);
        }
    }
}

#[tokio::test]
async fn the_node_that_takes_a_value_begins_before_a_later_signal_counts() {
    let hold = Hold::new(&Calls::default());
    let agent = flow! { Nap - Signal("parcel") >> heard >> hold };
    let flow = flow! { agent - Signal("stop") >> stopped };
    let runs = queued(flow, &[("parcel", "box"), ("stop", "")]).await;
    assert_eq!(finished(runs.resume("a").await), ["heard box", "stopped"]);

    let flow = flow! { Nap - Signal("parcel") >> ponder; ponder - Signal("stop") >> stopped };
    let runs = queued(flow, &[("parcel", "box"), ("stop", "")]).await;
    assert_eq!(finished(runs.resume("a").await), ["box", "stopped"]);
}

async fn ponder(trail: &mut Trail, word: String) {
    trail.push(word);
    pending().await
}

#[tokio::test]
async fn keep_going_posts_what_has_finished() {
    let calls = Calls::default();
    let flow = |is_nested| {
        let tools = Tools(calls.clone(), &["a", "slow", "b", "slower", "c"]);
        let after = calls.work("after");
        match is_nested {
            false => flow! { tools >> after; tools - Signal("stop") >> stopped }.boxed(),
            true => {
                let agent = flow! { tools >> after };
                flow! { agent - Signal("stop") >> stopped }.boxed()
            }
        }
    };
    for (round, is_nested) in [(1, false), (2, true)] {
        let runs = queued(flow(is_nested), &[]).await;
        let words = stop_when(&runs, async || calls.count("slower") == round).await;
        let cut = "Interrupted";
        assert_eq!(words, ["a", cut, "b", cut, cut, "stopped"]);
        assert_eq!(replayed(flow(is_nested), &runs).await, words);
        assert_eq!(
            [calls.count("a"), calls.count("c"), calls.count("after")],
            [round, 0, 0]
        );
        if !is_nested {
            assert_eq!(steps(&runs, "a").await[0], "1 tools Signal(stop)");
        }
    }
}

#[tokio::test]
async fn keep_going_posts_what_a_dead_driver_had_finished() {
    let calls = Calls::default();
    let tools = Tools(calls.clone(), &["a", "slow", "slower"]);
    let runs = queued(flow! { tools - Signal("stop") >> stopped }, &[]).await;
    let worker = Working::on(&runs);
    until(async || calls.count("slower") == 1).await;
    worker.crash().await;
    until(async || runs.status("a").await.unwrap() == Status::Ready).await;
    runs.send("a", "stop", ()).await.unwrap();
    let words = finished(runs.resume("a").await);
    assert_eq!(words, ["a", "Interrupted", "Interrupted", "stopped"]);
    assert_eq!(calls.names().len(), 3);
}

/// Asks about "ask", works for ever on "slow", and has nothing to do for any other item.
struct Approvals(Hold);

#[derive(Action)]
enum Kind {
    Ask,
    Slow,
    Other,
}

#[node(batch, keep_going, concurrency = 3)]
impl Approvals {
    fn prep(trail: &Trail) -> Vec<Trail> {
        trail.iter().map(|item| vec![item.clone()]).collect()
    }

    fn flow(&self) -> impl Node<Trail> {
        let hold = self.0.clone();
        let kind = |trail: &mut Trail| match &*trail[0] {
            "ask" => Kind::Ask,
            "slow" => Kind::Slow,
            _ => Kind::Other,
        };
        flow! { kind - "ask" >> Note; kind - "slow" >> hold; kind - "other" >> return }
    }

    fn post(trail: &mut Trail, results: Vec<Result<Trail, Error>>) {
        let word = |result: Result<Trail, _>| shown(result.map(|words| words.join(" ")));
        *trail = results.into_iter().map(word).collect();
    }
}

#[tokio::test]
async fn keep_going_posts_also_if_items_wait_at_gates() {
    for last in ["ask", "slow"] {
        let calls = Calls::default();
        let tools = Approvals(Hold::new(&calls));
        let runs = flow! { tools - Signal("stop") >> stopped }.durable(in_memory(), "chat");
        let start = runs.start("a", trail(&["done", "ask", last]));
        start.enqueue().await.unwrap();
        let _worker = Working::on(&runs);
        match last {
            "ask" => until_paused(&runs, "a").await,
            _ => until(async || calls.count("hold") == 1).await,
        }
        runs.send("a", "stop", ()).await.unwrap();
        until(async || runs.status("a").await.unwrap() == Status::Finished).await;
        let words = runs.state("a").await.unwrap();
        assert_eq!(words[1..], ["Interrupted", "Interrupted", "stopped"]);
        // The first item may still have been on its way.
        assert!(words[0] == "done" || (last == "slow" && words[0] == "Interrupted"));
    }
}

/// Its input is not `Sync`, and its `exec` never waits.
struct Lone;

#[node(keep_going)]
impl Lone {
    fn prep(_: &Trail) -> Cell<u8> {
        Cell::new(1)
    }

    fn exec(count: &Cell<u8>) -> Result<String, String> {
        Ok(count.get().to_string())
    }

    fn post(trail: &mut Trail, result: Result<String, Error>) {
        trail.push(shown(result));
    }
}

#[tokio::test]
async fn keep_going_posts_even_if_the_signal_came_first() {
    let flow = || flow! { Lone - Signal("stop") >> stopped };
    let runs = queued(flow(), &[("stop", "")]).await;
    let words = finished(runs.resume("a").await);
    assert_eq!(words, ["Interrupted", "stopped"]);
    assert_eq!(replayed(flow(), &runs).await, words);
}

#[tokio::test]
async fn a_sync_function_runs_to_its_end_first() {
    let sender = Arc::new(OnceLock::<Durable<Trail>>::new());
    let shared = Arc::downgrade(&sender);
    let work = move |trail: &mut Trail| {
        let send = shared
            .upgrade()
            .unwrap()
            .get()
            .unwrap()
            .send("a", "stop", "now");
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let sent = std::thread::spawn(move || runtime.unwrap().block_on(send.into_future()));
        sent.join().unwrap().unwrap();
        trail.push("worked".to_owned());
    };
    let runs = queued(
        flow! { work >> stopped; work - Signal("stop") >> heard },
        &[],
    )
    .await;
    sender.set(runs.clone()).unwrap();
    assert_eq!(finished(runs.resume("a").await), ["worked", "heard now"]);
    assert_eq!(steps(&runs, "a").await[0], "1 work Signal(stop)");
}

/// It has no `Serialize`.
#[derive(Deserialize)]
struct Reason {
    why: String,
}

#[tokio::test]
async fn the_value_outlives_a_failure_of_the_node_that_takes_it() {
    let calls = Calls::default();
    let shared = calls.clone();
    let explain = move |trail: &mut Trail, reason: Reason, cx: &NodeContext| {
        shared.call("explain", cx).map(|_| trail.push(reason.why))
    };
    let runs = queued(flow! { Nap - Signal("stop") >> explain }, &[]).await;
    let error = fails(runs.send("a", "stop", 3).await, ErrorKind::BadAnswer);
    assert_says(&error, "`Nap` cannot read the signal \"stop\"");
    fails(runs.send("a", "halt", ()).await, ErrorKind::NotAsked);

    let reason = json!({ "why": "too slow", "unread": true });
    runs.send("a", "stop", reason).await.unwrap();
    calls.fail_once("explain");
    fails(runs.resume("a").await, ErrorKind::Failed);
    assert!(runs.check().await.unwrap().is_empty());
    assert_eq!(finished(runs.resume("a").await), ["too slow"]);
}

#[tokio::test]
async fn a_signal_that_only_another_node_can_read_stays_for_that() {
    let count = |trail: &mut Trail, count: u32| trail.push(count.to_string());
    let flow = flow! { Nap - Signal("parcel") >> count >> Parcel };
    let runs = queued(flow, &[("parcel", "box")]).await;
    waits(runs.resume("a").await);
    assert!(matches!(runs.status("a").await, Ok(Status::Paused { .. })));
    runs.send("a", "parcel", 7).await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["7", "box"]);
}

#[tokio::test]
async fn an_edge_that_a_later_build_adds_ends_a_wait_for_another_signal() {
    let store = in_memory();
    let old = flow! { Parcel }.durable(store.clone(), "chat");
    waits(old.start("a", trail(&[])).await);
    let new = flow! { Parcel - Signal("stop") >> stopped }.durable(store, "chat");
    new.send("a", "stop", ()).await.unwrap();
    assert_eq!(finished(new.resume("a").await), ["stopped"]);
}

struct Unsaved;

#[node(repeatable)]
impl Unsaved {
    fn prep(trail: &Trail) -> Trail {
        trail.clone()
    }

    fn flow(&self) -> impl Node<Trail> {
        flow! { stopped - Signal("stop") >> return }
    }
}

#[tokio::test]
async fn an_edge_where_nothing_is_saved_is_refused_but_a_plain_run_never_takes_one() {
    let runs = Unsaved.durable(in_memory(), "chat");
    let error = fails(runs.start("a", trail(&[])).await, ErrorKind::Incompatible);
    assert_says(&error, "`stopped` cannot take its edge `Signal(stop)`");

    let (mut words, work) = (trail(&[]), Calls::default().work("work"));
    let flow = flow! { work - Signal("stop") >> heard };
    flow.run(&mut words).await.unwrap();
    assert_eq!(words, ["work"]);
    let chart = flow.mermaid();
    assert!(
        chart.contains("n1 -.->|\"Signal#40;stop#41;\"| n2"),
        "{chart}"
    );
}

#[tokio::test]
async fn an_edge_interrupts_a_question_that_a_build_without_it_has_asked() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (old, new, stopped) = (
        calls.work("first"),
        calls.work("first"),
        calls.work("stopped"),
    );
    let (first, asks) = (old, Note);
    let before = flow! { first >> asks }.durable(disk.open(), "f");
    question(before.start("r", vec![]).await);

    let (first, asks) = (new, Note);
    let after = flow! { first >> asks; asks - Signal("stop") >> stopped };
    let after = after.durable(disk.open(), "f");
    after.send("r", "stop", ()).await.unwrap();
    assert_eq!(finished(after.resume("r").await), ["first", "stopped"]);
}
