//! Flows that run with no store.

mod core;
mod hazards;
mod parallel;
mod random_graphs;
mod recording;
