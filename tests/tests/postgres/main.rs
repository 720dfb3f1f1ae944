//! What only the Postgres store does. Run these with `--features postgres -- --include-ignored`.

mod addresses;
mod batches;
mod callers;
mod comparison;
mod crowds;
mod cuts;
mod due_pages;
mod failovers;
mod fixtures;
mod format_1;
mod growth;
mod harness;
mod isolation;
mod leftovers;
mod limits;
mod migrations;
mod misfits;
mod operations;
mod orders;
mod outages;
mod process;
mod schema;
mod silence;
#[path = "../stores/storage/format_2_runs.rs"]
mod stored_runs;
mod submit;
mod submitted_signals;
mod takeovers;
mod texts;
mod tls;
mod troubles;
