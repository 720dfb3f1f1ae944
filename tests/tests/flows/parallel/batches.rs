use std::collections::BTreeMap;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind};
use tokio::time::{Instant, sleep};

use crate::parallel::fixtures::{Gauge, Numbers, lucky, naps, push_zero, secs};

#[tokio::test(start_paused = true)]
async fn results_come_in_input_order_whichever_item_ends_first() {
    let (mut numbers, start) = (vec![3, 1, 2], Instant::now());
    naps(usize::MAX).run(&mut numbers).await.unwrap();
    assert_eq!((numbers, start.elapsed()), (vec![30, 10, 20], secs(3)));
}

#[tokio::test(start_paused = true)]
async fn items_run_one_at_a_time_by_default() {
    struct Serial;
    #[node(batch)]
    impl Serial {
        fn prep(numbers: &Numbers) -> &[u64] {
            numbers
        }
        async fn exec(seconds: &u64) {
            sleep(secs(*seconds)).await
        }
    }
    let start = Instant::now();
    Serial.run(&mut vec![3, 1, 2]).await.unwrap();
    assert_eq!(start.elapsed(), secs(6));
}

#[tokio::test(start_paused = true)]
async fn the_bound_is_reached_and_never_passed() {
    let (node, start) = (naps(8), Instant::now());
    node.run(&mut vec![1; 10_000]).await.unwrap();
    assert_eq!((node.gauge.counts().peak, start.elapsed()), (8, secs(1250)));
}

#[tokio::test(start_paused = true)]
async fn a_slow_item_does_not_hold_up_later_ones() {
    let (mut numbers, start) = ([vec![100], vec![1; 100]].concat(), Instant::now());
    naps(2).run(&mut numbers).await.unwrap();
    assert_eq!(start.elapsed(), secs(100));
}

#[tokio::test]
async fn a_computed_concurrency_of_zero_fails_before_any_item() {
    for mut numbers in [vec![1], vec![]] {
        let node = naps(0);
        let error = node.run(&mut numbers).await.unwrap_err();
        assert_eq!(
            error.to_string(),
            "`Naps` needs `concurrency` to be at least 1"
        );
        assert_eq!(
            (error.kind(), node.gauge.counts().started),
            (ErrorKind::Failed, 0)
        );
    }
}

#[tokio::test]
async fn an_empty_batch_runs_post_once_with_an_empty_vec() {
    struct Nothing;
    #[node(batch)]
    impl Nothing {
        fn prep(_: &Vec<Numbers>) -> Option<u64> {
            None
        }
        fn exec(_: &u64) -> u64 {
            panic!("there is no item")
        }
        fn post(calls: &mut Vec<Numbers>, results: Numbers) {
            calls.push(results)
        }
    }
    let mut calls = Vec::new();
    Nothing.run(&mut calls).await.unwrap();
    assert_eq!(calls, [Numbers::new()]);
}

