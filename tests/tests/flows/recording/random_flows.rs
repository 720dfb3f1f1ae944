//! A replay of any flow ends as the recorded run did, whatever failed and in whatever order items come.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, Error, ErrorKind, Outcome, Recording, Store};
use pocketflow_tests::Random;

use crate::recording::fixtures::{Confirm, Nap, Words};

/// All that differs from run to run. In a replay it has no model.
#[derive(Clone)]
struct World {
    random: Arc<Mutex<Random>>,
    has_model: bool,
}

impl World {
    fn new(seed: u64, has_model: bool) -> Self {
        let random = Arc::new(Mutex::new(Random::new(seed)));
        Self { random, has_model }
    }

    fn below(&self, limit: usize) -> usize {
        self.random.lock().unwrap().below(limit)
    }

    async fn ask(&self, cx: &NodeContext) -> Result<String, &'static str> {
        assert!(self.has_model, "a replay has made a call");
        for _ in 0..self.below(4) {
            tokio::task::yield_now().await;
        }
        cx.spend("tokens", 1);
        (self.below(5) > 0)
            .then(|| format!("r{}", self.below(1000)))
            .ok_or("refused")
    }

    /// The last word, told apart in three ways, in any order.
    fn items(&self, words: &Words) -> Words {
        let mut items = Vec::from_iter((0..3).map(|n| format!("{}.{n}", words.last().unwrap())));
        items.rotate_left(self.below(3));
        items.swap(0, self.below(3));
        items
    }
}

fn add_sorted(words: &mut Words, mut parts: Words) {
    parts.sort();
    words.push(format!(
        "{}({})",
        words.last().unwrap(),
        parts.join(" ").len()
    ));
    words.insert(0, parts.join(" "));
}

fn grow(words: &mut Words, word: &str) {
    words.push(format!("{}+{word}", words.last().unwrap()));
}

struct Call(World);

#[node(record, attempts = 2)]
impl Call {
    fn prep(words: &Words) -> &str {
        words.last().unwrap()
    }
    async fn exec(&self, _: &str, cx: &NodeContext) -> Result<String, &'static str> {
        self.0.ask(cx).await
    }
    fn post(words: &mut Words, reply: String) {
        grow(words, &reply);
    }
}

struct Covered(World);

#[node(record, checkpoint)]
impl Covered {
    fn prep(words: &Words) -> &str {
        words.last().unwrap()
    }
    async fn exec(&self, _: &str, cx: &NodeContext) -> Result<String, &'static str> {
        self.0.ask(cx).await
    }
    async fn fallback(&self, _: Error, cx: &NodeContext) -> Result<String, &'static str> {
        self.0.ask(cx).await
    }
    fn post(words: &mut Words, reply: String) {
        grow(words, &reply);
    }
}

struct Kept(World);

#[node(record, batch, concurrency = 2, keep_going)]
impl Kept {
    fn prep(&self, words: &Words) -> Words {
        self.0.items(words)
    }
    async fn exec(&self, _: &str, cx: &NodeContext) -> Result<String, &'static str> {
        self.0.ask(cx).await
    }
    fn post(words: &mut Words, items: Words, results: Vec<Result<String, Error>>) {
        let part = |(item, result): (_, Result<_, _>)| format!("{item}={:?}", result.ok());
        add_sorted(words, items.into_iter().zip(results).map(part).collect());
    }
}

macro_rules! each {
    ($name:ident, $($option:tt)*) => {
        struct $name(World, BoxNode<Words>);

        #[node(batch, concurrency = 2, $($option)*)]
        impl $name {
            fn prep(&self, words: &Words) -> Vec<Words> {
                self.0.items(words).into_iter().map(|item| vec![item]).collect()
            }
            fn flow(&self) -> BoxNode<Words> {
                self.1.clone()
            }
            fn post(words: &mut Words, states: Vec<Words>) {
                add_sorted(words, states.iter().map(|state| state.join(" ")).collect());
            }
        }
    };
}

each!(Each,);
each!(SavedEach, checkpoint);

struct Within(BoxNode<Words>);

#[node(attempts = 2)]
impl Within {
    fn prep(words: &Words) -> &Words {
        words
    }
    async fn exec(&self, words: &Words, cx: &NodeContext) -> Result<Words, Error> {
        let mut words = words.clone();
        self.0.run(&mut words).within(cx).await.map(|()| words)
    }
    fn post(words: &mut Words, inner: Words) {
        *words = inner;
    }
}

