//! The model of `pocketflow`: nodes, tries, batches, sub-flows, flows and plain runs. Use it through
//! that crate, since only what it exports is stable.
//!
//! To follow a run, read `node/step.rs`, `node/tries.rs` and `flow/run_loop.rs`. Stores and
//! recordings are in other crates, and reach a run only through `runtime/hooks.rs`.

// Each module imports only from those before it.
pub mod base;

pub mod runtime;

pub mod node;

pub mod work;

pub mod flow;

pub mod run;

mod check;

pub mod for_macros;

pub use base::{Action, Ending, Error, ErrorKind, Event, EventKind, Question};
pub use node::{BoxNode, Node, Retry};
pub use run::{Run, RunStream};
pub use runtime::NodeContext;
