use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};

use crate::durable::fixtures::*;
use crate::durable::waits::*;

#[tokio::test]
async fn a_wake_time_is_fixed_when_the_step_first_waits() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let open = || Nap.durable(clock.open(&disk), "naps");
    let due = Some(clock.now() + 3 * HOUR);
    assert_eq!(waits(open().start("a", trail(&[])).await), (due, vec![]));

    clock.advance(3 * HOUR - Duration::from_nanos(1));
    assert_eq!(waits(open().resume("a").await).0, due);
    open().update("a", |_| {}).await.unwrap();
    assert_eq!(waits(open().resume("a").await).0, due);
    let status = open().status("a").await.unwrap();
    assert!(matches!(status, Status::Paused { wake_at, .. } if wake_at == due));

    clock.advance(Duration::from_nanos(1));
    assert_eq!(open().status("a").await.unwrap(), Status::Ready);
    assert_eq!(finished(open().resume("a").await), ["woke"]);
}

struct Until;

#[node(sleep)]
impl Until {
    fn prep(time: &SystemTime) -> SystemTime {
        *time
    }
}

struct For;

#[node(sleep)]
impl For {
    fn prep(duration: &Duration) -> Duration {
        *duration
    }
}

#[tokio::test]
async fn prep_may_give_a_time_or_a_duration_however_far_off() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let times = Until.durable(clock.open(&disk), "times");
    let soon = clock.now() + HOUR;
    assert_eq!(waits(times.start("soon", soon).await).0, Some(soon));
    finished(times.start("past", clock.now() - HOUR).await);

    let durations = For.durable(clock.open(&disk), "durations");
    finished(durations.start("none", Duration::ZERO).await);
    let never = waits(durations.start("ever", Duration::MAX).await).0;
    assert!(never > Some(clock.now() + 200 * 365 * 24 * HOUR));
}

#[tokio::test]
async fn each_visit_of_a_loop_sleeps_anew() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = flow! { Nap - _ >> Nap }.durable(clock.open(&disk), "cron");
    runs.start("a", trail(&[])).await.unwrap();
    for _ in 0..3 {
        clock.advance(4 * HOUR);
        assert_eq!(
            waits(runs.resume("a").await).0,
            Some(clock.now() + 3 * HOUR)
        );
    }
    assert_eq!(runs.state("a").await.unwrap().len(), 3);
}

#[tokio::test]
async fn wake_ends_only_the_earliest_wait() {
    let (disk, clock) = (Disk::new(), Clock::new());
    let runs = flow! { [Nap, Hurry] }.durable(clock.open(&disk), "both");
    let began = clock.now();
    assert_eq!(
        waits(runs.start("a", trail(&[])).await).0,
        Some(began + 2 * HOUR)
    );

    runs.wake("a").await.unwrap();
    assert_eq!(runs.status("a").await.unwrap(), Status::Ready);
    assert_eq!(waits(runs.resume("a").await).0, Some(began + 3 * HOUR));
    runs.wake("a").await.unwrap();
    assert_eq!(finished(runs.resume("a").await), ["woke", "missed"]);

    fails(runs.wake("a").await, ErrorKind::NotAsked);
    fails(runs.wake("b").await, ErrorKind::NotFound);
}

#[tokio::test]
async fn a_run_without_a_timer_cannot_be_woken() {
    let runs = Note.durable(in_memory(), "notes");
    question(runs.start("a", trail(&[])).await);
    assert_says(
        &fails(runs.wake("a").await, ErrorKind::NotAsked),
        "no sleep or deadline",
    );
}

#[tokio::test]
async fn the_items_of_a_batch_sleep_side_by_side_and_pay_once() {
    let (disk, clock, calls) = (Disk::new(), Clock::new(), Calls::default());
    let work = calls.work("work");
    let runs = for_each(&["a", "b"], flow! { work >> Nap }).durable(clock.open(&disk), "each");
    waits(runs.start("run", trail(&[])).await);
    clock.advance(3 * HOUR);
    assert_eq!(
        finished(runs.resume("run").await),
        ["a work woke", "b work woke"]
    );
    assert_eq!(calls.count("work"), 2);
}

#[tokio::test]
async fn a_sleep_that_ends_beside_other_work_does_not_pause_the_call() {
    let (disk, clock, calls) = (Disk::new(), Clock::new(), Calls::default());
    let hold = Hold::new(&calls);
    let slow = for_each(&["item"], hold.clone());
    let runs = flow! { [Nap, slow] }.durable(clock.open(&disk), "both");
    let run = tokio::spawn(runs.start("a", trail(&[])));
    hold.entered().await;
    clock.advance(3 * HOUR);
    hold.release();
    assert_eq!(finished(run.await.unwrap()), ["woke", "item hold"]);
    assert_eq!(calls.count("hold"), 1);
}
