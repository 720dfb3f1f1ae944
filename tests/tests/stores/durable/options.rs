//! An option holds, or is refused.

use std::time::Duration;

use futures_util::FutureExt;
use pocketflow::prelude::*;
use pocketflow::{Drive, ErrorKind, Recording, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::{HOUR, Working};

#[tokio::test]
async fn an_enqueued_step_limit_comes_before_that_of_a_worker() {
    let runs = three_steps(&Calls::default()).durable(in_memory(), "f");
    let start = |id| runs.start(id, Trail::new());
    start("less").max_steps(1).enqueue().await.unwrap();
    start("more").max_steps(3).enqueue().await.unwrap();
    start("none").enqueue().await.unwrap();
    let worker = Working::start(runs.worker().max_steps(2));
    for (id, done) in [("less", 1), ("none", 2)] {
        fails(runs.wait(id).await, ErrorKind::OutOfSteps);
        assert_eq!(runs.state(id).await.unwrap().len(), done);
    }
    finished(runs.wait("more").await);
    worker.shut_down().await;
}

#[tokio::test]
async fn a_saved_step_limit_holds_for_callers_and_forks_until_another_is_given() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "f");
    let start = runs.start("r", Trail::new());
    start.max_steps(1).enqueue().await.unwrap();
    runs.resume("r").timeout(HOUR).enqueue().await.unwrap();

    let runs = three_steps(&calls).durable(disk.open(), "f");
    for id in ["copy", "own", "raised"] {
        runs.fork("r", 0, id).await.unwrap();
    }
    for id in ["r", "copy"] {
        fails(runs.resume(id).await, ErrorKind::OutOfSteps);
        assert_eq!(runs.state(id).await.unwrap(), ["a"]);
    }
    finished(runs.resume("own").max_steps(3).await);
    runs.resume("raised").max_steps(3).enqueue().await.unwrap();
    finished(runs.resume("raised").await);
}

#[tokio::test]
async fn the_limit_of_an_awaited_call_is_not_saved() {
    let runs = three_steps(&Calls::default()).durable(in_memory(), "f");
    let start = runs.start("r", Trail::new()).max_steps(1);
    fails(start.await, ErrorKind::OutOfSteps);
    finished(runs.resume("r").await);
}

#[tokio::test]
async fn an_enqueued_answer_brings_its_limit() {
    let runs = refund(&Calls::default()).durable(in_memory(), "f");
    let asked = question(runs.start("r", Trail::new()).await);
    let answer = runs.answer("r", &asked.id, Decision::Approved);
    answer.max_steps(1).enqueue().await.unwrap();
    let error = fails(runs.resume("r").await, ErrorKind::OutOfSteps);
    assert_eq!(error.path(), "pay");
}

#[tokio::test]
async fn an_enqueued_time_limit_stops_the_run_on_a_worker() {
    async fn hang(_: &mut Trail) {
        tokio::time::pause();
        tokio::time::advance(2 * HOUR).await;
        tokio::time::resume();
        std::future::pending().await
    }
    let runs = flow! { hang }.durable(in_memory(), "f");
    let start = runs.start("r", Trail::new());
    start.timeout(HOUR).enqueue().await.unwrap();
    let worker = Working::on(&runs);
    let error = fails(runs.wait("r").await, ErrorKind::OutOfTime);
    assert_eq!(error.path(), "hang");
    worker.shut_down().await;
}

#[tokio::test]
async fn enqueue_refuses_what_it_cannot_save_and_writes_nothing() {
    let runs = three_steps(&Calls::default()).durable(in_memory(), "f");
    let (start, recording) = (|| runs.start("r", Trail::new()), Recording::new());
    for (name, drive) in [
        ("`observe`", start().observe(|_| {})),
        ("`answer_with`", start().answer_with(async |_| true)),
        (
            "`cancel_on`",
            start().cancel_on(std::future::pending::<()>()),
        ),
        ("`record`", start().record(&recording)),
        ("`replay`", start().replay(&recording)),
        ("`reuse`", start().reuse(&recording)),
    ] {
        assert_says(&fails(drive.enqueue().await, ErrorKind::Failed), name);
    }
    assert_eq!(runs.list().await.unwrap(), []);
}