#[tokio::test]
async fn items_borrow_from_the_state_and_the_run_is_still_send() {
    type Shelf = BTreeMap<String, usize>;
    struct Measure;
    #[node(batch, concurrency = 2, attempts = 2, timeout = "1h")]
    impl Measure {
        fn prep(shelf: &Shelf) -> impl Iterator<Item = &str> {
            shelf.keys().map(String::as_str)
        }
        async fn exec(title: &str) -> usize {
            tokio::task::yield_now().await;
            title.len()
        }
        fn post(shelf: &mut Shelf, lengths: Vec<usize>) {
            shelf
                .values_mut()
                .zip(lengths)
                .for_each(|(slot, length)| *slot = length);
        }
    }
    let task = tokio::spawn(async {
        let mut shelf = Shelf::from([("a".into(), 0), ("bcd".into(), 0)]);
        flow! { Measure }.run(&mut shelf).await.unwrap();
        shelf
    });
    assert_eq!(Vec::from_iter(task.await.unwrap().into_values()), [1, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_names_its_item_drops_those_in_flight_and_starts_no_more() {
    let node = naps(3);
    let (gauge, start) = (node.gauge.clone(), Instant::now());
    let mut numbers = vec![60, 13, 60, 1, 1];
    let error = flow! { node >> push_zero }
        .run(&mut numbers)
        .await
        .unwrap_err();
    assert_eq!(error.to_string(), "`node[1]` failed in exec: unlucky");
    assert_eq!((error.path(), start.elapsed()), ("node[1]", secs(13)));
    assert_eq!((gauge.counts().started, gauge.counts().running), (3, 0));
    assert_eq!(numbers, [60, 13, 60, 1, 1]);
}

#[tokio::test]
async fn no_item_starts_after_one_that_fails_without_waiting() {
    struct Check(Gauge);
    #[node(batch, concurrency = 8)]
    impl Check {
        fn prep(numbers: &Numbers) -> &[u64] {
            numbers
        }
        async fn exec(&self, number: &u64) -> Result<u64, &'static str> {
            let _running = self.0.enter();
            lucky(*number)
        }
    }
    let node = Check(Gauge::default());
    let error = node.run(&mut (0..100).collect()).await.unwrap_err();
    assert_eq!((error.path(), node.0.counts().started), ("Check[13]", 14));
}

#[tokio::test(start_paused = true)]
async fn each_of_200_items_has_its_own_attempts_and_its_own_fallback() {
    struct Flaky;
    #[node(batch, concurrency = 200, attempts = 4, wait = "1s")]
    impl Flaky {
        fn prep(_: &Vec<String>) -> std::ops::Range<u32> {
            0..200
        }
        async fn exec(item: &u32, cx: &NodeContext) -> Result<String, &'static str> {
            if cx.attempt() <= item % 6 {
                Err("busy")
            } else {
                Ok(format!("try {}", cx.attempt()))
            }
        }
        fn fallback(item: &u32, error: Error) -> String {
            format!("{item}: {} after {}", error.path(), error.attempts())
        }
        fn post(lines: &mut Vec<String>, results: Vec<String>) {
            *lines = results
        }
    }
    let (mut lines, start) = (Vec::new(), Instant::now());
    Flaky.run(&mut lines).await.unwrap();
    let expected = (0..200).map(|item| match item % 6 {
        failures @ 0..4 => format!("try {}", failures + 1),
        _ => format!("{item}: Flaky[{item}] after 4"),
    });
    assert_eq!((lines, start.elapsed()), (expected.collect(), secs(3)));
}

type Kept = Vec<Result<u64, Error>>;

#[tokio::test]
async fn keep_going_gives_199_results_and_one_error_that_names_the_item() {
    struct Translate;
    #[node(batch, concurrency = 8, attempts = 2, keep_going)]
    impl Translate {
        fn prep(_: &Kept) -> std::ops::Range<u64> {
            0..200
        }
        async fn exec(item: &u64) -> std::io::Result<u64> {
            if *item == 27 {
                Err(std::io::Error::other("refused"))
            } else {
                Ok(*item)
            }
        }
        fn post(kept: &mut Kept, results: Kept) {
            *kept = results
        }
    }
    let mut kept = Kept::new();
    Translate.run(&mut kept).await.unwrap();
    let error = kept.remove(27).unwrap_err();
    assert_eq!((error.path(), error.attempts()), ("Translate[27]", 2));
    assert!(error.downcast_ref::<std::io::Error>().is_some());
    assert!(
        kept.into_iter()
            .map(Result::unwrap)
            .eq((0..27).chain(28..200))
    );
}

#[tokio::test(start_paused = true)]
async fn a_timeout_counts_from_the_start_of_its_own_item() {
    struct Hasty;
    #[node(batch, timeout = "5s", keep_going)]
    impl Hasty {
        fn prep(_: &Kept) -> [u64; 4] {
            [4, 4, 9, 4]
        }
        async fn exec(seconds: &u64) -> u64 {
            sleep(secs(*seconds)).await;
            *seconds
        }
        fn post(kept: &mut Kept, results: Kept) {
            *kept = results
        }
    }
    let mut kept = Kept::new();
    Hasty.run(&mut kept).await.unwrap();
    let kinds = Vec::from_iter(
        kept.into_iter()
            .map(|result| result.map_err(|error| error.kind())),
    );
    assert_eq!(kinds, [Ok(4), Ok(4), Err(ErrorKind::TimedOut), Ok(4)]);
}

#[tokio::test]
async fn keep_going_does_not_keep_a_failure_of_prep() {
    struct List;
    #[node(batch, keep_going)]
    impl List {
        fn prep(_: &Kept) -> Result<Numbers, &'static str> {
            Err("no folder")
        }
        fn exec(item: &u64) -> u64 {
            *item
        }
        fn post(kept: &mut Kept, results: Kept) {
            *kept = results
        }
    }
    let error = List.run(&mut Kept::new()).await.unwrap_err();
    assert_eq!(error.to_string(), "`List` failed in prep: no folder");
}

#[tokio::test(start_paused = true)]
async fn a_second_visit_to_a_batch_does_its_own_work() {
    let (node, mut numbers) = (naps(2), vec![1, 2]);
    let twice = flow! { node - _ >> node };
    twice.run(&mut numbers).max_steps(2).await.unwrap_err();
    assert_eq!(numbers, [100, 200]);
}
