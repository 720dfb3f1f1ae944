//! Tests that need no server.

mod format_1;
mod format_2;
mod formats;
mod random;
mod random_runs;
mod simulation;
mod waits;
