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

// The layers, lowest first. Each imports only from those before it; `docs/layout.md` has the map.
mod base;

#[cfg_attr(not(feature = "__durable"), allow(dead_code))]
mod record;

#[cfg_attr(
    not(all(feature = "__durable", feature = "__remote")),
    allow(dead_code)
)]
mod runtime;

mod node;

#[doc(hidden)]
mod work;

#[doc(hidden)]
mod flow;

#[cfg(feature = "__stored")]
#[doc(hidden)]
mod definition;

mod run;

#[cfg(feature = "__durable")]
mod durable;

#[cfg(feature = "__remote")]
#[doc(hidden)]
mod remote;

#[cfg(feature = "__durable")]
mod store;

#[cfg(feature = "__inspect")]
#[doc(hidden)]
mod inspect;

#[doc(hidden)]
mod check;

pub use base::{Action, Error, ErrorKind, Event, EventKind, Question};
pub use node::{BoxNode, Node, Retry};
pub use pocketflow_macros::{Action, flow, node};
pub use record::recording::{Entry, Recording};
#[cfg(feature = "__stored")]
pub use record::{Outcome, Status};
pub use run::{Run, RunStream};
pub use runtime::NodeContext;
#[cfg(feature = "__durable")]
pub use {
    durable::{Delivery, Drive, Durable, DurableWorker, Find},
    record::{RunInfo, SavedStep},
    store::{Sqlite, Store},
};

/// What nearly every file that defines a node or a flow needs.
pub mod prelude {
    pub use crate::{Action, Node, NodeContext, flow, node};
}

/// What the macros' expansions call. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use std::boxed::Box;
    pub use std::future::ready;
    pub use std::sync::Arc;
    pub use std::vec::Vec;

    pub use serde::de::IgnoredAny;

    pub use crate::base::edge_data::{Data, DataType, WithoutSerde, field};
    pub use crate::base::encoding::{Answer, Saved, Saver, Shown};
    pub use crate::base::label::*;
    pub use crate::base::{Error, Phase};
    pub use crate::check::{
        branch::*, cause::*, data::*, function::*, graph::*, label::*, operand::*, phase::*,
        saved::*, threads::*, work::*,
    };
    pub use crate::flow::{Next, Pair, Tree, always, carrying, lead, lead_error};
    pub use crate::node::blocking::{blocking, unshare};
    pub use crate::node::data_node::DataNode;
    pub use crate::node::outline::{Edge, Outline, Outliner, Site, Wait, Work};
    pub use crate::node::permit::{Permit, may_try, permit};
    pub use crate::node::policy::Policy;
    pub use crate::node::retry::{Failure, Retry, end_try, limit, only_try, or_fallback, tries};
    pub use crate::node::returns::{IntoCause, PostResult, failed};
    pub use crate::node::step::{Phases, prep_then, step};
    pub use crate::node::sync_step::{at_once, now, sync_step};
    pub use crate::record::Awaits;
    pub use crate::runtime::{Scope, context, end_call};
    #[cfg(feature = "postgres")]
    pub use crate::store::connect_with;
    #[cfg(feature = "sqlite")]
    pub use crate::store::open_with_clock;
    pub use crate::work::batch::{batch, keep, unzip};
    pub use crate::work::checkpoint::{Checkpoints, identity};
    pub use crate::work::gate::{
        Missable, WakeTime, question, receive, receive_within, refused, signal, sleep, wake_time,
    };
    pub use crate::work::item_keys::item_keys;
    pub use crate::work::recorded::{recall_call, record_call};

    #[cfg(feature = "__inspect")]
    pub mod inspect {
        pub use crate::inspect::*;
    }

    #[cfg(feature = "__remote")]
    pub mod remote {
        pub use crate::remote::*;
    }
}
