//! The turns of two builds, over a range of seeds.

use std::collections::BTreeMap;

use pocketflow_tests::Random;

use super::trial::{Build, Trial, Turn};
use super::world::{Place, Stop};
use crate::audit::Breach;
use crate::drive::new_runtime;
use crate::seeds::seeds;

/// There is only one flow, so only one seed in so many is run.
const SAMPLE: usize = 3;
const BUILDS: [Build; 2] = [Build::Older, Build::Newer];
const PLACES: [Place; 5] = [
    Place::State,
    Place::Item,
    Place::Result,
    Place::SubFlowInput,
    Place::SubFlowState,
];

#[derive(Debug)]
struct Plan {
    starter: Build,
    places: Vec<Place>,
    turns: Vec<Turn>,
}

fn plan(seed: u64) -> Plan {
    let random = &mut Random::new(seed);
    // With few places, one that the older build overlooks is not hidden by another.
    let places = *random.pick(&[0, 1, 1, 1, 1, 2]);
    Plan {
        starter: *random.pick(&BUILDS),
        places: (0..places).map(|_| *random.pick(&PLACES)).collect(),
        turns: (0..16).map(|_| turn(random)).collect(),
    }
}

fn turn(random: &mut Random) -> Turn {
    let (is_worker, point) = (random.one_in(2), random.below(3));
    let stop = match random.below(16) {
        0 => None,
        1..=6 if !is_worker => Some(Stop::StepLimit(point)),
        _ if random.one_in(2) => Some(Stop::Outage(point)),
        _ => Some(Stop::Crash(point)),
    };
    Turn {
        build: *random.pick(&BUILDS),
        is_worker,
        stop,
    }
}

/// Gives how often the older build was refused.
async fn carry_out(plan: &Plan) -> Result<usize, Breach> {
    let mut trial = Trial::new(plan.starter, &plan.places).await?;
    for (number, &turn) in (1..).zip(&plan.turns) {
        let in_turn = |Breach { rule, detail }| rule.broken(format!("in turn {number}: {detail}"));
        trial.play(turn).await.map_err(in_turn)?;
    }
    trial.finish().await.map(|()| trial.refusals)
}

#[test]
fn two_builds_that_take_turns_repeat_no_work_and_drop_no_field() {
    assert!(!seeds().is_empty(), "SIMULATION_SEEDS holds no seed");
    let mut failures = BTreeMap::new();
    for seed in seeds().step_by(SAMPLE) {
        let plan = plan(seed);
        if let Err(Breach { rule, detail }) = new_runtime().block_on(carry_out(&plan)) {
            println!("SIMULATION_SEEDS={seed} breaks {rule:?} {detail}\n  {plan:?}");
            failures.insert(seed, rule);
        }
    }
    assert!(failures.is_empty(), "these seeds break rules: {failures:?}");
}

#[test]
fn the_field_in_any_one_place_keeps_the_older_build_out() {
    for (place, calls) in PLACES.into_iter().zip([1, 1, 2, 4, 5]) {
        let older = |is_worker| Turn {
            is_worker,
            ..Turn::of_caller(Build::Older, None)
        };
        let newer = Turn::of_caller(Build::Newer, Some(Stop::Outage(calls)));
        let plan = Plan {
            starter: Build::Older,
            places: vec![place],
            turns: vec![newer, older(false), older(true)],
        };
        let refusals = new_runtime().block_on(carry_out(&plan));
        assert_eq!(refusals.unwrap(), 2, "{place:?}");
    }
}
