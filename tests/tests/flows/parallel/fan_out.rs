use std::sync::Arc;

use pocketflow::prelude::*;
use pocketflow_tests::Recorder;
use tokio::time::Instant;

use crate::parallel::fixtures::{Numbers, Push, nap, naps, push_zero, secs};

#[tokio::test(start_paused = true)]
async fn posts_run_in_written_order_and_the_next_node_runs_once_after_all() {
    let (a, b, c, d, e) = (Push(5), Push(1), Push(9), Push(2), Push(3));
    let (mut numbers, start) = (vec![], Instant::now());
    flow! { [a, b, c, d, e] >> push_zero }
        .run(&mut numbers)
        .await
        .unwrap();
    assert_eq!(
        (numbers, start.elapsed()),
        (vec![5, 1, 9, 2, 3, 0], secs(9))
    );
}

#[tokio::test(start_paused = true)]
async fn a_quick_branch_does_not_wait_between_its_steps() {
    struct Quick;
    #[node]
    impl Quick {
        fn prep(_: &Numbers) -> u64 {
            1
        }
        fn flow() -> impl Node<u64> {
            let (second, third) = (nap, nap);
            flow! { nap >> second >> third }
        }
    }
    let (slow, start) = (Push(60), Instant::now());
    let (sender, times) = std::sync::mpsc::channel();
    flow! { [slow, Quick] }
        .run(&mut vec![])
        .observe(move |event| {
            if event.to_string().starts_with("Quick/third: finished") {
                sender.send(start.elapsed()).unwrap();
            }
        })
        .await
        .unwrap();
    assert_eq!(
        (Vec::from_iter(times), start.elapsed()),
        (vec![secs(3)], secs(60))
    );
}

/// Appends how long the state was when it looked.
struct Length;

#[node]
impl Length {
    fn prep(numbers: &Numbers) -> &[u64] {
        numbers
    }
    async fn exec(numbers: &[u64]) -> u64 {
        tokio::task::yield_now().await;
        numbers.len() as u64
    }
    fn post(numbers: &mut Numbers, length: u64) {
        numbers.push(length)
    }
}

#[tokio::test]
async fn every_visit_shows_all_branches_the_state_as_it_was_before_any_post() {
    #[derive(Action)]
    enum Lap {
        Again,
        Done,
    }
    let task = tokio::spawn(async {
        let check = |numbers: &mut Numbers| {
            if numbers.len() < 6 {
                Lap::Again
            } else {
                Lap::Done
            }
        };
        let (borrowed, shared, mut numbers) = (&Length, Arc::new(Length), vec![]);
        let flow = flow! {
            [Length, borrowed, shared] >> check;
            check - "again" >> [Length, borrowed, shared];
        };
        flow.run(&mut numbers).await.unwrap();
        numbers
    });
    assert_eq!(task.await.unwrap(), [0, 0, 0, 3, 3, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_branch_drops_the_others_and_no_post_runs() {
    let (quick, slow, broken) = (Push(1), naps(2), Push(13));
    let (gauge, mut numbers, start) = (slow.gauge.clone(), vec![60], Instant::now());
    let flow = flow! { [quick, slow, broken] >> push_zero };
    let error = flow.run(&mut numbers).await.unwrap_err();
    assert_eq!(
        (error.path(), start.elapsed(), numbers),
        ("broken", secs(13), vec![60])
    );
    assert_eq!((gauge.counts().started, gauge.counts().running), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_failed_post_keeps_the_earlier_posts_and_skips_the_later() {
    struct Refuse;
    #[node]
    impl Refuse {
        fn post(_: &mut Numbers) -> Result<(), &'static str> {
            Err("full")
        }
    }
    let (a, b, mut numbers, events) = (Push(1), Push(2), vec![], Recorder::default());
    let flow = flow! { [a, Refuse, b] };
    let error = flow
        .run(&mut numbers)
        .observe(events.observer())
        .await
        .unwrap_err();
    assert_eq!((error.path(), numbers), ("Refuse", vec![1]));
    assert_eq!(
        events.outline()[3..],
        ["finished a", "failed Refuse", "ended"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_branch_retries_and_keeps_its_failure_without_stopping_the_others() {
    struct Down;
    #[node(attempts = 3, wait = "1s", keep_going)]
    impl Down {
        fn exec() -> Result<(), &'static str> {
            Err("down")
        }
        fn post(numbers: &mut Numbers, result: Result<(), pocketflow::Error>) {
            numbers.push(result.unwrap_err().attempts().into());
        }
    }
    let (other, mut numbers, start) = (Push(5), vec![], Instant::now());
    flow! { [Down, other] }.run(&mut numbers).await.unwrap();
    assert_eq!((numbers, start.elapsed()), (vec![3, 5], secs(5)));
}
