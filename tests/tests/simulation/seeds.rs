//! The simulation itself, over a range of seeds.

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;

use pocketflow_tests::uses_postgres;

use crate::plan::Plan;
use crate::{generate, shrink, trial};

const USUAL_SEEDS: Range<u64> = 0..150;
/// There are fewer, since each needs a database of its own.
const USUAL_SEEDS_ON_POSTGRES: Range<u64> = 0..40;

pub fn seeds() -> Range<u64> {
    let Ok(text) = env::var("SIMULATION_SEEDS") else {
        return if uses_postgres() {
            USUAL_SEEDS_ON_POSTGRES
        } else {
            USUAL_SEEDS
        };
    };
    let number = |text: &str| text.parse().expect("SIMULATION_SEEDS is like 7 or 0..5000");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

fn check(seeds: impl Iterator<Item = u64>, plan_of: impl Fn(u64) -> Plan) {
    let mut failures = BTreeMap::<_, Vec<_>>::new();
    for seed in seeds {
        let mut plan = plan_of(seed);
        let Err(mut breach) = trial::run(&plan) else {
            continue;
        };
        if env::var_os("SIMULATION_SHRINK").is_some() {
            (plan, breach) = shrink::shrink(plan, breach);
        }
        println!(
            "SIMULATION_SEEDS={seed} breaks {:?} {}\n{plan}",
            breach.rule, breach.detail
        );
        failures.entry(breach.rule).or_default().push(seed);
    }
    assert!(failures.is_empty(), "these seeds break rules: {failures:?}");
}

#[test]
fn a_disturbed_run_does_what_an_undisturbed_one_does() {
    assert!(!seeds().is_empty(), "SIMULATION_SEEDS holds no seed");
    check(seeds(), generate::plan);
}

/// A disturbed run has quiet drives too, so a sample is enough to tie the model to the library.
#[test]
fn an_undisturbed_run_does_what_the_model_says() {
    check(seeds().step_by(4), |seed| Plan {
        disturbances: Vec::new(),
        ..generate::plan(seed)
    });
}