#[derive(Action, Debug, PartialEq)]
enum Parity {
    Odd,
    Even,
}

fn parity(words: &mut Words) -> Parity {
    let sum: usize = words.concat().bytes().map(usize::from).sum();
    if sum.is_multiple_of(2) {
        Parity::Even
    } else {
        Parity::Odd
    }
}

fn part(shape: &mut Random, world: &World, depth: usize, has_waits: bool) -> BoxNode<Words> {
    let kind = shape.below(if depth == 0 { 4 } else { 11 });
    let mut inner = || part(shape, world, depth - 1, has_waits);
    let world = || world.clone();
    let (call, covered, kept) = (Call(world()), Covered(world()), Kept(world()));
    match kind {
        0 if has_waits => flow! { Confirm >> Nap >> call }.boxed(),
        0 | 1 => call.boxed(),
        2 => covered.boxed(),
        3 => kept.boxed(),
        4 => Each(world(), inner()).boxed(),
        5 => SavedEach(world(), inner()).boxed(),
        6 => Within(inner()).boxed(),
        7 => {
            let each = SavedEach(world(), inner());
            flow! { [call, each, covered] }.boxed()
        }
        8 => {
            let (risky, handler) = (inner(), inner());
            let note = |words: &mut Words| grow(words, "failed");
            flow! { risky - Err >> note >> handler }.boxed()
        }
        _ => {
            let (first, odd, even) = (inner(), inner(), inner());
            flow! { first >> parity; parity - "odd" >> odd; parity - "even" >> even }.boxed()
        }
    }
}

fn flow(seed: u64, world: &World, has_waits: bool) -> impl Node<Words, Parity> + use<> {
    let body = part(&mut Random::new(seed), world, 3, has_waits);
    flow! { body >> parity }
}

type Ending = (Words, Result<Parity, ErrorKind>);

async fn replayed(seed: u64, recording: &Recording, has_waits: bool) -> Ending {
    let file = tempfile::NamedTempFile::new().unwrap();
    recording.save(&file).unwrap();
    let (flow, mut state) = (
        flow(seed, &World::new(!seed, false), has_waits),
        vec!["start".to_owned()],
    );
    let result = flow
        .run(&mut state)
        .replay(&Recording::load(&file).unwrap())
        .await;
    let kind = |error: Error| {
        assert_eq!(error.kind(), ErrorKind::Failed, "seed {seed}: {error}");
        error.kind()
    };
    (state, result.map_err(kind))
}

#[tokio::test(start_paused = true)]
async fn a_replay_ends_as_the_recorded_run_did() {
    let mut failures = 0;
    for seed in 0..400 {
        let (world, recording, mut state) = (
            World::new(seed, true),
            Recording::new(),
            vec!["start".to_owned()],
        );
        let flow = flow(seed, &world, true);
        let run = flow.run(&mut state).answer_with(|_| {
            let (hours, word) = (world.below(3), world.below(1000).to_string());
            async move {
                tokio::time::sleep(Duration::from_secs(hours as u64 * 2000)).await;
                word
            }
        });
        let result = run.record(&recording).await.map_err(|error| error.kind());
        failures += usize::from(result.is_err());
        assert_eq!(
            replayed(seed, &recording, true).await,
            (state, result),
            "seed {seed}"
        );
    }
    assert!((20..300).contains(&failures), "{failures}");
}

#[tokio::test]
async fn so_does_that_of_a_stored_run_which_was_resumed_until_it_finished() {
    let (store, mut resumes) = (Store::open(":memory:").unwrap(), 0);
    for seed in 0..150 {
        let (world, id) = (World::new(seed, true), seed.to_string());
        let runs = flow(seed, &world, false)
            .durable(store.clone(), "random")
            .recorded();
        let mut outcome = runs
            .start(&id, vec!["start".to_owned()])
            .max_steps(1 + world.below(9))
            .await;
        while outcome.is_err() {
            outcome = runs.resume(&id).await;
            resumes += 1;
        }
        let Ok(Outcome::Finished { state, action, .. }) = outcome else {
            panic!("{outcome:?}")
        };
        let recording = runs.recording(&id).await.unwrap();
        assert_eq!(
            replayed(seed, &recording, false).await,
            (state, Ok(action)),
            "seed {seed}"
        );
    }
    assert!(resumes > 50, "{resumes}");
}
