//! What a node can do between `prep` and `post`, besides calling `exec` once.

pub(crate) mod batch;
pub(crate) mod checkpoint;
pub(crate) mod gate;
mod saved_work;
pub(crate) mod sub_flow;
