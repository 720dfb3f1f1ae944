use std::time::SystemTime;

use pocketflow::prelude::*;
use pocketflow::{Durable, ErrorKind, Outcome, Status};

use crate::durable::fixtures::*;

#[tokio::test]
async fn a_finished_run_is_reported_again_without_running() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    assert_eq!(finished(runs.start("r", vec![]).await), ["a", "b", "c"]);
    assert_eq!(runs.status("r").await.unwrap(), Status::Finished);
    assert_eq!(runs.state("r").await.unwrap(), ["a", "b", "c"]);
    assert_eq!(finished(runs.resume("r").await), ["a", "b", "c"]);
    assert_eq!(calls.names(), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_paused_run_is_reported_again_without_running() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = refund(&calls).durable(disk.open(), "f");
    let first = runs.start("r", vec![]).await.unwrap();
    assert!(matches!(&first, Outcome::Paused { state, .. } if state == &["quote"]));
    assert_eq!(runs.resume("r").max_steps(0).await.unwrap(), first);
    assert_eq!(open_questions(&runs, "r").await, questions(Ok(first)));
    assert_eq!(calls.names(), ["quote"]);
}

#[tokio::test]
async fn a_single_node_can_be_durable_and_its_action_is_stored() {
    let disk = Disk::new();
    let runs: Durable<Trail, Decision> = Approve.durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    assert_eq!(asked.path, "Approve");
    let outcome = runs.answer("r", &asked.id, "rejected").await.unwrap();
    assert!(matches!(
        outcome,
        Outcome::Finished {
            action: Decision::Rejected,
            ..
        }
    ));
    assert_eq!(runs.resume("r").await.unwrap(), outcome);
}

#[tokio::test]
async fn history_lists_each_step_with_its_path_action_and_time() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (inner, left, right) = (refund(&calls), calls.work("l"), calls.work("r"));
    let each = for_each(&["x"], three_steps(&calls));
    let runs = flow! { inner >> [left, right] >> each }.durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).await);
    finished(runs.answer("r", &asked.id, "approved").await);
    assert_eq!(
        steps(&runs, "r").await,
        [
            "1 inner/quote default",
            "2 inner/Approve approved",
            "3 inner/pay default",
            "4 [left, right] default",
            "5 each default"
        ]
    );
    let history = runs.history("r").await.unwrap();
    assert!(
        history
            .iter()
            .all(|step| step.time > SystemTime::UNIX_EPOCH)
    );
}

#[tokio::test]
async fn an_id_that_is_taken_is_refused_and_its_run_is_kept() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = refund(&calls).durable(disk.open(), "f");
    let asked = questions(runs.start("r", vec![]).await);
    fails(
        runs.start("r", trail(&["other"])).await,
        ErrorKind::AlreadyExists,
    );
    fails(
        runs.start("r", vec![]).enqueue().await,
        ErrorKind::AlreadyExists,
    );
    assert_eq!(runs.state("r").await.unwrap(), ["quote"]);
    assert_eq!(open_questions(&runs, "r").await, asked);
}

#[tokio::test]
async fn every_method_reports_a_missing_run() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "notes");
    for result in [
        runs.resume("lost").await.map(drop),
        runs.resume("lost").enqueue().await,
        runs.answer("lost", "q", "yes").await.map(drop),
        runs.status("lost").await.map(drop),
        runs.state("lost").await.map(drop),
        runs.history("lost").await.map(drop),
        runs.fork("lost", 0, "new").await,
        runs.delete("lost").await,
    ] {
        assert_says(&fails(result, ErrorKind::NotFound), r#""lost" of "notes""#);
    }
    assert_eq!(runs.list().await.unwrap(), []);
}

