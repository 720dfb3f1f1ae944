//! Runs the Rust blocks of the README, the manual and the notes beside the code as doctests.

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/assistants.md")]
mod assistants {}

#[doc = include_str!("../../docs/batches.md")]
mod batches {}

#[doc = include_str!("../../docs/budgets.md")]
mod budgets {}

#[doc = include_str!("../../docs/comparison.md")]
mod comparison {}

#[doc = include_str!("../../docs/compile-errors.md")]
mod compile_errors {}

#[doc = include_str!("../../docs/deploying.md")]
mod deploying {}

#[doc = include_str!("../../docs/durable.md")]
mod durable {}

#[doc = include_str!("../../docs/events.md")]
mod events {}

#[doc = include_str!("../../docs/first-flow.md")]
mod first_flow {}

#[doc = include_str!("../../docs/flows.md")]
mod flows {}

#[doc = include_str!("../../docs/from-python.md")]
mod from_python {}

#[doc = include_str!("../../docs/gates.md")]
mod gates {}

#[doc = include_str!("../../docs/inspector.md")]
mod inspector {}

#[doc = include_str!("../../docs/nodes.md")]
mod nodes {}

#[doc = include_str!("../../docs/performance.md")]
mod performance {}

#[cfg(feature = "postgres")]
#[doc = include_str!("../../docs/postgres.md")]
mod postgres {}

#[doc = include_str!("../../docs/postgres-addresses.md")]
mod postgres_addresses {}

#[doc = include_str!("../../docs/production.md")]
mod production {}

#[doc = include_str!("../../docs/recording.md")]
mod recording {}

#[doc = include_str!("../../docs/retries.md")]
mod retries {}

#[doc = include_str!("../../docs/running.md")]
mod running {}

#[doc = include_str!("../../docs/stores.md")]
mod stores {}

#[doc = include_str!("../../docs/sub-flows.md")]
mod sub_flows {}

#[doc = include_str!("../../docs/testing.md")]
mod testing {}

#[doc = include_str!("../../docs/tools.md")]
mod tools {}

#[doc = include_str!("../../docs/waiting.md")]
mod waiting {}

#[doc = include_str!("../../pocketflow-macros/src/README.md")]
mod expansion {}

#[doc = include_str!("../../pocketflow/durable/src/store/sqlite/README.md")]
mod sqlite_format {}
