//! `renamed`: a node has a new path, and stored runs have the old one.

use std::collections::HashSet;
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Durable, ErrorKind, EventKind, Status, Store};
use pocketflow_tests::Recorder;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::durable::fixtures::*;

/// Binds each name to its node for one flow, so that two builds differ only in their names.
macro_rules! named {
    ($($name:ident = $node:expr),*; $($flow:tt)*) => {{
        $(let $name = $node;)*
        flow! { $($flow)* }
    }};
}

async fn paths(runs: &Durable<Trail>, id: &str) -> Vec<String> {
    let history = runs.history(id).await.unwrap();
    history.into_iter().map(|step| step.path).collect()
}

#[track_caller]
fn assert_one_key(calls: &Calls, name: &str, times: usize) {
    let keys = calls.keys(name);
    assert_eq!(keys, vec![keys[0].clone(); times]);
}

/// A batch without `checkpoint`.
struct Mail(Calls, Inbox);

#[node(batch)]
impl Mail {
    fn prep(&self, _: &Trail) -> Trail {
        self.1.items()
    }

    fn exec(&self, item: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call(item, cx)
    }

    fn post(trail: &mut Trail, words: Vec<String>) {
        trail.extend(words);
    }
}

struct Timed;

#[node(ask, deadline = "48h")]
impl Timed {
    fn prep(_: &Trail) -> &'static str {
        "Well?"
    }

    fn post(trail: &mut Trail, note: Option<String>) {
        trail.extend(note);
    }
}

#[tokio::test]
async fn a_run_goes_on_from_a_renamed_node_with_its_key() {
    let (disk, calls, events) = (Disk::new(), Calls::default(), Recorder::default());
    calls.fail_once("b");
    let old = three_steps(&calls).durable(disk.open(), "f");
    fails(old.start("r", vec![]).await, ErrorKind::Failed);

    let new = named!(x = calls.work("a"), y = calls.work("b"), c = calls.work("c"); x >> y >> c);
    let plain = new.durable(disk.open(), "f");
    let new = plain.renamed("a", "x").renamed("b", "y");
    assert_eq!(plain.check().await.unwrap()[0].1.path(), "b");
    assert!(new.check().await.unwrap().is_empty());

    assert_eq!(new.info("r").await.unwrap().node, "y");
    let error = fails(new.wait("r").await, ErrorKind::Failed);
    assert_eq!(error.path(), "y");
    assert_says(&error, "`y` failed");
    let status = new.status("r").await.unwrap();
    assert!(matches!(status, Status::Failed { message, .. } if message == error.to_string()));

    let state = finished(new.resume("r").observe(events.observer()).await);
    assert_eq!(state, ["a", "b", "c"]);
    assert_eq!(events.started(), ["y", "c"]);
    assert_eq!(paths(&new, "r").await, ["x", "y", "c"]);
    assert_one_key(&calls, "b", 2);
}

