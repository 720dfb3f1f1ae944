use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

#[tokio::test]
async fn signals_are_taken_once_in_the_order_sent_however_early() {
    let disk = Disk::new();
    let open = || flow! { Parcel - _ >> Parcel }.durable(disk.open(), "post");
    open().start("a", trail(&[])).enqueue().await.unwrap();
    for word in ["one", "two"] {
        open().send("a", "parcel", word).await.unwrap();
    }
    assert_eq!(waits(open().resume("a").await), (None, trail(&["parcel"])));

    open().send("a", "parcel", "three").await.unwrap();
    assert_eq!(open().status("a").await.unwrap(), Status::Ready);
    waits(open().resume("a").await);
    assert_eq!(open().state("a").await.unwrap(), ["one", "two", "three"]);
}

#[tokio::test]
async fn a_signal_for_a_later_node_leaves_the_run_paused() {
    let runs = flow! { Note >> Parcel }.durable(in_memory(), "post");
    let asked = question(runs.start("a", trail(&[])).await);
    runs.send("a", "parcel", "early").await.unwrap();
    assert_eq!(open_questions(&runs, "a").await.len(), 1);
    assert_eq!(
        finished(runs.answer("a", asked.id, "note").await),
        ["note", "early"]
    );
}

#[tokio::test]
async fn a_signal_that_comes_while_another_branch_works_is_taken_by_the_same_call() {
    let hold = Hold::new(&Calls::default());
    let slow = for_each(&["item"], hold.clone());
    let runs = flow! { [Parcel, slow] }.durable(in_memory(), "post");
    let run = tokio::spawn(runs.start("a", trail(&[])));
    hold.entered().await;
    runs.send("a", "parcel", "box").await.unwrap();
    hold.release();
    assert_eq!(finished(run.await.unwrap()), ["box", "item hold"]);
}

#[tokio::test]
async fn each_item_of_a_batch_takes_one_signal() {
    let runs = for_each(&["a", "b", "c"], Parcel).durable(in_memory(), "post");
    assert_eq!(waits(runs.start("run", trail(&[])).await).1, ["parcel"]);
    runs.send("run", "parcel", "1").await.unwrap();
    waits(runs.resume("run").await);
    runs.send("run", "parcel", "2").await.unwrap();
    runs.send("run", "parcel", "3").await.unwrap();
    assert_eq!(finished(runs.resume("run").await), ["a 1", "b 2", "c 3"]);
}

#[tokio::test]
async fn a_repeated_delivery_does_nothing_even_after_the_end() {
    let (first, second) = (Parcel, Parcel);
    let runs = flow! { first >> second }.durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    for (word, key) in [("one", "1"), ("again", "1"), ("two", "2")] {
        runs.send("a", "parcel", word).once(key).await.unwrap();
    }
    assert_eq!(finished(runs.resume("a").await), ["one", "two"]);
    runs.send("a", "parcel", "two").once("2").await.unwrap();
    for _ in 0..2 {
        fails(
            runs.send("a", "parcel", "new").once("3").await,
            ErrorKind::NotAsked,
        );
    }

    runs.delete("a").await.unwrap();
    waits(runs.start("a", trail(&[])).await);
    runs.send("a", "parcel", "one").once("1").await.unwrap();
    assert_eq!(runs.status("a").await.unwrap(), Status::Ready);
}

#[tokio::test]
async fn a_signal_that_cannot_be_taken_is_refused_with_its_cause() {
    let runs = Parcel.durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    assert_says(
        &fails(runs.send("a", "letter", "x").await, ErrorKind::NotAsked),
        "\"letter\"",
    );
    assert_says(
        &fails(runs.send("a", "parcel", 7).await, ErrorKind::BadAnswer),
        "expected a string",
    );
    fails(runs.send("b", "parcel", "x").await, ErrorKind::NotFound);
    assert!(matches!(
        runs.status("a").await.unwrap(),
        Status::Paused { .. }
    ));
}

#[tokio::test]
async fn a_late_signal_stays_queued_and_one_in_time_counts() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = flow! { ParcelSoon >> Parcel }.durable(clock.open(&disk), "post");
    for id in ["in time", "late"] {
        waits(runs.start(id, trail(&[])).await);
    }
    runs.send("in time", "parcel", "box").await.unwrap();
    clock.advance(2 * HOUR);
    runs.send("late", "parcel", "box").await.unwrap();
    waits(runs.resume("in time").await);
    assert_eq!(runs.state("in time").await.unwrap(), ["box"]);
    assert_eq!(finished(runs.resume("late").await), ["missed", "box"]);
}

#[tokio::test]
async fn a_refused_signal_leaves_the_deadline_as_it_was() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = ParcelSoon.durable(clock.open(&disk), "post");
    let due = waits(runs.start("a", trail(&[])).await).0;
    runs.send("a", "parcel", "").await.unwrap();
    assert_says(
        &fails(runs.resume("a").await, ErrorKind::BadAnswer),
        "no word",
    );
    clock.advance(HOUR);
    assert_eq!(waits(runs.resume("a").await).0, due);
    runs.send("a", "parcel", "box").await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["box"]);
}

#[tokio::test]
async fn a_taken_signal_outlasts_the_failure_of_another_branch() {
    let calls = Calls::default();
    let work = calls.saved_work("work");
    let runs = flow! { [Parcel, work] }.durable(in_memory(), "post");
    runs.start("a", trail(&[])).enqueue().await.unwrap();
    runs.send("a", "parcel", "box").await.unwrap();
    calls.fail_once("work");
    fails(runs.resume("a").await, ErrorKind::Failed);
    assert_eq!(finished(runs.resume("a").await), ["box", "work"]);
}

struct Odd;

#[node(signal = "\"; DROP\0é")]
impl Odd {}

#[tokio::test]
async fn a_name_is_any_text_and_a_node_need_not_take_the_value() {
    let runs = IntoDurable::<Trail>::durable(Odd, in_memory(), "post");
    let (_, names) = waits(runs.start("a", trail(&[])).await);
    assert_eq!(names, ["\"; DROP\0é"]);
    runs.send("a", &names[0], [1, 2]).once("\0").await.unwrap();
    finished(runs.resume("a").await);
}

#[tokio::test]
async fn signals_past_the_limits_are_refused_at_once() {
    let runs = flow! { Parcel >> Note }.durable(in_memory(), "post");
    waits(runs.start("a", trail(&[])).await);
    let large = runs.send("a", "parcel", "x".repeat(1 << 20));
    assert_says(
        &fails(large.await, ErrorKind::Store),
        "the limit is 1048576",
    );
    let long_key = runs.send("a", "parcel", "x").once("k".repeat(1025));
    assert_says(
        &fails(long_key.await, ErrorKind::Store),
        "the limit is 1024",
    );

    for _ in 0..10_000 {
        runs.send("a", "parcel", "x").await.unwrap();
    }
    let one_more = || runs.send("a", "parcel", "x").once("more");
    assert_says(
        &fails(one_more().await, ErrorKind::Store),
        "10001 queued signals",
    );
    question(runs.resume("a").await);
    one_more().await.unwrap();
    fails(runs.send("a", "parcel", "x").await, ErrorKind::Store);
}