#[tokio::test]
async fn the_list_gives_every_status_oldest_first() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = refund(&calls).durable(disk.open(), "f");
    runs.start("ready", vec![]).enqueue().await.unwrap();
    let asked = questions(runs.start("paused", vec![]).await);
    finished(
        runs.start("finished", vec![])
            .answer_with(|_| async { "approved" })
            .await,
    );
    fails(
        runs.start("cancelled", vec![]).cancel_on(async {}).await,
        ErrorKind::Cancelled,
    );
    calls.fail_once("quote");
    let error = fails(runs.start("failed", vec![]).await, ErrorKind::Failed);

    let (ids, statuses): (Vec<_>, Vec<_>) = runs.list().await.unwrap().into_iter().unzip();
    assert_eq!(ids, ["ready", "paused", "finished", "cancelled", "failed"]);
    assert!(
        matches!(
            &statuses[..],
            [Status::Ready, Status::Paused { questions, .. }, Status::Finished, Status::Cancelled, Status::Failed { message, .. }]
                if *questions == asked && *message == error.to_string()
        ),
        "{statuses:?}"
    );
}

#[tokio::test]
async fn a_deleted_run_leaves_nothing_to_a_new_run_with_its_id() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let work = calls.saved_work("work");
    let runs = flow! { [work, Note] }.durable(disk.open(), "f");
    let old = question(runs.start("r", vec![]).await);
    runs.delete("r").await.unwrap();
    fails(runs.status("r").await, ErrorKind::NotFound);
    question(runs.start("r", vec![]).await);
    fails(runs.answer("r", &old.id, "late").await, ErrorKind::NotAsked);
    assert_eq!(calls.count("work"), 2);
}

#[tokio::test]
async fn an_enqueued_start_runs_nothing_until_it_is_resumed() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    runs.start("r", trail(&["in"])).enqueue().await.unwrap();
    runs.resume("r").enqueue().await.unwrap();
    assert_eq!(runs.status("r").await.unwrap(), Status::Ready);
    assert_eq!(runs.state("r").await.unwrap(), ["in"]);
    assert!(calls.names().is_empty() && steps(&runs, "r").await.is_empty());
    let task = tokio::spawn(runs.resume("r"));
    drop(runs);
    assert_eq!(finished(task.await.unwrap()), ["in", "a", "b", "c"]);
}

#[tokio::test]
async fn an_enqueued_resume_makes_only_a_stopped_run_ready() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = refund(&calls).durable(disk.open(), "f");
    calls.fail_once("quote");
    fails(runs.start("r", vec![]).await, ErrorKind::Failed);
    runs.resume("r").enqueue().await.unwrap();
    assert_eq!(runs.status("r").await.unwrap(), Status::Ready);

    let asked = question(runs.resume("r").await);
    runs.resume("r").enqueue().await.unwrap();
    assert_eq!(open_questions(&runs, "r").await[0], asked);

    finished(runs.answer("r", &asked.id, "rejected").await);
    runs.resume("r").enqueue().await.unwrap();
    assert_eq!(runs.status("r").await.unwrap(), Status::Finished);
}

#[test]
fn a_run_can_be_driven_without_a_runtime() {
    let disk = Disk::new();
    let runs = Note.durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).blocking());
    assert_eq!(
        finished(runs.answer("r", &asked.id, "hi").blocking()),
        ["hi"]
    );
}

#[tokio::test]
async fn ids_and_names_are_any_text_and_never_mix() {
    let long = "long ".repeat(20_000);
    let longer = format!("{long}er");
    let texts = [
        "",
        " ",
        "\0",
        "a",
        "A",
        "a\0",
        "a\0b",
        "it's \"so\"",
        "%",
        "a/b\n",
        "1",
        "01",
        "1.0",
        "é",
        "e\u{301}",
        "🦀",
        &long,
        &longer,
    ];
    let disk = Disk::new();
    let store = disk.open();
    let named = |name| Note.durable(store.clone(), name);
    for text in texts {
        named("ids")
            .start(text, trail(&[text]))
            .enqueue()
            .await
            .unwrap();
        named(text)
            .start("r", trail(&[text]))
            .enqueue()
            .await
            .unwrap();
    }
    let listed = named("ids").list().await.unwrap();
    assert!(listed.iter().map(|run| &run.0).eq(texts));
    for text in texts {
        assert_eq!(named(text).list().await.unwrap().len(), 1);
        assert_eq!(named(text).state("r").await.unwrap(), [text]);
        assert_eq!(question(named("ids").resume(text).await).value, text);
        named("ids").delete(text).await.unwrap();
    }
}
