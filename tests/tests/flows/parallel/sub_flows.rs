use pocketflow::BoxNode;
use pocketflow::prelude::*;
use pocketflow_tests::Recorder;
use tokio::time::{Instant, sleep};

use crate::parallel::fixtures::{Count, Each, Numbers, double, naps, secs, tree};

#[tokio::test(start_paused = true)]
async fn no_item_sees_the_scratch_field_of_another() {
    struct Job {
        id: u64,
        scratch: Numbers,
    }
    async fn note(job: &mut Job) {
        job.scratch.push(job.id);
        sleep(secs(50 - job.id)).await;
    }
    struct All;
    #[node(batch, concurrency = 50)]
    impl All {
        fn prep(_: &Vec<Numbers>) -> impl Iterator<Item = Job> {
            (0..50).map(|id| Job {
                id,
                scratch: Vec::new(),
            })
        }
        fn flow() -> impl Node<Job> {
            let again = note;
            flow! { note >> again }
        }
        fn post(notes: &mut Vec<Numbers>, jobs: Vec<Job>) {
            notes.extend(jobs.into_iter().map(|job| job.scratch));
        }
    }
    let mut notes = Vec::new();
    All.run(&mut notes).await.unwrap();
    assert_eq!(notes, Vec::from_iter((0..50).map(|id| vec![id, id])));
}

#[tokio::test(start_paused = true)]
async fn a_failure_names_the_item_and_the_step_and_leaves_the_outer_state_alone() {
    let mut numbers = vec![1, 2, 13];
    let error = Each.run(&mut numbers).await.unwrap_err();
    assert_eq!((error.path(), numbers), ("Each[2]/double", vec![1, 2, 13]));
}

/// Runs a stored node on each row, two rows at a time.
struct Rows(BoxNode<Numbers>);

#[node(batch, concurrency = 2)]
impl Rows {
    fn prep(rows: &[Numbers; 4]) -> [Numbers; 4] {
        rows.clone()
    }
    fn flow(&self) -> impl Node<Numbers> {
        &self.0
    }
    fn post(rows: &mut [Numbers; 4], results: Vec<Numbers>) {
        *rows = results.try_into().unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn the_bounds_of_nested_batches_multiply() {
    let inner = naps(3);
    let (gauge, start) = (inner.gauge.clone(), Instant::now());
    let mut rows = [1, 1, 2, 2].map(|seconds| vec![seconds; 6]);
    Rows(inner.boxed()).run(&mut rows).await.unwrap();
    assert_eq!(rows, [10, 10, 20, 20].map(|result| vec![result; 6]));
    assert_eq!((gauge.counts().peak, start.elapsed()), (6, secs(6)));
}

#[tokio::test(start_paused = true)]
async fn a_failure_in_nested_batches_names_both_items() {
    let mut rows = [vec![1], vec![], vec![1, 13], vec![]];
    let error = Rows(Each.boxed()).run(&mut rows).await.unwrap_err();
    assert_eq!(error.path(), "Rows[2]/Each[1]/double");
}

#[tokio::test]
async fn a_node_recurses_through_boxed() {
    let mut tree = tree(4, 3);
    let tree = tokio::spawn(async move { Count.run(&mut tree).await.map(|()| tree) });
    assert_eq!(tree.await.unwrap().unwrap().size, 1 + 3 + 9 + 27 + 81);
}

#[tokio::test]
async fn a_path_grows_with_each_level_of_a_recursion() {
    let (mut chain, events) = (tree(30, 1), Recorder::default());
    Count
        .run(&mut chain)
        .observe(events.observer())
        .await
        .unwrap();
    assert_eq!(events.started()[30], "Count[0]/".repeat(30) + "Count");
}

#[tokio::test]
async fn a_sub_flows_state_may_borrow_from_the_outer_one() {
    type Word<'a> = (&'a str, usize);
    fn measure(word: &mut Word<'_>) {
        word.1 = word.0.len()
    }
    fn check(word: &mut Word<'_>) -> Result<(), String> {
        if word.1 < 5 {
            Ok(())
        } else {
            Err(format!("{} is long", word.0))
        }
    }
    struct Words;
    #[node(batch)]
    impl Words {
        fn prep<'a>(text: &'a &str) -> Vec<Word<'a>> {
            text.split(' ').map(|word| (word, 0)).collect()
        }
        fn flow<'a>() -> impl Node<Word<'a>> {
            flow! { measure >> check }
        }
    }
    let error = Words.run(&mut "a lengthy one").await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "`Words[1]/check` failed in post: lengthy is long"
    );
}

#[tokio::test]
async fn keep_going_lets_post_route_on_a_failed_sub_flow() {
    #[derive(Action)]
    enum Outcome {
        Worked,
        Broke,
    }
    struct Try;
    #[node(keep_going)]
    impl Try {
        fn prep(number: &u64) -> u64 {
            *number
        }
        fn flow() -> impl Node<u64> {
            flow! { double }
        }
        fn post(number: &mut u64, result: Result<u64, pocketflow::Error>) -> Outcome {
            let Ok(doubled) = result else {
                return Outcome::Broke;
            };
            *number = doubled;
            Outcome::Worked
        }
    }
    let repair = |number: &mut u64| *number += 1;
    let flow = flow! { Try - "broke" >> repair >> Try; Try - "worked" >> return };
    let mut number = 13;
    flow.run(&mut number).await.unwrap();
    assert_eq!(number, 28);
}