#[tokio::test]
async fn every_key_is_what_the_old_names_would_have_given() {
    struct Caller(Calls);
    #[node]
    impl Caller {
        async fn exec(&self, cx: &NodeContext) -> Result<Trail, pocketflow::Error> {
            let (mut trail, a) = (Trail::new(), self.0.work("within"));
            flow! { a }.run(&mut trail).within(cx).await?;
            Ok(trail)
        }

        fn post(trail: &mut Trail, words: Trail) {
            trail.extend(words);
        }
    }
    macro_rules! build {
        ($calls:ident: $a:ident $nest:ident $inner:ident $b:ident $send:ident $each:ident $sub:ident $caller:ident) => {
            named!(
                $a = $calls.work("a"),
                $nest = named!($inner = $calls.work("inner"); $inner),
                $b = $calls.saved_work("b"),
                c = $calls.work("c"),
                $send = Mail($calls.clone(), Inbox::of(&["i", "j"])),
                $each = for_each(&["x"], named!($sub = $calls.work("sub"); $sub)),
                $caller = Caller($calls.clone());
                $a >> $nest >> [$b, c] >> $send >> $each >> $caller
            )
        };
    }
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (folder.path().join("1.db"), folder.path().join("2.db"));
    let (before, after) = (Calls::default(), Calls::default());
    let old = build!(before: a nest inner b send each sub caller);
    let old = old.durable(Store::open(&first).unwrap(), "f");
    old.start("r", vec![]).enqueue().await.unwrap();
    let db = rusqlite::Connection::open(&first).unwrap();
    db.execute("VACUUM INTO ?", [second.to_str()]).unwrap();

    let new = build!(after: a2 nest2 inner2 b2 send2 each2 sub2 caller2)
        .durable(Store::open(&second).unwrap(), "f")
        .renamed("a", "a2")
        .renamed("nest/inner", "nest2/inner2")
        .renamed("nest", "nest2")
        .renamed("b", "b2")
        .renamed("send", "send2")
        .renamed("each", "each2")
        .renamed("each2/sub", "each2/sub2")
        .renamed("caller", "caller2");
    let state = finished(old.resume("r").await);
    assert_eq!(finished(new.resume("r").await), state);
    for name in ["a", "inner", "b", "c", "i", "j", "sub", "within"] {
        assert_eq!(before.keys(name)[0], after.keys(name)[0], "{name}");
    }
}

#[tokio::test]
async fn a_question_keeps_its_id_and_its_deadline() {
    let disk = Disk::new();
    let old = named!(review = flow! { Timed }; review).durable(disk.open(), "f");
    let mut asked = question(old.start("r", vec![]).await);
    let wake_at = |status| match status {
        Status::Paused { wake_at, .. } => wake_at.unwrap(),
        other => panic!("{other:?}"),
    };
    let deadline = wake_at(old.status("r").await.unwrap());

    let new = named!(check = named!(confirm = Timed; confirm); check).durable(disk.open(), "f");
    let new = new
        .renamed("review", "check")
        .renamed("review/Timed", "check/confirm");
    asked.path = "check/confirm".to_owned();
    let info = new.find().await.unwrap().remove(0);
    assert_eq!(info.node, asked.path);
    assert_eq!(info.questions, [asked.clone()]);
    assert_eq!(new.list().await.unwrap()[0].1, info.status);
    assert_eq!(open_questions(&new, "r").await, info.questions);
    assert_eq!(question(new.wait("r").await), asked);

    // An edit makes a driver come to the gate again.
    new.update("r", |trail| trail.clear()).await.unwrap();
    assert_eq!(question(new.resume("r").await), asked);
    assert_eq!(wake_at(new.status("r").await.unwrap()), deadline);

    let error = fails(new.answer("r", &asked.id, 5).await, ErrorKind::BadAnswer);
    assert_eq!(error.path(), "check/confirm");
    assert_eq!(finished(new.answer("r", &asked.id, "yes").await), ["yes"]);
}

#[tokio::test]
async fn a_sleep_and_a_signal_go_on_waiting() {
    struct Cool;
    #[node(sleep = "3d")]
    impl Cool {}
    struct Parcel;
    #[node(signal = "parcel")]
    impl Parcel {
        fn post(trail: &mut Trail, word: String) {
            trail.push(word);
        }
    }
    let disk = Disk::new();
    let old = flow! { [Cool, Parcel] }.durable(disk.open(), "f");
    old.start("r", Trail::new()).await.unwrap();
    old.wake("r").await.unwrap();

    let new = named!(rest = Cool, post = Parcel; [rest, post]).durable(disk.open(), "f");
    let new = new.renamed("Cool", "rest").renamed("Parcel", "post");
    assert_eq!(new.info("r").await.unwrap().node, "[rest, post]");
    new.send("r", "parcel", "box").await.unwrap();
    assert_eq!(finished(new.resume("r").await), ["box"]);
}

