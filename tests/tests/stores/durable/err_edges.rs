use pocketflow::prelude::*;
use pocketflow::{Durable, Error, ErrorKind};

use crate::durable::fixtures::*;
use crate::durable::waits::Parcel;

/// Notes the error, unless its own call fails.
struct Handle(Calls);

#[node]
impl Handle {
    fn prep(_: &Trail, error: Error) -> String {
        format!(
            "{:?} at {} after {}: {error}",
            error.kind(),
            error.path(),
            error.attempts()
        )
    }
    fn exec(&self, _: &str, cx: &NodeContext) -> Result<String, String> {
        self.0.call("handle", cx)
    }
    fn post(trail: &mut Trail, note: String, _: String) {
        trail.push(note);
    }
}

async fn history(runs: &Durable<Trail>) -> Vec<String> {
    let steps = runs.history("r").await.unwrap();
    steps
        .iter()
        .map(|step| format!("{} {}", step.path, step.action))
        .collect()
}

#[tokio::test]
async fn the_error_and_what_the_node_wrote_are_saved_and_it_does_not_run_again() {
    fn half(trail: &mut Trail) -> Result<(), &'static str> {
        trail.push("half".into());
        Err("torn")
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || {
        let (first, handle) = (calls.work("first"), Handle(calls.clone()));
        let inner = flow! { first >> half };
        flow! { inner - Err >> handle }.durable(disk.open(), "f")
    };
    calls.fail_once("handle");
    open().start("r", Trail::new()).await.unwrap_err();
    let note = "Failed at inner/half after 1: `inner/half` failed in post: torn";
    assert_eq!(finished(open().resume("r").await), ["first", "half", note]);
    assert_eq!(
        history(&open()).await,
        ["inner/first default", "inner Err", "handle default"]
    );
}

#[tokio::test]
async fn the_questions_and_checkpoints_of_a_failed_fan_out_are_withdrawn() {
    let calls = Calls::default();
    let (saved, fails) = (calls.saved_work("saved"), calls.saved_work("fails"));
    let each = for_each(&["a", "b"], flow! { Note });
    let again = Note;
    let flow = flow! { [Note, each, saved, fails] - Err >> again >> [Note, each, saved, fails] };
    let runs = flow.durable(in_memory(), "f");
    calls.fail_once("fails");
    let asked = questions(runs.start("r", Trail::new()).await);
    assert_eq!(
        Vec::from_iter(asked.iter().map(|question| &question.path)),
        ["again"]
    );
    assert_eq!(runs.info("r").await.unwrap().questions, asked);
    assert_eq!(
        questions(runs.answer("r", &asked[0].id, "go").await).len(),
        3
    );
    let keys = calls.keys("saved");
    assert!(keys.len() == 2 && keys[0] != keys[1]);
}

#[tokio::test]
async fn a_question_asked_before_the_failure_takes_no_answer_after_it() {
    let calls = Calls::default();
    let fails = calls.work("fails");
    let each = for_each(&["a"], flow! { Note >> fails });
    let flow = flow! { [Note, each] - Err >> Parcel };
    let runs = flow.durable(in_memory(), "f");
    calls.fail_once("fails");
    let asked = questions(runs.start("r", Trail::new()).await);
    let (inner, outer): (Vec<_>, Vec<_>) = asked.iter().partition(|asked| asked.path != "Note");
    assert_eq!(questions(runs.answer("r", &inner[0].id, "go").await), []);
    let late = runs.answer("r", &outer[0].id, "late").await.unwrap_err();
    assert_eq!(late.kind(), ErrorKind::NotAsked);
}

#[tokio::test]
async fn one_items_err_edge_leaves_the_questions_of_the_others() {
    let calls = Calls::default();
    let work = calls.work("work");
    let flow = for_each(
        &["a", "b", "c"],
        flow! { Note >> work; work - Err >> Approve - _ >> return },
    );
    let runs = flow.durable(in_memory(), "f");
    let asked = questions(runs.start("r", Trail::new()).await);
    calls.fail_once("work");
    let asked = questions(runs.answer("r", &asked[1].id, "go").await);
    let paths = Vec::from_iter(asked.iter().map(|question| &question.path));
    assert_eq!(paths, ["Each[0]/Note", "Each[1]/Approve", "Each[2]/Note"]);
}

