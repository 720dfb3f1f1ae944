//! Nodes, and one step of a node. `step` and `tries` are the place to start reading.

mod between_tries;
pub mod blocking;
mod boxed;
pub mod branch;
pub mod data_node;
pub mod function;
pub mod futures;
mod interface;
pub mod outline;
pub mod permit;
pub mod policy;
pub mod returns;
pub mod step;
pub mod tries;
pub mod try_error;

pub use self::boxed::BoxNode;
pub(crate) use self::interface::run_outside_flow;
pub use self::interface::{Node, outline_of};
pub use self::policy::Retry;