#[tokio::test]
async fn a_renamed_branch_keeps_its_work_and_is_no_new_branch() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let old = named!(a = calls.work("a"), b = calls.saved_work("b"); a >> [b, Note]);
    let asked = question(old.durable(disk.open(), "f").start("r", vec![]).await);

    let new = named!(a = calls.work("a"), c = calls.saved_work("b"), ask = Note; a >> [c, ask]);
    let new = new.durable(disk.open(), "f");
    let new = new.renamed("b", "c").renamed("Note", "ask");
    let state = finished(new.answer("r", &asked.id, "ok").await);
    assert_eq!(state, ["a", "b", "ok"]);
    assert_eq!(calls.names(), ["a", "b"]);
}

#[tokio::test]
async fn a_renamed_step_that_has_run_is_not_run_again_as_a_branch() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let old = three_steps(&calls).durable(disk.open(), "f");
    let stopped = old.start("r", vec![]).max_steps(2).await;
    fails(stopped, ErrorKind::OutOfSteps);
    let new = named!(y = calls.work("b"), c = calls.work("c"); [y, c]).durable(disk.open(), "f");
    let error = fails(
        new.renamed("b", "y").resume("r").await,
        ErrorKind::Incompatible,
    );
    assert_says(&error, "`y` may have run");
}

#[tokio::test]
async fn saved_items_outlive_a_chain_of_renames_with_a_failure_in_each_build() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let shout = || Shout(calls.clone(), Inbox::of(&["p", "q", "r", "s"]));
    for item in ["q", "r", "s"] {
        calls.fail_once(item);
    }
    let first = named!(a = shout(); a).durable(disk.open(), "f");
    fails(first.start("r", vec![]).await, ErrorKind::Failed);

    let second = named!(b = shout(); b).durable(disk.open(), "f");
    let error = fails(
        second.renamed("a", "b").resume("r").await,
        ErrorKind::Failed,
    );
    assert_eq!(error.path(), "b[2]");

    let third = named!(c = shout(); c).durable(disk.open(), "f");
    let third = third.renamed("b", "c").renamed("a", "b");
    assert_eq!(
        fails(third.wait("r").await, ErrorKind::Failed).path(),
        "c[2]"
    );
    fails(third.resume("r").await, ErrorKind::Failed);

    let back = first.renamed("a", "b").renamed("b", "c").renamed("c", "a");
    assert_eq!(finished(back.resume("r").await), ["P", "Q", "R", "S"]);
    assert_eq!(calls.names(), ["p", "q", "q", "r", "r", "s", "s"]);
    for item in ["q", "r", "s"] {
        assert_one_key(&calls, item, 2);
    }
}

#[tokio::test]
async fn items_that_come_in_another_order_keep_their_keys() {
    let (disk, calls, inbox) = (Disk::new(), Calls::default(), Inbox::of(&["p", "q"]));
    calls.fail_once("q");
    let old = Mail(calls.clone(), inbox.clone());
    let old = flow! { old }.durable(disk.open(), "f");
    fails(old.start("r", vec![]).await, ErrorKind::Failed);

    inbox.set(&["q", "p"]);
    let new = named!(new = Mail(calls.clone(), inbox); new).durable(disk.open(), "f");
    let state = finished(new.renamed("old", "new").resume("r").await);
    assert_eq!(state, ["q", "p"]);
    assert_one_key(&calls, "p", 1);
    assert_one_key(&calls, "q", 2);
}

