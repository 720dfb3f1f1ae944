//! Random durable flows under random stops, checked against a model of an undisturbed run.
//!
//! A seed gives a `Plan`: a flow, and what disturbs each of its drives. A `Trial` carries it out.
//! `waits` does the same for timers, signals, operators and workers, with a model of its own.
//! In `builds`, an older and a newer build take turns at one run. In `chats`, signals interrupt a run
//! that others follow.
//!
//! | Variable | Effect |
//! |---|---|
//! | `SIMULATION_SEEDS=7` or `0..5000` | Runs these seeds in place of the usual ones |
//! | `SIMULATION_SHRINK=1` | Cuts each failing `Plan` down before it is printed |
//! | `TMPDIR=/dev/shm` | Keeps the stores in memory, which is quicker |
//!
//! With `--features postgres -- --ignored`, the stores are in Postgres, and `failovers` also loses commits.
//!
//! A seed fixes the plan and the order of replies. It cannot fix the timing of the store's thread
//! and of `blocking` tries, or the order of a hash map, so a failure may take a few runs to repeat.

mod answers;
mod audit;
mod builds;
mod can_fail;
mod chats;
mod drive;
#[cfg(feature = "postgres")]
mod failovers;
mod flows;
mod generate;
mod model;
mod nodes;
mod plan;
mod seeds;
mod service;
mod shrink;
mod state;
mod store;
mod story;
mod trial;
mod values;
mod waits;

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL"]
fn every_seed_holds_on_postgres() {
    pocketflow_tests::postgres::run_on_postgres(&["seeds::"]);
}
