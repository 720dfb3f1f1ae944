//! How gates and durable runs behave within one process.

mod answer_with;
mod answers;
mod arrivals;
mod busy_store;
mod changed_flows;
mod checkpoints;
mod drivers;
mod edge_cases;
mod edits;
mod events;
mod fixtures;
mod forks;
mod inputs;
mod item_keys;
mod keys;
mod losses;
mod many_gates;
mod nested_gates;
mod question_values;
mod random_values;
mod runs;
mod shutdown;
mod stops;
mod values;