#[tokio::test]
async fn the_questions_of_sub_flows_are_answered_one_by_one() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let each = for_each(&["x", "y"], named!(draft = calls.work("d"); draft >> Note));
    let asked = questions(
        flow! { each }
            .durable(disk.open(), "f")
            .start("r", vec![])
            .await,
    );

    let inner = named!(write = calls.work("d"), ask = Note; write >> ask);
    let new = named!(every = for_each(&["y", "x"], inner); every)
        .durable(disk.open(), "f")
        .renamed("each", "every")
        .renamed("each/draft", "every/write")
        .renamed("every/Note", "every/ask");
    assert_eq!(open_questions(&new, "r").await[1].path, "every[1]/ask");
    let left = question(new.answer("r", &asked[1].id, "yes").await);
    assert_eq!((&left.id, &*left.path), (&asked[0].id, "every[1]/ask"));
    let state = finished(new.answer("r", &left.id, "no").await);
    assert_eq!(state, ["y d yes", "x d no"]);
    assert_eq!(calls.count("d"), 2);
}

#[tokio::test]
async fn a_node_with_no_flow_around_it_can_be_renamed() {
    let disk = Disk::new();
    let asked = question(Note.durable(disk.open(), "f").start("r", vec![]).await);
    struct Remark;
    #[node(ask)]
    impl Remark {
        fn prep(_: &Trail) -> &'static str {
            ""
        }

        fn post(trail: &mut Trail, note: String) {
            trail.push(note);
        }
    }
    let new = Remark.durable(disk.open(), "f").renamed("Note", "Remark");
    assert_eq!(new.info("r").await.unwrap().node, "Remark");
    assert_eq!(finished(new.answer("r", &asked.id, "ok").await), ["ok"]);
}

#[tokio::test]
async fn a_rename_holds_at_every_depth_of_a_recursion() {
    struct Deeper(fn() -> BoxNode<Trail>);
    #[node(batch, checkpoint)]
    impl Deeper {
        fn prep(trail: &Trail) -> Vec<Trail> {
            Vec::from_iter((trail.len() < 3).then(|| vec![String::new(); trail.len() + 1]))
        }

        fn flow(&self) -> BoxNode<Trail> {
            self.0()
        }

        fn post(_: &mut Trail, _: Vec<Trail>) {}
    }
    fn old() -> BoxNode<Trail> {
        named!(down = Deeper(old); down >> Note).boxed()
    }
    fn new() -> BoxNode<Trail> {
        named!(down = Deeper(new), ask = Note; down >> ask).boxed()
    }
    let disk = Disk::new();
    let asked = question(old().durable(disk.open(), "f").start("r", vec![]).await);
    let new = new().durable(disk.open(), "f");
    let new = new.renamed("Note", "ask").renamed("down/Note", "down/ask");
    let path = &open_questions(&new, "r").await[0].path;
    assert_eq!(path, "down[0]/down[0]/down[0]/ask");
    let next = question(new.answer("r", &asked.id, "ok").await);
    assert_eq!(next.path, "down[0]/down[0]/ask");
}

