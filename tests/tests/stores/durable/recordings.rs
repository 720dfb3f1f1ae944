use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Recording};

use crate::durable::fixtures::*;
use crate::durable::waits::{Parcel, Working};

/// Gives another reply each time.
struct Draft(Calls);

#[node(record, attempts = 2)]
impl Draft {
    fn prep(trail: &Trail) -> String {
        trail.join(" ")
    }
    fn exec(&self, _: &str, cx: &NodeContext) -> Result<String, String> {
        self.0
            .call("draft", cx)
            .map(|word| format!("{word}{}", self.0.count("draft")))
    }
    fn post(&self, trail: &mut Trail, word: String, cx: &NodeContext) -> Result<(), String> {
        self.0.call("post", cx).map(|_| trail.push(word))
    }
}

struct Items(Calls);

#[node(record, batch, checkpoint)]
impl Items {
    fn prep(_: &Trail) -> Trail {
        trail(&["a", "b", "c"])
    }
    async fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
        let word = self.0.call(item, cx)?;
        if self.0.names() == ["a", "b"] {
            cx.emit("hangs");
            std::future::pending::<()>().await;
        }
        Ok(format!("{word}{}", self.0.names().len()))
    }
    fn post(trail: &mut Trail, words: Trail) {
        trail.extend(words);
    }
}

async fn lines(runs: &Durable<Trail>) -> Vec<String> {
    let line = |entry: pocketflow::Entry| {
        let output = entry
            .output
            .map(|output| output.to_string().replace('"', ""));
        let parts = [
            Some(entry.path),
            output,
            entry.error.map(|_| "!".into()),
            entry.action,
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    };
    runs.recording("r")
        .await
        .unwrap()
        .entries()
        .into_iter()
        .map(line)
        .collect()
}

async fn replayed(flow: impl Node<Trail>, runs: &Durable<Trail>) -> Trail {
    let (recording, mut trail) = (runs.recording("r").await.unwrap(), Trail::new());
    flow.run(&mut trail).replay(&recording).await.unwrap();
    trail
}

#[tokio::test]
async fn nothing_is_recorded_unless_the_run_asks_and_a_recording_goes_with_its_run() {
    let runs = Draft(Calls::default()).durable(in_memory(), "f");
    fails(runs.recording("r").await, ErrorKind::NotFound);
    runs.recorded().start("r", Trail::new()).await.unwrap();
    assert_eq!(lines(&runs).await, ["Draft draft1 default"]);
    runs.delete("r").await.unwrap();
    runs.start("r", Trail::new()).await.unwrap();
    assert_eq!(lines(&runs).await, [""; 0]);
}

#[tokio::test]
async fn both_goes_at_a_step_are_shown_and_only_the_last_is_replayed() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || Draft(calls.clone()).durable(disk.open(), "f").recorded();
    calls.fail_once("draft");
    calls.fail_once("post");
    open().start("r", Trail::new()).await.unwrap_err();
    assert_eq!(finished(open().resume("r").await), ["draft3"]);
    assert_eq!(
        lines(&open()).await,
        ["Draft !", "Draft draft2 !", "Draft draft3 default"]
    );
    assert_eq!(replayed(Draft(Calls::default()), &open()).await, ["draft3"]);
}

#[tokio::test]
async fn a_crash_loses_no_saved_item_and_a_recalled_one_is_not_shown_again() {
    use futures_util::StreamExt;
    let calls = Calls::default();
    let runs = Items(calls.clone()).durable(in_memory(), "f").recorded();
    let mut stream = runs.start("r", Trail::new()).stream();
    while !stream.next().await.unwrap().to_string().contains("hangs") {}
    drop(stream);
    let state = finished(runs.resume("r").await);
    assert_eq!(state, ["a1", "b3", "c4"]);
    let expected = [
        "Items !",
        "Items[0] a1",
        "Items default",
        "Items[1] b3",
        "Items[2] c4",
    ];
    assert_eq!(lines(&runs).await, expected);
    assert_eq!(replayed(Items(Calls::default()), &runs).await, state);
}

#[tokio::test]
async fn a_wait_is_one_entry_however_many_drivers_pass_it() {
    let flow = || for_each(&["a", "b"], flow! { Note >> Parcel });
    let runs = flow().durable(in_memory(), "f").recorded();
    let asked = questions(runs.start("r", Trail::new()).await);
    tokio::time::sleep(Duration::from_millis(20)).await;
    for (question, word) in [(&asked[1], "two"), (&asked[0], "one")] {
        runs.answer("r", &question.id, word).await.unwrap();
        runs.send("r", "parcel", "box").await.unwrap();
        runs.resume("r").await.unwrap();
    }
    let expected = [
        "Each default",
        "Each[0]",
        "Each[1]",
        "Each[0]/Note one default",
        "Each[1]/Note two default",
        "Each[1]/Parcel box default",
        "Each[0]/Parcel box default",
    ];
    // The items reach their gates in the order in which their saves come back.
    let mut found = lines(&runs).await;
    found[3..5].sort();
    assert_eq!(found, expected);
    let entries = runs.recording("r").await.unwrap().entries();
    let wait = entries
        .iter()
        .find(|entry| entry.path == "Each[0]/Note")
        .unwrap();
    assert!(wait.took >= Duration::from_millis(20) && wait.input == Some("a".into()));
    assert_eq!(replayed(flow(), &runs).await, ["a one box", "b two box"]);
}