#[tokio::test]
async fn a_refused_answer_or_signal_takes_no_edge() {
    let flow = flow! { Note >> Parcel; Note - Err >> return; Parcel - Err >> Parcel };
    let runs = flow.durable(in_memory(), "f");
    let asked = questions(runs.start("r", Trail::new()).await).remove(0);
    let refused = runs.answer("r", &asked.id, "").await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::BadAnswer);
    runs.send("r", "parcel", "").await.unwrap();
    runs.send("r", "parcel", "box").await.unwrap();
    let refused = runs.answer("r", &asked.id, "ok").await.unwrap_err();
    assert_eq!(
        (refused.kind(), refused.path()),
        (ErrorKind::BadAnswer, "Parcel")
    );
    assert_eq!(finished(runs.resume("r").await), ["ok", "box"]);
    assert_eq!(history(&runs).await, ["Note default", "Parcel default"]);
}

#[tokio::test]
async fn a_run_may_end_on_an_err_edge() {
    let calls = Calls::default();
    let work = calls.work("work");
    let runs = flow! { work - Err >> return }.durable(in_memory(), "f");
    calls.fail_once("work");
    finished(runs.start("r", Trail::new()).await);
    assert_eq!(history(&runs).await, ["work Err"]);
}

#[tokio::test]
async fn a_saved_error_gives_the_text_of_its_cause_as_its_source() {
    fn note(trail: &mut Trail, error: Error) {
        let source = error.source().map(ToString::to_string);
        trail.push(format!("{error} | {source:?}"));
    }
    fn fails(_: &mut Trail) -> Result<(), &'static str> {
        Err("no file: `a.txt`")
    }
    struct Kept;
    #[node(keep_going, attempts = 2)]
    impl Kept {
        fn exec() -> anyhow::Result<()> {
            Err(anyhow::anyhow!("refused").context("no reply"))
        }
        fn post(trail: &mut Trail, result: Result<(), Error>) {
            note(trail, result.unwrap_err());
        }
    }
    struct Slow;
    #[node(keep_going, timeout = "1ms")]
    impl Slow {
        async fn exec() {
            std::future::pending().await
        }
        fn post(trail: &mut Trail, result: Result<(), Error>) {
            assert!(result.unwrap_err().source().is_none());
            trail.push("no source".into());
        }
    }
    let runs = flow! { Kept >> Slow >> fails; fails - Err >> note }.durable(in_memory(), "f");
    assert_eq!(
        finished(runs.start("r", Trail::new()).await),
        [
            r#"`Kept` failed in exec after 2 tries: no reply: refused | Some("no reply: refused")"#,
            "no source",
            r#"`fails` failed in post: no file: `a.txt` | Some("no file: `a.txt`")"#,
        ]
    );
}

#[tokio::test]
async fn edges_and_keep_going_get_the_saved_form_but_fallback_and_a_run_within_get_the_cause() {
    fn note(trail: &mut Trail, error: Error) {
        let has_cause = error.downcast_ref::<std::fmt::Error>().is_some();
        trail.push(format!("{} {has_cause}", error.path()));
    }
    fn fails(_: &mut Trail) -> std::fmt::Result {
        Err(std::fmt::Error)
    }
    struct Kept;
    #[node(keep_going)]
    impl Kept {
        fn exec() -> std::fmt::Result {
            Err(std::fmt::Error)
        }
        fn post(trail: &mut Trail, result: Result<(), Error>) {
            note(trail, result.unwrap_err());
        }
    }
    struct Covered;
    #[node]
    impl Covered {
        fn exec() -> Result<Trail, std::fmt::Error> {
            Err(std::fmt::Error)
        }
        async fn fallback(error: Error, cx: &NodeContext) -> Result<Trail, Error> {
            let mut trail = Trail::new();
            note(&mut trail, error);
            let inner = flow! { Kept >> fails; fails - Err >> note };
            inner.run(&mut trail).within(cx).await?;
            Ok(trail)
        }
        fn post(trail: &mut Trail, notes: Trail) {
            trail.extend(notes);
        }
    }
    let flow = flow! { Covered >> Kept >> fails; fails - Err >> note };
    assert_eq!(
        finished(
            flow.durable(in_memory(), "f")
                .start("r", Trail::new())
                .await
        ),
        [
            "Covered true",
            "Covered/Kept true",
            "Covered/fails true",
            "Kept false",
            "fails false"
        ]
    );
}