#[tokio::test]
async fn a_worker_grants_no_more_tries_after_a_rename() {
    struct Flaky(Calls, Duration);
    #[node(attempts = 3, wait = self.1)]
    impl Flaky {
        fn exec(&self, cx: &NodeContext) -> Result<String, String> {
            self.0.call("try", cx).and(Err("down".to_owned()))
        }

        fn post(trail: &mut Trail, word: String) {
            trail.push(word);
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let flaky = || Flaky(calls.clone(), Duration::ZERO);
    let old = named!(a = flaky(); a).durable(disk.open(), "f");
    old.start("r", vec![]).enqueue().await.unwrap();
    let retrying = std::sync::Arc::new(Notify::new());
    let told = retrying.clone();
    let worker = old.worker().observe(move |event| {
        if let EventKind::Retrying { .. } = event.kind() {
            told.notify_one();
        }
    });
    worker.run_until(retrying.notified()).await.unwrap();
    assert_eq!(old.status("r").await.unwrap(), Status::Ready);

    let new = named!(b = flaky(); b).durable(disk.open(), "f");
    let new = new.renamed("a", "b");
    new.worker().run_until(new.wait("r")).await.unwrap();
    assert_eq!(fails(new.wait("r").await, ErrorKind::Failed).path(), "b");
    assert_one_key(&calls, "try", 3);
}

#[tokio::test]
async fn a_fork_of_an_old_step_is_renamed_and_migrated() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Log {
        words: Trail,
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let old = three_steps(&calls).durable(disk.open(), "f");
    finished(old.start("r", vec![]).await);

    let add = |log: &mut Log| log.words.push("new".to_owned());
    let new = named!(x = add, y = add; x >> y)
        .durable(disk.open(), "f")
        .renamed("a", "x")
        .migrate(2, |json| {
            *json = serde_json::json!({ "words": json.take() })
        })
        .renamed("b", "y");
    new.fork("r", 1, "fork").await.unwrap();
    assert_eq!(finished(new.resume("fork").await).words, ["a", "new"]);
    assert_eq!(steps(&new, "fork").await, ["1 x default", "2 y default"]);
}

#[tokio::test]
async fn a_gate_moves_into_a_nested_flow_and_out_again() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let flat = named!(a = calls.work("a"); a >> Note).durable(disk.open(), "f");
    let review = named!(b = calls.work("b"); b >> Note);
    let nested = named!(a = calls.work("a"), review = review; a >> review);
    let nested = nested
        .durable(disk.open(), "f")
        .renamed("Note", "review/Note");
    let back = flat
        .renamed("Note", "review/Note")
        .renamed("review/Note", "Note");

    let asked = question(flat.start("in", vec![]).await);
    nested.update("in", |_| ()).await.unwrap();
    let again = question(nested.resume("in").await);
    assert_eq!((&again.id, &*again.path), (&asked.id, "review/Note"));
    assert_eq!(
        finished(nested.answer("in", &asked.id, "ok").await),
        ["a", "ok"]
    );

    let asked = question(nested.start("out", vec![]).await);
    assert_eq!(open_questions(&back, "out").await[0].path, "Note");
    let state = finished(back.answer("out", &asked.id, "ok").await);
    assert_eq!(state, ["a", "b", "ok"]);
}

#[tokio::test]
async fn a_batch_that_moves_inside_a_sub_flow_keeps_its_work_through_further_failures() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let shout = || Shout(calls.clone(), Inbox::of(&["p", "q", "r"]));
    for name in ["q", "r", "z"] {
        calls.fail_once(name);
    }
    let old = named!(a = calls.work("a"), old = shout(); a >> old);
    let old = for_each(&["x"], old).durable(disk.open(), "f");
    fails(old.start("r", vec![]).await, ErrorKind::Failed);

    let nest = named!(new = shout(), z = calls.work("z"); new >> z);
    let new = for_each(&["x"], named!(a = calls.work("a"), nest = nest; a >> nest));
    let new = new
        .durable(disk.open(), "f")
        .renamed("Each/old", "Each/nest/new");
    let error = fails(new.wait("r").await, ErrorKind::Failed);
    assert_eq!(error.path(), "Each[0]/nest/new[1]");
    fails(new.resume("r").await, ErrorKind::Failed);
    fails(new.resume("r").await, ErrorKind::Failed);
    assert_eq!(finished(new.resume("r").await), ["x a P Q R z"]);
    assert_eq!(calls.names(), ["a", "p", "q", "q", "r", "r", "z", "z"]);
    for name in ["q", "r", "z"] {
        assert_one_key(&calls, name, 2);
    }
}

