//! The simulation itself, over a range of seeds.

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pocketflow_tests::uses_postgres;

use crate::audit::{Breach, Rule};
use crate::plan::Plan;
use crate::{generate, shrink, trial};

const USUAL_SEEDS: Range<u64> = 0..150;
/// There are fewer, since each needs a database of its own.
const USUAL_SEEDS_ON_POSTGRES: Range<u64> = 0..40;

pub fn seeds() -> Range<u64> {
    seeds_or(match uses_postgres() {
        true => USUAL_SEEDS_ON_POSTGRES,
        false => USUAL_SEEDS,
    })
}

pub fn seeds_or(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = env::var("SIMULATION_SEEDS") else {
        return usual;
    };
    let number = |text: &str| text.parse().expect("SIMULATION_SEEDS is like 7 or 0..5000");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

pub fn check(
    seeds: impl Iterator<Item = u64>,
    plan_of: impl Fn(u64) -> Plan,
    carry_out: impl Fn(&Plan) -> Result<(), Breach>,
) {
    // A panic is a breach too, so that its seed is reported.
    let run = |plan: &Plan| {
        catch_unwind(AssertUnwindSafe(|| carry_out(plan)))
            .unwrap_or_else(|_| Err(Rule::NothingPanics.broken("see the message above")))
    };
    let mut failures = BTreeMap::<_, Vec<_>>::new();
    for seed in seeds {
        let mut plan = plan_of(seed);
        let Err(mut breach) = run(&plan) else {
            continue;
        };
        if env::var_os("SIMULATION_SHRINK").is_some() {
            (plan, breach) = shrink::shrink(plan, breach, &run);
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
    check(seeds(), generate::plan, trial::run);
}

/// A disturbed run has quiet drives too, so a sample is enough to tie the model to the library.
#[test]
fn an_undisturbed_run_does_what_the_model_says() {
    let undisturbed = |seed| Plan {
        disturbances: Vec::new(),
        ..generate::plan(seed)
    };
    check(seeds().step_by(4), undisturbed, trial::run);
}
