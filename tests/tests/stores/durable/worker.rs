use pocketflow::prelude::*;
use pocketflow::{ErrorKind, EventKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

#[tokio::test]
async fn a_worker_takes_a_run_through_every_kind_of_wait() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let open = || flow! { Hurry >> Parcel >> Nap }.durable(clock.open(&disk), "runs");
    let (worker, runs) = (Working::on(&open()), open());
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    let asked = question(runs.wait("a").await);
    runs.answer("a", asked.id, "yes").enqueue().await.unwrap();
    assert_eq!(waits(runs.wait("a").await).1, ["parcel"]);
    runs.send("a", "parcel", "box").await.unwrap();

    let waiting = tokio::spawn({
        let runs = runs.clone();
        async move { runs.wait("a").await }
    });
    until_paused(&runs, "a").await;
    clock.advance(3 * HOUR);
    assert_eq!(finished(waiting.await.unwrap()), ["yes", "box", "woke"]);
    assert_eq!(
        worker
            .events(|kind| matches!(kind, EventKind::Asked { .. }))
            .len(),
        1
    );
    worker.shut_down().await;
}

fn sign(trail: &mut Trail, cx: &NodeContext) {
    trail.push(format!("{} {}", cx.run_id().unwrap(), cx.path()));
}

#[tokio::test]
async fn runs_begin_longest_ready_first_and_know_where_they_are() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = flow! { sign >> Nap }.durable(clock.open(&disk), "runs");
    waits(runs.start("slept", trail(&[])).await);
    for id in ["b", "a", "c"] {
        runs.start(id, trail(&[])).enqueue().await.unwrap();
        clock.advance(2 * HOUR);
    }
    let worker = Working::start(runs.worker().slots(1));
    until_paused(&runs, "c").await;
    let ended = async || worker.events(|kind| *kind == EventKind::Ended);
    until(async || ended().await.len() == 4).await;
    let ids: Vec<_> = ended()
        .await
        .iter()
        .map(|event| event.run_id().unwrap().to_owned())
        .collect();
    assert_eq!(ids, ["b", "a", "slept", "c"]);
    assert_eq!(runs.state("a").await.unwrap(), ["a sign"]);
}

#[tokio::test]
async fn no_more_runs_work_than_there_are_slots() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let runs = hold.clone().durable(in_memory(), "runs");
    for id in 0..10 {
        runs.start(id.to_string(), trail(&[]))
            .enqueue()
            .await
            .unwrap();
    }
    let _worker = Working::start(runs.worker().slots(3));
    until(async || calls.count("hold") == 3).await;
    assert_eq!(runs.find().running().count().await.unwrap(), 3);
    assert_eq!(runs.find().ready().count().await.unwrap(), 7);
    hold.release();
    until(async || runs.find().finished().count().await.unwrap() == 10).await;
    fails(runs.worker().slots(0).run().await, ErrorKind::Failed);
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_that_share_a_store_do_each_step_once() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let open = || three_steps(&calls).durable(disk.open(), "runs");
    let (workers, runs) = (
        [(); 3].map(|()| Working::start(open().worker().slots(7))),
        open(),
    );
    for id in 0..150 {
        runs.start(id.to_string(), trail(&[]))
            .enqueue()
            .await
            .unwrap();
    }
    until(async || runs.find().finished().count().await.unwrap() == 150).await;
    assert_eq!(["a", "b", "c"].map(|step| calls.count(step)), [150; 3]);
    assert!(workers.iter().all(|worker| worker.failures().is_empty()));
}

#[tokio::test]
async fn shutdown_lets_the_step_in_flight_be_saved_and_starts_no_other() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let runs = hold.between_steps().durable(in_memory(), "runs");
    for id in ["first", "second"] {
        runs.start(id, trail(&[])).enqueue().await.unwrap();
    }
    let mut worker = Working::start(runs.worker().slots(1));
    hold.entered().await;
    worker.begin_shutdown().await;
    hold.release();
    worker.shut_down().await;
    assert_eq!(runs.find().ready().count().await.unwrap(), 2);
    assert_eq!(runs.state("first").await.unwrap(), ["a", "hold"]);
    assert_eq!(calls.names(), ["a", "hold"]);
}