#[tokio::test]
async fn a_refused_answer_is_shown_but_not_replayed() {
    let runs = flow! { Note }.durable(in_memory(), "f").recorded();
    let asked = question(runs.start("r", Trail::new()).await);
    fails(runs.answer("r", &asked.id, "").await, ErrorKind::BadAnswer);
    runs.answer("r", &asked.id, "fine").await.unwrap();
    assert_eq!(lines(&runs).await, ["Note  !", "Note fine default"]);
    assert_eq!(replayed(flow! { Note }, &runs).await, ["fine"]);
}

#[tokio::test]
async fn a_worker_records_and_a_rename_shows_the_new_path() {
    let (store, calls) = (in_memory(), Calls::default());
    let old = Draft(calls.clone());
    let runs = flow! { old }.durable(store.clone(), "f").recorded();
    calls.fail_once("draft");
    runs.start("r", Trail::new()).enqueue().await.unwrap();
    let worker = Working::on(&runs);
    finished(runs.wait("r").await);
    worker.shut_down().await;
    let new = Draft(calls.clone());
    let renamed = flow! { new }.durable(store, "f").renamed("old", "new");
    assert_eq!(lines(&renamed).await, ["new !", "new draft2 default"]);
}

#[tokio::test]
async fn a_fork_can_reuse_the_calls_of_its_origin() {
    let calls = Calls::default();
    let runs = Draft(calls.clone()).durable(in_memory(), "f");
    let recording = Recording::new();
    runs.start("r", Trail::new())
        .record(&recording)
        .await
        .unwrap();
    runs.fork("r", 0, "copy").await.unwrap();
    assert_eq!(
        finished(runs.resume("copy").reuse(&recording).await),
        ["draft1"]
    );
    assert_eq!(calls.count("draft"), 1);
}

/// Each turn is a signal, and so has a driver of its own. Its prompt changes at both ends.
fn chat() -> impl Node<Trail> {
    struct Reply;
    #[node(record)]
    impl Reply {
        fn prep(trail: &Trail) -> String {
            format!("Turn {}. {}", trail.len(), trail.join("\n"))
        }
        fn exec(prompt: &str) -> String {
            (0..40)
                .map(|n| format!("é{} ", prompt.len() * 7919 % (n + 1000)))
                .collect()
        }
        fn post(trail: &mut Trail, reply: String) {
            trail.push(reply);
        }
    }
    flow! { Parcel >> Reply; Reply - _ >> Parcel }
}

async fn talk(runs: &Durable<Trail>, turns: usize) {
    runs.start("r", Trail::new()).await.unwrap();
    for turn in 0..turns {
        runs.send("r", "parcel", format!("message {turn}"))
            .await
            .unwrap();
        runs.resume("r").await.unwrap();
    }
}

#[tokio::test]
async fn every_prompt_of_a_long_chat_comes_back_whole() {
    let runs = chat().durable(in_memory(), "f").recorded();
    talk(&runs, 80).await;
    let (recording, mut trail) = (runs.recording("r").await.unwrap(), Trail::new());
    let error = chat().run(&mut trail).replay(&recording).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::EndOfRecording, "Parcel")
    );
    assert_eq!(trail, runs.state("r").await.unwrap());
}

#[tokio::test]
async fn the_end_of_a_recording_is_no_failure_for_an_err_edge_to_take() {
    struct Nap;
    #[node(sleep = "1d")]
    impl Nap {}
    let flow = || {
        let recover = |trail: &mut Trail, _: pocketflow::Error| trail.push("recovered".into());
        flow! { Nap - Err >> recover }
    };
    let runs = flow().durable(in_memory(), "f").recorded();
    runs.start("r", Trail::new()).await.unwrap();
    let (recording, mut trail) = (runs.recording("r").await.unwrap(), Trail::new());
    let error = flow().run(&mut trail).replay(&recording).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.path()),
        (ErrorKind::EndOfRecording, "Nap")
    );
    assert!(trail.is_empty());
}

#[tokio::test]
async fn the_recording_of_a_chat_grows_with_its_length_and_not_the_square() {
    let recorded_bytes = async |turns| {
        let disk = Disk::sqlite();
        talk(&chat().durable(disk.open(), "f").recorded(), turns).await;
        let file = rusqlite::Connection::open(disk.path()).unwrap();
        let sum = file.query_row("SELECT sum(length(lines)) FROM tape", [], |row| {
            row.get::<_, i64>(0)
        });
        sum.unwrap()
    };
    let (short, long) = (recorded_bytes(40).await, recorded_bytes(160).await);
    assert!(long < short * 5, "{short} and {long}");
}
