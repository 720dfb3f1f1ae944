//! A replay ends as the recorded run did, also if that met a budget or dropped the loser of a race.

use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{BoxNode, ErrorKind, Recording};

use crate::recording::fixtures::*;

type Ending = (Words, Result<(), ErrorKind>);

async fn recorded(flow: &impl Node<Words>, text: &str, budget: u64) -> (Recording, Ending) {
    let (recording, mut state) = (Recording::new(), words(text));
    let run = flow.run(&mut state).budget("tokens", budget);
    let result = run.record(&recording).await.map_err(|error| error.kind());
    let file = tempfile::NamedTempFile::new().unwrap();
    recording.save(&file).unwrap();
    (Recording::load(&file).unwrap(), (state, result))
}

async fn replayed(flow: &impl Node<Words>, text: &str, budget: u64, from: &Recording) -> Ending {
    let mut state = words(text);
    let run = flow.run(&mut state).budget("tokens", budget);
    let result = run.replay(from).await.map_err(|error| error.kind());
    (state, result)
}

/// Runs its flow on each word, three at a time.
struct Each(BoxNode<Words>);

#[node(batch, concurrency = 3)]
impl Each {
    fn prep(all: &Words) -> Vec<Words> {
        all.iter().map(|word| words(word)).collect()
    }
    fn flow(&self) -> BoxNode<Words> {
        self.0.clone()
    }
    fn post(all: &mut Words, states: Vec<Words>) {
        *all = states.concat();
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_passed_the_budget_side_by_side_do_so_again_but_a_lower_one_holds() {
    let model = Model::default();
    let flow = Each(Ask(model.clone()).boxed());
    let (recording, ending) = recorded(&flow, "a b c", 15).await;
    assert_eq!(ending.1, Ok(()));
    for budget in [15, 20] {
        assert_eq!(replayed(&flow, "a b c", budget, &recording).await, ending);
    }
    let lower = replayed(&flow, "a b c", 5, &recording).await;
    assert_eq!(
        (lower.1, model.prompts().len()),
        (Err(ErrorKind::OverBudget), 3)
    );
}

#[tokio::test(start_paused = true)]
async fn under_any_budget_it_ends_as_the_recorded_run_did() {
    let model = Model::default();
    let (ask, all) = (Ask(model.clone()).boxed(), AskAll(model.clone()).boxed());
    let (first, second) = (ask.clone(), ask.clone());
    let twice = flow! { first >> second }.boxed();
    let (left, middle, right) = (Ask(model.clone()), Ask(model.clone()), Ask(model));
    let mark = |words: &mut Words| words.push("marked".into());
    let flows = [
        ask.clone(),
        all.clone(),
        Each(ask).boxed(),
        Each(twice).boxed(),
        flow! { all >> mark }.boxed(),
        flow! { [left, middle, right] }.boxed(),
    ];
    let mut stopped = 0;
    for (number, flow) in flows.iter().enumerate() {
        for text in ["a b c", "slow a b c d", "a slow flaky", "flaky a slow b"] {
            for budget in (5..=105).step_by(10) {
                let (recording, ending) = recorded(flow, text, budget).await;
                let again = replayed(flow, text, budget, &recording).await;
                assert_eq!(again, ending, "flow {number} on {text:?} under {budget}");
                stopped += usize::from(ending.1 == Err(ErrorKind::OverBudget));
            }
        }
    }
    assert!((50..200).contains(&stopped), "{stopped}");
}

/// Runs the first flow on the first word and the second on the last, and keeps the winner's state.
struct Race(BoxNode<Words>, BoxNode<Words>);

#[node]
impl Race {
    fn prep(words: &Words) -> [Words; 2] {
        [words.first(), words.last()].map(|word| vec![word.unwrap().clone()])
    }
    async fn exec(&self, states: &[Words; 2], cx: &NodeContext) -> Words {
        let [mut first, mut second] = states.clone();
        let (one, other) = (self.0.run(&mut first), self.1.run(&mut second));
        let (one, other) = (one.within(cx), other.within(cx));
        tokio::select! {
            biased;
            _ = one.into_future() => first,
            _ = other.into_future() => second,
        }
    }
    fn post(words: &mut Words, winner: Words) {
        *words = winner;
    }
}

#[tokio::test(start_paused = true)]
async fn the_loser_of_a_race_loses_again() {
    let model = Model::default();
    let (ask, all) = (Ask(model.clone()).boxed(), AskAll(model.clone()).boxed());
    let nested = Race(ask.clone(), ask.clone()).boxed();
    for (first, text) in [
        (ask.clone(), "slow a"),
        (ask.clone(), "a slow"),
        (ask.clone(), "flaky a"),
        (all, "slow a"),
        (nested, "slow a"),
        (Nap.boxed(), "b a"),
    ] {
        let race = Race(first, ask.clone());
        let (recording, ending) = recorded(&race, text, 1000).await;
        assert_eq!((&*ending.0[0], ending.1), ("a", Ok(())));
        let (calls, began) = (model.prompts(), tokio::time::Instant::now());
        assert_eq!(replayed(&race, text, 1000, &recording).await, ending);
        assert_eq!((model.prompts(), began.elapsed()), (calls, Duration::ZERO));
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_lost_to_a_timer_loses_again_and_is_not_recorded_once_that_is_gone() {
    struct Hurried(Ask, Duration, Duration);
    #[node(timeout = self.1)]
    impl Hurried {
        async fn exec(&self, cx: &NodeContext) -> Option<ErrorKind> {
            let mut state = words("slow");
            let run = self.0.run(&mut state).within(cx).timeout(self.2);
            run.await.err().map(|error| error.kind())
        }
        fn post(words: &mut Words, kind: Option<ErrorKind>) {
            words.push(format!("{kind:?}"));
        }
    }
    let (short, long) = (Duration::from_secs(2), Duration::from_secs(3600));
    let hurried = |own, inner| Hurried(Ask(Model::default()), own, inner);
    for (flow, expected) in [
        (hurried(short, long), (words(""), Err(ErrorKind::TimedOut))),
        (hurried(long, short), (words("Some(OutOfTime)"), Ok(()))),
    ] {
        let (recording, ending) = recorded(&flow, "", 1000).await;
        assert_eq!(ending, expected);
        assert_eq!(replayed(&flow, "", 1000, &recording).await, expected);
        let patient = replayed(&hurried(long, long), "", 1000, &recording).await;
        assert_eq!(patient.1, Err(ErrorKind::NotRecorded));
    }
}