#[tokio::test]
async fn shutdown_stops_a_batch_at_its_checkpoints() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let items = for_each(&["1", "2", "3", "4", "5", "6"], hold.between_steps());
    let runs = items.durable(in_memory(), "runs");
    runs.start("run", trail(&[])).enqueue().await.unwrap();
    let mut worker = Working::on(&runs);
    until(async || calls.count("hold") == 4).await;
    worker.begin_shutdown().await;
    hold.release();
    worker.shut_down().await;
    assert_eq!(runs.status("run").await.unwrap(), Status::Ready);
    assert_eq!(["a", "hold", "b"].map(|step| calls.count(step)), [4, 4, 0]);
    finished(runs.resume("run").await);
    assert_eq!(["a", "hold", "b"].map(|step| calls.count(step)), [6; 3]);
}

#[tokio::test]
async fn another_worker_takes_the_runs_of_one_that_was_dropped() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let runs = hold.between_steps().durable(in_memory(), "runs");
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    let first = Working::on(&runs);
    hold.entered().await;
    let _second = Working::on(&runs);
    first.crash().await;
    hold.entered().await;
    hold.release();
    assert_eq!(finished(runs.wait("a").await), ["a", "hold", "b"]);
    assert_eq!(calls.names(), ["a", "hold", "hold", "b"]);
}

fn explode(trail: &mut Trail) {
    assert!(trail[0] != "bomb", "it went off");
}

#[tokio::test]
async fn a_run_that_fails_or_panics_waits_to_be_handed_back() {
    let calls = Calls::default();
    let work = calls.work("work");
    let runs = flow! { explode >> work }.durable(in_memory(), "runs");
    let worker = Working::start(runs.worker().observe(|_| panic!("a careless observer")));
    runs.start("bomb", trail(&["bomb"]))
        .enqueue()
        .await
        .unwrap();
    let error = fails(runs.wait("bomb").await, ErrorKind::Failed);
    assert_eq!(
        error.to_string(),
        "the run panicked at `explode`: it went off"
    );

    calls.fail_once("work");
    runs.start("a", trail(&["fine"])).enqueue().await.unwrap();
    let error = fails(runs.wait("a").await, ErrorKind::Failed);
    assert_eq!((error.path(), error.attempts()), ("work", 1));
    runs.resume("a").enqueue().await.unwrap();
    assert_eq!(finished(runs.wait("a").await), ["fine", "work"]);
    assert_eq!(worker.failures().len(), 2);
}

#[tokio::test]
async fn the_step_limit_holds_for_each_run() {
    let runs = three_steps(&Calls::default()).durable(in_memory(), "runs");
    let _worker = Working::start(runs.worker().max_steps(2));
    for id in ["a", "b"] {
        runs.start(id, trail(&[])).enqueue().await.unwrap();
        fails(runs.wait(id).await, ErrorKind::OutOfSteps);
        assert_eq!(runs.state(id).await.unwrap(), ["a", "b"]);
    }
}

#[tokio::test]
async fn runs_of_another_build_are_told_once_and_hold_up_nothing() {
    let (store, calls) = (in_memory(), Calls::default());
    let other = flow! { sign }.durable(store.clone(), "runs");
    for id in 0..200 {
        other
            .start(id.to_string(), trail(&[]))
            .enqueue()
            .await
            .unwrap();
    }
    let before = other.info("7").await.unwrap();
    let runs = three_steps(&calls).durable(store, "runs");
    let worker = Working::start(runs.worker().slots(2));
    until(async || worker.failures().len() >= 200).await;
    // The pauses let the worker come by the misfits again.
    for id in ["x", "y", "z"] {
        runs.start(id, trail(&[])).enqueue().await.unwrap();
        finished(runs.wait(id).await);
        tokio::time::sleep(std::time::Duration::from_millis(250)).await;
    }
    assert_eq!(worker.failures().len(), 200);
    assert_eq!(other.info("7").await.unwrap(), before);

    let _other = Working::on(&other);
    until(async || other.find().ready().running().count().await.unwrap() == 0).await;
}