#[tokio::test]
async fn a_builder_method_after_the_first_poll_gives_an_error() {
    type Method = fn(Drive<'static, Trail>) -> Drive<'static, Trail>;
    let methods: [Method; 5] = [
        |drive| drive.max_steps(1),
        |drive| drive.timeout(Duration::ZERO).budget("tokens", 1),
        |drive| drive.tag("key", "value"),
        |drive| drive.record(&Recording::new()),
        |drive| drive.or_resume(),
    ];
    let runs = Hold::new(&Calls::default()).durable(in_memory(), "f");
    let polled = |id: usize| {
        let mut drive = runs.start(id.to_string(), Trail::new());
        assert!((&mut drive).now_or_never().is_none());
        drive
    };
    for (id, method) in methods.into_iter().enumerate() {
        let error = fails(method(polled(id)).await, ErrorKind::Failed);
        assert_says(&error, "already been polled");
    }
    let error = fails(polled(5).enqueue().await, ErrorKind::Failed);
    assert_says(&error, "already been polled");
    fails(polled(6).stream().await, ErrorKind::Failed);
}

#[tokio::test]
async fn or_resume_starts_a_run_revives_it_after_a_failure_and_then_reports_it() {
    let calls = Calls::default();
    let runs = three_steps(&calls).durable(in_memory(), "f");
    calls.fail_once("b");
    let start = |word| runs.start("r", trail(&[word])).or_resume();
    fails(start("first").await, ErrorKind::Failed);
    for _ in 0..2 {
        assert_eq!(finished(start("later").await), ["first", "a", "b", "c"]);
    }
    start("later").enqueue().await.unwrap();
    assert_eq!(runs.status("r").await.unwrap(), Status::Finished);
    assert_eq!(calls.names(), ["a", "b", "b", "c"]);

    let error = fails(runs.resume("r").or_resume().await, ErrorKind::Failed);
    assert_says(&error, "only follow `start`");
}

#[tokio::test]
async fn or_resume_undoes_cancel_on_but_never_cancel() {
    let hold = Hold::new(&Calls::default());
    let runs = hold.between_steps().durable(in_memory(), "f");
    let start = |id| runs.start(id, Trail::new()).or_resume();
    let stopped = start("stopped").cancel_on(hold.entered());
    fails(stopped.await, ErrorKind::Cancelled);
    hold.release();
    assert_eq!(finished(start("stopped").await), ["a", "hold", "b"]);

    start("cancelled").enqueue().await.unwrap();
    runs.cancel("cancelled").await.unwrap();
    fails(start("cancelled").await, ErrorKind::Cancelled);
    fails(start("cancelled").enqueue().await, ErrorKind::Cancelled);
    assert_eq!(runs.status("cancelled").await.unwrap(), Status::Cancelled);
}

#[tokio::test]
async fn or_resume_enqueues_a_run_that_has_a_driver_but_cannot_drive_it() {
    let hold = Hold::new(&Calls::default());
    let runs = hold.between_steps().durable(in_memory(), "f");
    let start = || runs.start("r", Trail::new()).or_resume();
    let driver = tokio::spawn(start());
    hold.entered().await;
    fails(start().await, ErrorKind::Busy);
    start().tag("key", "value").enqueue().await.unwrap();
    hold.release();
    assert_eq!(finished(driver.await.unwrap()), ["a", "hold", "b"]);
    assert_eq!(runs.info("r").await.unwrap().tags["key"], "value");
}

#[tokio::test]
async fn callers_that_race_with_or_resume_make_one_run() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || three_steps(&calls).durable(disk.open(), "f");
    let stores = [open(), open(), open()];
    let starts = (stores.iter()).map(|runs| runs.start("r", Trail::new()).or_resume().enqueue());
    futures_util::future::try_join_all(starts).await.unwrap();
    assert_eq!(finished(open().resume("r").await), ["a", "b", "c"]);
}

#[tokio::test]
async fn or_resume_grants_no_more_tries_to_a_run_that_has_not_stopped() {
    struct Flaky(Calls, Hold);
    #[node(attempts = 3)]
    impl Flaky {
        async fn exec(&self, cx: &NodeContext) -> Result<String, String> {
            self.0.call(&cx.attempt().to_string(), cx)?;
            self.1.pass(cx).await
        }
        fn post(_: &mut Trail, _: String) {}
    }
    let (calls, hold) = (Calls::default(), Hold::new(&Calls::default()));
    let runs = Flaky(calls.clone(), hold.clone()).durable(in_memory(), "f");
    calls.fail_once("1");
    let driver = tokio::spawn(runs.start("r", Trail::new()));
    hold.entered().await;
    driver.abort();
    driver.await.unwrap_err();
    hold.release();
    finished(runs.start("r", Trail::new()).or_resume().await);
    assert_eq!(calls.names(), ["1", "2", "2"]);
}
