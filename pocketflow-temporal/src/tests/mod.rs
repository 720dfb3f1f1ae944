//! Tests that need no server.

mod format_1;
mod formats;
mod random_runs;
mod simulation;