#[tokio::test]
async fn a_node_that_moves_out_of_a_flow_gives_no_key_twice() {
    #[derive(Action)]
    enum Round {
        Again,
        Enough,
    }
    fn count(trail: &mut Trail) -> Round {
        match trail.len() {
            ..6 => Round::Again,
            _ => Round::Enough,
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let nest = named!(b = calls.work("b"); b);
    let old = named!(a = calls.work("a"), nest = nest;
        a >> nest >> count; count - "again" >> a; count - "enough" >> return);
    let old = old.durable(disk.open(), "f");
    let stopped = old.start("r", vec![]).max_steps(4).await;
    fails(stopped, ErrorKind::OutOfSteps);

    let new = named!(a = calls.work("a"), b = calls.work("b");
        a >> b >> count; count - "again" >> a; count - "enough" >> return);
    let new = new.durable(disk.open(), "f").renamed("nest/b", "b");
    assert_eq!(finished(new.resume("r").await).len(), 6);
    assert_eq!(paths(&new, "r").await, ["a", "b", "count"].repeat(3));
    let keys = [calls.keys("a"), calls.keys("b")].concat();
    assert_eq!(HashSet::<_>::from_iter(keys).len(), 6);
}

#[tokio::test]
async fn a_fan_out_moves_only_as_a_whole() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let b = || calls.saved_work("b");
    let old = named!(b = b(); [b, Note]).durable(disk.open(), "f");
    let asked = question(old.start("r", vec![]).await);

    let parted = named!(b = b(), nest = flow! { Note }; b >> nest).durable(disk.open(), "f");
    let misfits = parted.renamed("Note", "nest/Note").check().await.unwrap();
    assert_says(&misfits[0].1, "branches are now in different flows");

    let whole = named!(nest = named!(b = b(); [b, Note]); nest).durable(disk.open(), "f");
    let whole = whole.renamed("Note", "nest/Note").renamed("b", "nest/b");
    assert_eq!(
        finished(whole.answer("r", &asked.id, "ok").await),
        ["b", "ok"]
    );
    assert_eq!(calls.count("b"), 1);
}

#[tokio::test]
async fn a_rename_that_does_not_fit_is_refused_with_its_cause() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let each = for_each(&["x"], named!(c = calls.work("c"); c));
    let runs = named!(a = calls.work("a"), b = calls.work("b"), each = each; a >> b >> each);
    let runs = runs.durable(disk.open(), "f");
    runs.start("r", vec![]).enqueue().await.unwrap();
    let cases: [(&[(&str, &str)], &str); 14] = [
        (&[("x", "y")], "has no node `y`"),
        (&[("x", "a"), ("a", "y")], "has no node `y`"),
        (&[("x", "c")], "has no node `c`"),
        (&[("x", "each"), ("x/y", "each/y")], "has no node `each/y`"),
        (&[("a", "b")], "still has a node `a`"),
        (&[("a", "b"), ("b", "a")], "still has a node `b`"),
        (&[("x", "a"), ("y", "a")], "`a` in two renames"),
        (&[("x", "a"), ("x", "b")], "`x` in two renames"),
        (&[("x", "each/c")], "into or out of a sub-flow"),
        (&[("each[0]/x", "each[0]/c")], "leave out indices"),
        (&[("", "a")], "needs two paths"),
        (&[("x", "each/")], "needs two paths"),
        (&[("a", "a")], "the same path twice"),
        (&[("each", "each/c")], "into itself"),
    ];
    for (renames, cause) in cases {
        let add = |runs: Durable<Trail>, (old, new): &(&str, &str)| runs.renamed(old, new);
        let runs = renames.iter().fold(runs.clone(), add);
        let errors = [
            runs.start("new", vec![]).await.unwrap_err(),
            runs.resume("r").await.unwrap_err(),
            runs.check().await.unwrap_err(),
            runs.worker().run().await.unwrap_err(),
            runs.wait("r").await.unwrap_err(),
            runs.status("r").await.unwrap_err(),
            runs.history("r").await.unwrap_err(),
        ];
        for error in errors {
            assert_eq!(error.kind(), ErrorKind::Incompatible);
            assert_says(&error, cause);
        }
    }
    assert_eq!(runs.list().await.unwrap(), [("r".into(), Status::Ready)]);
    assert!(calls.names().is_empty());
}
