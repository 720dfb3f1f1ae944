//! Flows: nodes joined by edges. `run_loop` and `member` are the place to start reading.

mod data_member;
mod err_edge;
mod fan_out;
mod member;
pub(crate) mod mermaid;
mod run_loop;
mod signal_edges;
mod sync_loop;
mod tree;

pub use self::data_member::{DataMember, carrying, lead};
pub use self::err_edge::{WithErrEdge, lead_error};
pub use self::fan_out::{Branch, FanOut, Pair};
pub use self::member::{Member, Next, always};
pub use self::run_loop::Flow;
pub use self::signal_edges::WithSignalEdges;
pub use self::tree::Tree;
