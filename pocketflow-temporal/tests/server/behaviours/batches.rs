//! Batches, sub-flows and fan-outs.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error};
use serde::{Deserialize, Serialize};

use super::seen;
use crate::engine::{Calls, Engine, finished};

on_both_engines!(
    items_run_within_their_concurrency_and_come_back_in_order,
    items_may_come_in_any_order_from_prep,
    a_resumed_batch_repeats_no_recorded_item,
    kept_failures_reach_post,
    sub_flows_recurse,
    a_sub_flow_s_fallback_gets_the_error_of_an_item_inside_it,
    each_branch_of_a_fan_out_works_once,
);

async fn items_run_within_their_concurrency_and_come_back_in_order(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    #[derive(Default)]
    struct Square {
        keys: Calls,
        running: AtomicUsize,
        most: AtomicUsize,
    }

    #[node(batch, checkpoint, concurrency = 3)]
    impl Square {
        fn prep(numbers: &[u64; 8]) -> Vec<u64> {
            numbers.to_vec()
        }

        async fn exec(&self, number: &u64, cx: &NodeContext) -> u64 {
            assert_eq!(self.keys.note(cx.key()), 1);
            self.most
                .fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
            while self.most.load(SeqCst) < 3 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            tokio::time::sleep(Duration::from_millis(number * 40)).await;
            self.running.fetch_sub(1, SeqCst);
            number * number
        }

        fn post(numbers: &mut [u64; 8], squares: Vec<u64>) {
            numbers.copy_from_slice(&squares);
        }
    }

    let square = Arc::new(Square::default());
    let state = finished(
        engine
            .runs(Arc::clone(&square))
            .start("run", [9, 1, 4, 4, 2, 4, 0, 3])
            .await,
    );
    assert_eq!(state, [81, 1, 16, 16, 4, 16, 0, 9]);
    assert_eq!((square.most.load(SeqCst), square.keys.all().len()), (3, 8));
    state
}

async fn items_may_come_in_any_order_from_prep(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Lengths(Calls);

    #[node(batch, checkpoint, concurrency = 4)]
    impl Lengths {
        fn prep(words: &HashMap<String, usize>) -> Vec<String> {
            words.keys().cloned().collect()
        }

        async fn exec(&self, word: &str) -> usize {
            self.0.note(word);
            word.len()
        }

        fn post(words: &mut HashMap<String, usize>, inputs: Vec<String>, lengths: Vec<usize>) {
            words.extend(inputs.into_iter().zip(lengths));
        }
    }

    let calls = Calls::default();
    let runs = engine.runs(Lengths(calls.clone()));
    assert!(finished(runs.start("empty", HashMap::new()).await).is_empty());
    let words = (1..=12).map(|length| ("x".repeat(length), 0)).collect();
    let state = BTreeMap::from_iter(finished(runs.start("run", words).await));
    assert!(
        state
            .iter()
            .all(|(word, length)| word.len() == *length && calls.count(word) == 1)
    );
    state
}

async fn a_resumed_batch_repeats_no_recorded_item(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Fetch(Calls);

    #[node(batch, checkpoint)]
    impl Fetch {
        fn prep(_: &u32) -> Vec<u32> {
            vec![1, 2, 3, 4]
        }

        fn exec(&self, item: &u32) -> io::Result<u32> {
            if self.0.note(item) == 1 && *item == 3 {
                Err(io::Error::other("down"))
            } else {
                Ok(*item)
            }
        }

        fn post(sum: &mut u32, items: Vec<u32>) {
            *sum = items.iter().sum();
        }
    }

    let calls = Calls::default();
    let runs = engine.runs(Fetch(calls.clone()));
    let error = seen(runs.start("run", 0).await.unwrap_err());
    let sum = finished(runs.resume("run").await);
    assert_eq!(calls.all(), ["1", "2", "3", "3", "4"]);
    (error, sum)
}

