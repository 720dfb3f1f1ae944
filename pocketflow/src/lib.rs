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

mod action;
#[doc(hidden)]
mod batch;
#[doc(hidden)]
mod blocking;
mod boxed;
#[doc(hidden)]
mod check;
#[doc(hidden)]
mod checkpoint;
mod context;
#[cfg(any(feature = "sqlite", feature = "__remote"))]
#[doc(hidden)]
mod definition;
#[cfg(feature = "sqlite")]
mod durable;
#[doc(hidden)]
mod encoding;
mod error;
mod event;
#[doc(hidden)]
mod fan_out;
#[cfg(any(feature = "sqlite", feature = "__remote"))]
mod fit;
#[doc(hidden)]
mod flow;
mod function;
#[doc(hidden)]
mod gate;
#[doc(hidden)]
mod group;
#[cfg_attr(not(feature = "sqlite"), allow(dead_code))]
#[doc(hidden)]
mod journal;
#[doc(hidden)]
mod key;
mod mermaid;
mod node;
#[cfg(any(feature = "sqlite", feature = "__remote"))]
mod outcome;
#[doc(hidden)]
mod outline;
mod path;
mod question;
#[cfg(feature = "__remote")]
#[doc(hidden)]
mod remote;
mod retry;
mod run;
#[doc(hidden)]
mod scope;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;
#[doc(hidden)]
mod step;
#[doc(hidden)]
mod sub_flow;
mod trace;
mod track;
#[doc(hidden)]
mod vertex;
mod watch;

pub use action::Action;
pub use boxed::BoxNode;
pub use context::NodeContext;
pub use error::{Error, ErrorKind};
pub use event::{Event, EventKind};
pub use node::Node;
#[cfg(any(feature = "sqlite", feature = "__remote"))]
pub use outcome::{Outcome, Status};
pub use pocketflow_macros::{Action, flow, node};
pub use question::Question;
pub use retry::Retry;
pub use run::Run;
#[cfg(feature = "sqlite")]
pub use {
    durable::{Drive, Durable, SavedStep},
    sqlite::Sqlite,
};

/// What nearly every file that defines a node or a flow needs.
pub mod prelude {
    pub use crate::{Action, Node, NodeContext, flow, node};
}

/// What the macros' expansions call. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use std::sync::Arc;
    pub use std::vec::Vec;

    pub use crate::batch::{batch, keep, unzip};
    pub use crate::blocking::{blocking, unshare};
    pub use crate::check::{
        branch::*, cause::*, graph::*, label::*, operand::*, phase::*, saved::*, work::*,
    };
    pub use crate::checkpoint::Checkpoints;
    pub use crate::encoding::Saver;
    pub use crate::error::{Error, Phase, is_recoverable};
    pub use crate::gate::{ask, question, refused};
    pub use crate::group::Group;
    pub use crate::outline::{Edge, Outline, Outliner, Site, Work};
    pub use crate::retry::{Failure, Policy, Retry, Tries, limit};
    pub use crate::scope::Scope;
    pub use crate::step::{Phases, now, step, step_now};
    pub use crate::vertex::{Next, always};

    #[cfg(feature = "__remote")]
    pub mod remote {
        pub use crate::remote::*;
    }
}
