use std::sync::mpsc;

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, EventKind};
use pocketflow_tests::Recorder;

use crate::durable::fixtures::*;

/// Waits for `future` from inside an observer, which holds up the run meanwhile.
fn wait_for<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let runtime = || {
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
    };
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(future)).join().unwrap())
}

#[tokio::test]
async fn each_call_tells_its_own_steps_with_the_runs_id() {
    let (disk, recorder) = (Disk::new(), Recorder::default());
    let runs = refund(&Calls::default()).durable(disk.open(), "f");
    let asked = question(runs.start("r", vec![]).observe(recorder.observer()).await);
    finished(
        runs.answer("r", &asked.id, "approved")
            .observe(recorder.observer())
            .await,
    );
    finished(runs.resume("r").observe(recorder.observer()).await);
    assert_eq!(
        recorder.outline(),
        [
            "started quote",
            "finished quote",
            "started Approve",
            "asked Approve",
            "ended",
            "started Approve",
            "finished Approve",
            "started pay",
            "finished pay",
            "ended",
            "ended"
        ]
    );
    assert!(
        recorder
            .events()
            .iter()
            .all(|event| event.run_id() == Some("r"))
    );
}

#[tokio::test]
async fn a_step_is_in_the_file_when_it_is_told_as_finished() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || three_steps(&calls).durable(disk.open(), "f");
    let (reader, (sender, seen)) = (open(), mpsc::channel());
    let drive = open().start("r", vec![]).observe(move |event| {
        if let EventKind::Finished { .. } = event.kind() {
            sender
                .send(wait_for(reader.state("r")).unwrap().concat())
                .unwrap();
        }
    });
    finished(drive.await);
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), ["a", "ab", "abc"]);
}

#[tokio::test]
async fn a_question_can_be_answered_as_soon_as_it_is_told() {
    let disk = Disk::new();
    let open = || for_each(&["x", "y"], Note).durable(disk.open(), "f");
    let other = open();
    let drive = open().start("r", vec![]).observe(move |event| {
        if let EventKind::Asked { question, .. } = event.kind() {
            wait_for(other.answer("r", &question.id, "now").enqueue()).unwrap();
        }
    });
    assert_eq!(finished(drive.await), ["x now", "y now"]);
}

#[tokio::test]
async fn a_step_that_cannot_be_saved_is_never_told_as_finished() {
    fn divide(number: &mut f64) {
        *number /= 0.0;
    }
    let (disk, recorder) = (Disk::new(), Recorder::default());
    let runs = flow! { divide }.durable(disk.open(), "f");
    fails(
        runs.start("r", 1.0).observe(recorder.observer()).await,
        ErrorKind::Store,
    );
    assert_eq!(
        recorder.outline(),
        ["started divide", "failed divide", "ended"]
    );
}

#[tokio::test]
async fn a_refused_request_is_told_as_a_failure() {
    let (disk, recorder) = (Disk::new(), Recorder::default());
    let runs = Note.durable(disk.open(), "f");
    fails(
        runs.resume("r").observe(recorder.observer()).await,
        ErrorKind::NotFound,
    );
    assert_eq!(recorder.outline(), ["failed", "ended"]);
}
