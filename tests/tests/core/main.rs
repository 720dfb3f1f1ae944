//! How actions, nodes, flows and runs behave.

mod actions;
mod cancellation;
mod context;
mod errors;
mod events;
mod fixtures;
mod limits;
mod mermaid;
mod nesting;
mod panics;
mod phases;
mod retries;
mod routing;
mod running;
mod sharing;
mod spans;
mod waits;
mod within;
