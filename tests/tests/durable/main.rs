//! How gates and durable runs behave within one process.

mod answer_with;
mod answers;
mod checkpoints;
mod drivers;
mod edge_cases;
mod edits;
mod events;
mod fixtures;
mod forks;
mod keys;
mod nested_gates;
mod random_values;
mod runs;
mod stops;
mod values;