#[tokio::test]
async fn a_question_is_told_and_answered_while_another_branch_works() {
    let calls = Calls::default();
    let hold = Hold::new(&calls);
    let slow = for_each(&["item"], hold.clone());
    let runs = flow! { [Note, slow] }.durable(in_memory(), "runs");
    let worker = Working::on(&runs);
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    let asked = || worker.events(|kind| matches!(kind, EventKind::Asked { .. }));
    until(async || asked().len() == 1).await;
    let info = runs.info("a").await.unwrap();
    assert_eq!(info.status, Status::Running);

    let id = &info.questions[0].id;
    fails(runs.answer("a", id, "yes").await, ErrorKind::Busy);
    fails(
        runs.answer("a", id, 7).enqueue().await,
        ErrorKind::BadAnswer,
    );
    runs.answer("a", id, "yes").enqueue().await.unwrap();
    fails(
        runs.answer("a", id, "no").enqueue().await,
        ErrorKind::NotAsked,
    );
    hold.release();
    assert_eq!(finished(runs.wait("a").await), ["yes", "item hold"]);
    assert_eq!((asked().len(), calls.count("hold")), (1, 1));
}

#[tokio::test]
async fn a_refused_answer_does_not_strand_the_answer_to_another_item() {
    let runs = for_each(&["a", "b"], Note).durable(in_memory(), "runs");
    let asked = questions(runs.start("run", trail(&[])).await);
    runs.answer("run", &asked[0].id, "")
        .enqueue()
        .await
        .unwrap();
    runs.answer("run", &asked[1].id, "yes")
        .enqueue()
        .await
        .unwrap();
    let worker = Working::on(&runs);
    assert_eq!(question(runs.wait("run").await), asked[0]);
    assert_eq!(worker.failures().len(), 1);
    runs.answer("run", &asked[0].id, "now")
        .enqueue()
        .await
        .unwrap();
    assert_eq!(finished(runs.wait("run").await), ["a now", "b yes"]);
}

#[tokio::test]
async fn a_worker_waits_while_its_store_fails_and_then_goes_on() {
    let (disk, calls) = (Disk::sqlite(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "runs");
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    let file = rusqlite::Connection::open(disk.path()).unwrap();
    let fault = "CREATE TRIGGER away BEFORE UPDATE ON runs BEGIN SELECT raise(FAIL, 'away'); END";
    file.execute_batch(fault).unwrap();
    let worker = Working::on(&runs);
    until(async || !worker.failures().is_empty()).await;
    assert!(worker.failures()[0].to_string().contains("away"));
    file.execute_batch("DROP TRIGGER away").unwrap();
    assert_eq!(finished(runs.wait("a").await), ["a", "b", "c"]);
    assert_eq!((worker.failures().len(), calls.names().len()), (1, 3));
}

#[tokio::test]
async fn a_step_that_can_never_be_saved_is_paid_for_five_times_at_most() {
    let (disk, calls) = (Disk::sqlite(), Calls::default());
    let runs = three_steps(&calls).durable(disk.open(), "runs");
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    let file = rusqlite::Connection::open(disk.path()).unwrap();
    let fault =
        "CREATE TRIGGER full BEFORE INSERT ON steps BEGIN SELECT raise(FAIL, 'no room'); END";
    file.execute_batch(fault).unwrap();
    let _worker = Working::on(&runs);
    assert_says(&fails(runs.wait("a").await, ErrorKind::Store), "no room");
    assert_eq!(calls.names(), ["a"; 5]);
}

#[tokio::test]
async fn waiting_for_a_run_that_is_missing_or_deleted_gives_not_found() {
    let runs = Nap.durable(in_memory(), "runs");
    fails(runs.wait("a").await, ErrorKind::NotFound);
    waits(runs.start("a", trail(&[])).await);
    let (waited, deleted) = tokio::join!(runs.wait("a"), runs.delete("a"));
    deleted.unwrap();
    fails(waited, ErrorKind::NotFound);
}
