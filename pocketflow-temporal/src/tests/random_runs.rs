//! Random trees of work, in random orders, against a plain run of the same flow.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pocketflow::__private::remote::remote;
use pocketflow::prelude::*;
use pocketflow::{BoxNode, ErrorKind};
use serde::{Deserialize, Serialize};

use super::random::Random;
use super::simulation::Simulation;
use crate::fault::Fault;
use crate::gate::Answer;
use crate::message::{Id, Json, Message};
use crate::record::{End, Record};
use crate::request::Request;
use crate::schedule::Schedule;

const CONCURRENCY: usize = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Tree {
    numbers: Vec<u64>,
    asks: bool,
    children: Vec<Tree>,
    total: u64,
}

fn tree(random: &mut Random, depth: usize) -> Tree {
    Tree {
        numbers: (0..random.below(4))
            .map(|_| random.below(4) as u64)
            .collect(),
        asks: random.below(2) == 0,
        children: (0..random.below(2 * depth + 1).min(4))
            .map(|_| tree(random, depth - 1))
            .collect(),
        total: 1,
    }
}

fn mix(tree: &mut Tree, number: u64) {
    tree.total = tree.total.wrapping_mul(31).wrapping_add(number);
}

/// How often each key has been worked on.
type Keys = Arc<Mutex<HashMap<String, usize>>>;

struct Divide(Keys);

#[node(batch, checkpoint, keep_going, concurrency = CONCURRENCY)]
impl Divide {
    fn prep(tree: &Tree) -> Vec<u64> {
        tree.numbers.clone()
    }

    async fn exec(&self, number: &u64, cx: &NodeContext) -> Result<u64, &'static str> {
        *self.0.lock().unwrap().entry(cx.key()).or_default() += 1;
        60_u64.checked_div(*number).ok_or("zero")
    }

    fn post(tree: &mut Tree, shares: Vec<Result<u64, pocketflow::Error>>) {
        shares
            .into_iter()
            .for_each(|share| mix(tree, share.unwrap_or(7)));
    }
}

struct Descend(Keys);

#[node(batch, checkpoint, concurrency = CONCURRENCY)]
impl Descend {
    fn prep(tree: &Tree) -> Vec<Tree> {
        tree.children.clone()
    }

    fn flow(&self) -> BoxNode<Tree> {
        climb(&self.0)
    }

    fn post(tree: &mut Tree, children: Vec<Tree>) {
        children
            .into_iter()
            .for_each(|child| mix(tree, child.total));
    }
}

struct Ask;

#[node(ask)]
impl Ask {
    fn prep(tree: &Tree) -> u64 {
        tree.total
    }

    fn post(tree: &mut Tree, answer: Option<u64>) -> Result<(), &'static str> {
        mix(tree, answer.ok_or("no answer")?);
        Ok(())
    }
}

#[derive(Action)]
enum Route {
    Ask,
    Skip,
}

fn climb(keys: &Keys) -> BoxNode<Tree> {
    let route = |tree: &mut Tree| if tree.asks { Route::Ask } else { Route::Skip };
    let (divide, descend) = (Divide(Arc::clone(keys)), Descend(Arc::clone(keys)));
    let (again, last) = (Ask, Divide(Arc::clone(keys)));
    flow! {
        route - "ask" >> [Ask, divide, descend, again];
        route - "skip" >> last;
    }
    .boxed()
}

#[tokio::test]
async fn any_order_of_reports_answers_and_stops_gives_the_plain_run_s_state() {
    let mut deepest = 0;
    for seed in 0..150 {
        let mut random = Random(seed);
        let start = tree(&mut random, 3);
        let (mut expected, plain_keys) = (start.clone(), Keys::default());
        let flow = climb(&plain_keys);
        flow.run(&mut expected)
            .answer_with(async |question| question.value)
            .await
            .unwrap();

        let keys = Keys::default();
        let record = Record::new(
            Id(seed.into()),
            (&serde_json::to_value(start).unwrap()).into(),
        );
        let mut simulation = Simulation::new(remote(climb(&keys)), record);
        for turn in 0.. {
            assert!(turn < 20_000, "seed {seed} does not end");
            simulation.hand_out();
            if matches!(simulation.schedule.record.end, Some(End::Done(_))) {
                break;
            }
            deepest = simulation
                .in_flight
                .iter()
                .map(|(_, task)| task.route.len())
                .fold(deepest, usize::max);
            check(&simulation, seed);
            take_turn(&mut simulation, &mut random).await;
        }

        let record = &simulation.schedule.record;
        let state: Tree =
            serde_json::from_slice(record.own_frame().snapshot.state.bytes()).unwrap();
        assert_eq!(state, expected, "seed {seed}");
        assert_eq!(
            (record.frames.len(), record.gates().count()),
            (1, 0),
            "seed {seed}"
        );
        let keys = keys.lock().unwrap();
        assert_eq!(keys.len(), plain_keys.lock().unwrap().len(), "seed {seed}");
        assert!(keys.values().all(|&count| count == 1), "seed {seed}");
    }
    assert_eq!(deepest, 4);
}

fn check(simulation: &Simulation, seed: u64) {
    let record = &simulation.schedule.record;
    assert_eq!(
        simulation.in_flight.is_empty(),
        record.is_at_rest(),
        "seed {seed}"
    );
    let mut running: HashMap<_, Vec<Id>> = HashMap::new();
    for (address, _) in simulation
        .in_flight
        .iter()
        .flat_map(|(_, task)| &task.route)
    {
        let keys = running.entry((address.owner.0, &address.node)).or_default();
        keys.extend(Some(address.key()).filter(|key| !keys.contains(key)));
        assert!(keys.len() <= CONCURRENCY, "seed {seed}");
    }
}

async fn take_turn(simulation: &mut Simulation, random: &mut Random) {
    let schedule = &mut simulation.schedule;
    let questions = schedule.record.questions().unwrap();
    let choice = random.below(40);
    if simulation.in_flight.is_empty() {
        *schedule = Schedule::new(Record::read(&Message::of(&schedule.record)).unwrap());
    }
    if let Some(end) = &schedule.record.end {
        assert!(
            matches!(end, End::Failed(fault) if fault.kind() == ErrorKind::Cancelled),
            "{end:?}"
        );
        schedule.request(Request::Resume);
    } else if choice == 0 {
        schedule.request(Request::Stop(Fault::cancelled()));
    } else if simulation.in_flight.is_empty() || (choice < 8 && !questions.is_empty()) {
        let question = &questions[random.below(questions.len())];
        let value = if random.below(4) == 0 {
            Json::default()
        } else {
            (&question.value).into()
        };
        let answer = Answer {
            ticket: Id(0),
            value,
        };
        schedule.request(Request::Answer {
            question: question.id.clone(),
            answer,
        });
    } else {
        simulation
            .finish(random.below(simulation.in_flight.len()))
            .await;
    }
}
