//! How actions, nodes, flows and runs behave.

mod actions;
mod cancellation;
mod context;
mod discards;
mod edge_data;
mod err_edges;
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
mod streams;
mod tools;
mod waits;
mod within;
