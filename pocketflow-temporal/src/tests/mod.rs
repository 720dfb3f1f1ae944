//! Tests that need no server.

mod err_edges;
mod format_1;
mod format_2;
mod formats;
mod inbox;
mod inputs;
mod loops;
mod random;
mod random_runs;
mod simulation;
mod sizes;
mod stopped_run;
mod waits;
