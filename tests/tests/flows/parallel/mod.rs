//! How batches, sub-flows, fan-outs and blocking work behave.

mod abandoned_tries;
mod batches;
mod blocking;
mod budgets;
mod deep_recursion;
mod events;
mod fan_out;
mod fixtures;
mod keys;
mod limits;
mod mermaid;
mod permits;
mod random_batches;
mod shapes;
mod stopping;
mod sub_flows;
