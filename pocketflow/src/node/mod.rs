//! Nodes, and one step of a node. `step` and `retry` are the place to start reading.

#[doc(hidden)]
pub(crate) mod blocking;
mod boxed;
#[doc(hidden)]
pub(crate) mod data_function;
#[doc(hidden)]
pub(crate) mod data_node;
#[doc(hidden)]
pub(crate) mod function;
mod interface;
#[doc(hidden)]
mod or_ready;
#[doc(hidden)]
pub(crate) mod outline;
#[doc(hidden)]
pub(crate) mod permit;
#[doc(hidden)]
pub(crate) mod policy;
pub(crate) mod retry;
#[doc(hidden)]
pub(crate) mod returns;
mod saved_tries;
#[doc(hidden)]
pub(crate) mod step;
#[doc(hidden)]
pub(crate) mod sync_step;
pub(crate) mod then;

pub use self::boxed::BoxNode;
pub use self::interface::Node;
pub(crate) use self::interface::{outline_of, run_outside_flow};
pub use self::retry::Retry;
