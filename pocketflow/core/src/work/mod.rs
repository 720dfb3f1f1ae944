//! What a node can do between `prep` and `post`, besides calling `exec` once.

pub mod batch;
pub mod checkpoint;
pub mod gate;
pub mod interruption;
mod nesting;
pub mod recorded;
pub mod sub_flow;
