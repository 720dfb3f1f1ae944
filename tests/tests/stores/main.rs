//! Runs that are saved in a store.

mod crash;
mod durable;
mod stopped_runs;
mod storage;