async fn kept_failures_reach_post(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Parse;

    #[node(batch, checkpoint, keep_going, attempts = 2, concurrency = 2)]
    impl Parse {
        fn prep(texts: &Vec<String>) -> Vec<&str> {
            texts.iter().map(String::as_str).collect()
        }

        async fn exec(text: &str) -> Result<u8, std::num::ParseIntError> {
            text.parse()
        }

        fn post(texts: &mut Vec<String>, results: Vec<Result<u8, Error>>) {
            *texts = results
                .into_iter()
                .map(|result| format!("{:?}", result.map_err(seen)))
                .collect();
        }
    }

    let state = finished(
        engine
            .runs(Parse)
            .start("run", ["1", "x", "3"].map(String::from).into())
            .await,
    );
    assert!(state[1].contains("`Parse[1]` failed in exec after 2 tries") && state[2] == "Ok(3)");
    state
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Tree {
    name: String,
    leaves: Vec<String>,
}

impl Tree {
    fn new(name: String) -> Self {
        Self {
            name,
            leaves: Vec::new(),
        }
    }
}

async fn sub_flows_recurse(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Split(Calls);

    fn grow(calls: &Calls) -> BoxNode<Tree> {
        let (split, calls) = (Split(calls.clone()), calls.clone());
        let visit = move |tree: &mut Tree| {
            calls.note(&tree.name);
        };
        let count = |tree: &mut Tree| tree.leaves.push(tree.name.clone());
        flow! { visit >> split >> count }.boxed()
    }

    #[node(batch, checkpoint, concurrency = 2)]
    impl Split {
        fn prep(tree: &Tree) -> Vec<Tree> {
            let sides = if tree.name.len() < 3 {
                &["l", "r"][..]
            } else {
                &[]
            };
            sides
                .iter()
                .map(|side| Tree::new(format!("{}{side}", tree.name)))
                .collect()
        }

        fn flow(&self) -> BoxNode<Tree> {
            grow(&self.0)
        }

        fn post(tree: &mut Tree, parts: Vec<Tree>) {
            tree.leaves = parts.into_iter().flat_map(|part| part.leaves).collect();
        }
    }

    let calls = Calls::default();
    let tree = finished(
        engine
            .runs(grow(&calls))
            .start("run", Tree::new("t".into()))
            .await,
    );
    assert_eq!(tree.leaves, ["tll", "tlr", "tl", "trl", "trr", "tr", "t"]);
    assert_eq!(calls.all().len(), 7);
    (tree, calls.sorted())
}

async fn a_sub_flow_s_fallback_gets_the_error_of_an_item_inside_it(
    engine: &Engine,
) -> impl PartialEq + Debug + use<> {
    struct Inner;

    #[node(batch, checkpoint, concurrency = 2)]
    impl Inner {
        fn prep(tree: &Tree) -> Vec<(&str, u8)> {
            vec![(&tree.name, 0), (&tree.name, 1)]
        }

        async fn exec(item: &(&str, u8)) -> io::Result<()> {
            match item {
                ("bad", 0) => std::future::pending().await,
                ("bad", _) => Err(io::ErrorKind::StorageFull.into()),
                _ => Ok(()),
            }
        }
    }

    struct Outer(Calls);

    #[node(batch, checkpoint)]
    impl Outer {
        fn prep(_: &Vec<Tree>) -> Vec<Tree> {
            ["bad", "good"].map(|name| Tree::new(name.into())).into()
        }

        fn flow() -> impl Node<Tree> {
            let begin = |tree: &mut Tree| tree.leaves.push("began".into());
            flow! { begin >> Inner }
        }

        fn fallback(&self, error: Error) {
            self.0.note(format!(
                "{} {:?}",
                error.path(),
                error.downcast_ref::<io::Error>().map(io::Error::kind)
            ));
        }

        fn post(trees: &mut Vec<Tree>, grown: Vec<Tree>) {
            *trees = grown;
        }
    }

    let seen = Calls::default();
    let trees = finished(
        engine
            .runs(Outer(seen.clone()))
            .start("run", Vec::new())
            .await,
    );
    assert_eq!(seen.all(), ["Outer[0]/Inner[1] Some(StorageFull)"]);
    assert!(trees.iter().all(|tree| tree.leaves == ["began"]));
    trees
}

async fn each_branch_of_a_fan_out_works_once(engine: &Engine) -> impl PartialEq + Debug + use<> {
    struct Plain(Calls);

    #[node(batch)]
    impl Plain {
        fn prep(_: &String) -> Vec<char> {
            vec!['a', 'b']
        }

        async fn exec(&self, letter: &char) -> char {
            self.0.note(letter);
            *letter
        }

        fn post(text: &mut String, letters: Vec<char>) {
            text.extend(letters);
        }
    }

    struct Saved(Calls, &'static str);

    #[node(batch, checkpoint, concurrency = 2)]
    impl Saved {
        fn prep(&self, _: &String) -> Vec<char> {
            self.1.chars().collect()
        }

        async fn exec(&self, letter: &char) -> char {
            self.0.note(letter);
            *letter
        }

        fn post(text: &mut String, letters: Vec<char>) {
            text.extend(letters);
        }
    }

    let calls = Calls::default();
    let (plain, left, right) = (
        Plain(calls.clone()),
        Saved(calls.clone(), "cd"),
        Saved(calls.clone(), "ef"),
    );
    let open = |text: &mut String| text.push('[');
    let close = |text: &mut String| text.push(']');
    let text = finished(
        engine
            .runs(flow! { open >> [left, plain, right] >> close })
            .start("run", String::new())
            .await,
    );
    assert_eq!(
        (text.as_str(), calls.sorted().concat().as_str()),
        ("[cdabef]", "abcdef")
    );
    text
}
