//! How batches, sub-flows, fan-outs and blocking work behave.

mod abandoned_tries;
mod batches;
mod blocking;
mod deep_recursion;
mod events;
mod fan_out;
mod fixtures;
mod keys;
mod limits;
mod mermaid;
mod random_batches;
mod shapes;
mod spans;
mod sub_flows;
