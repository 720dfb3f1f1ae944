//! Workflows and agents for LLMs, with the graph checked at compile time.
//!
//! A workflow is a graph of nodes over one state. A node reads the state (`prep`), does the slow
//! work that can fail (`exec`), then writes the state and picks an action (`post`). The action
//! picks the edge.
//!
//! ```
//! use pocketflow::prelude::*;
//!
//! #[derive(Default)]
//! struct Essay { draft: String }
//!
//! #[derive(Action)]
//! enum Verdict { Retry, Accept }
//!
//! struct Write;
//!
//! #[node(attempts = 3, wait = "1s")]
//! impl Write {
//!     fn prep(essay: &Essay) -> &str { &essay.draft }
//!     async fn exec(draft: &str) -> std::io::Result<String> { Ok(format!("{draft}More. ")) }
//!     fn post(essay: &mut Essay, draft: String) { essay.draft = draft }
//! }
//!
//! fn review(essay: &mut Essay) -> Verdict {
//!     if essay.draft.len() < 10 { Verdict::Retry } else { Verdict::Accept }
//! }
//!
//! let mut essay = Essay::default();
//! flow! { Write >> review; review - "retry" >> Write }.run(&mut essay).blocking()?;
//! assert_eq!(essay.draft, "More. More. ");
//! # Ok::<(), pocketflow::Error>(())
//! ```
//!
//! [`node`](macro@node) makes nodes, [`Action`](macro@Action) labels their edges, [`flow!`] wires
//! them, and [`Node::run`] runs the result.
#![warn(missing_docs)]

#[cfg(feature = "tools")]
mod tools;

pub use pocketflow_core::{
    Action, BoxNode, Ending, Error, ErrorKind, Event, EventKind, Node, NodeContext, Question,
    Retry, Run, RunStream,
};
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use pocketflow_durable::{
    Delivery, Drive, Durable, DurableWorker, Fault, Find, Follow, Intervention, IntoDurable, Limit,
    Rehearsal, Report, RunInfo, SavedStep, Store,
};
#[cfg(feature = "__durable")]
pub use pocketflow_durable::{Message, Outcome, Status};
#[cfg(feature = "tools")]
pub use pocketflow_macros::Tools;
pub use pocketflow_macros::{Action, flow, node};
pub use pocketflow_recording::{Comparison, Entry, Recording};

#[cfg(feature = "tools")]
pub use self::tools::{Tool, ToolError, Tools};

/// What nearly every file that defines a node or a flow needs.
pub mod prelude {
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub use crate::IntoDurable;
    #[cfg(feature = "tools")]
    pub use crate::Tools;
    pub use crate::{Action, Node, NodeContext, flow, node};
}

/// What the macros' expansions and the project's other crates call. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use pocketflow_core::for_macros::*;
    #[cfg(feature = "__inspect")]
    pub use pocketflow_durable::inspect;
    #[cfg(feature = "__durable")]
    pub use pocketflow_durable::remote;
    #[cfg(feature = "postgres")]
    pub use pocketflow_durable::store::connect_with;
    #[cfg(feature = "sqlite")]
    pub use pocketflow_durable::store::open_with_clock;

    #[cfg(feature = "tools")]
    pub use crate::tools::{Arguments, ToolVariant};
}
