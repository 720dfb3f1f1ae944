//! The simulation of waits, over a range of seeds.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use pocketflow_tests::{Random, uses_postgres};

use super::moves::{Move, Shock};
use super::script::{self, Step};
use super::trial::Trial;
use crate::audit::{Breach, Rule};
use crate::drive::new_runtime;
use crate::seeds::seeds;

/// A trial here costs as much as many of the others, so only one seed in so many is run.
const SAMPLE: usize = 10;
/// A trial mostly waits for its workers' next tick, so many go on at once.
const THREADS: usize = 16;
/// More would need too many connections.
const THREADS_ON_POSTGRES: usize = 4;
/// After these, each move brings a run nearer to its end.
const FREE_MOVES: usize = 60;

type Played = Vec<(Move, Option<Shock>)>;

async fn play(script: &[Step], mut random: Random, played: &mut Played) -> Result<(), Breach> {
    let mut trial = Trial::new(script, &["a", "b"], Random::new(random.next_u64())).await?;
    loop {
        let situation = trial.situation();
        let chosen = match played.len() < FREE_MOVES {
            true => Some(situation.any_move(&mut random)),
            false => situation.helpful_move(&mut random),
        };
        let Some(chosen) = chosen else {
            return trial.close().await;
        };
        let has_workers = match chosen {
            Move::StartWorkers(_) => true,
            Move::KillWorkers | Move::ShutDown(_) => false,
            _ => situation.workers > 0,
        };
        let shock = has_workers.then(|| shock(&mut random, played)).flatten();
        played.push((chosen.clone(), shock));
        trial.play(&chosen, shock).await?;
    }
}

fn shock(random: &mut Random, played: &Played) -> Option<Shock> {
    // After a second death, runs would be tried one at a time, across all trials of this process.
    let had_power_cut = (played.iter()).any(|(_, shock)| matches!(shock, Some(Shock::PowerCut)));
    match random.below(20) {
        0..=3 => Some(Shock::Crashes),
        4 | 5 => Some(Shock::FullDisk {
            rows: random.below(8),
            rolls_back: random.one_in(2),
        }),
        6 if !had_power_cut => Some(Shock::PowerCut),
        _ => None,
    }
}

/// Gives the rule that the seed breaks, if any, and prints how.
fn broken_by(seed: u64) -> Option<Rule> {
    let (mut random, mut played) = (Random::new(seed), Played::new());
    let script = script::generate(&mut random);
    let run = || new_runtime().block_on(play(&script, random, &mut played));
    let Breach { rule, detail } = catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Err(Rule::NothingPanics.broken("see the message above")))
        .err()?;
    let moves = String::from_iter(played.iter().map(|played| format!("\n    {played:?}")));
    println!(
        "SIMULATION_SEEDS={seed} breaks {rule:?} {detail}\n  flow: {script:?}\n  moves:{moves}"
    );
    Some(rule)
}

#[test]
fn waiting_runs_do_what_the_model_says_whatever_befalls_their_workers() {
    assert!(!seeds().is_empty(), "SIMULATION_SEEDS holds no seed");
    let (seeds, failures) = (
        Mutex::new(seeds().step_by(SAMPLE)),
        Mutex::new(BTreeMap::new()),
    );
    let next_seed = || seeds.lock().unwrap().next();
    let threads = if uses_postgres() {
        THREADS_ON_POSTGRES
    } else {
        THREADS
    };
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(seed) = next_seed() {
                    let failure = broken_by(seed).map(|rule| (seed, rule));
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "these seeds break rules: {failures:?}");
}
