//! What a node can do between `prep` and `post`, besides calling `exec` once.

pub(crate) mod batch;
pub(crate) mod checkpoint;
pub(crate) mod gate;
pub(crate) mod item_keys;
mod nesting;
mod piece_keys;
pub(crate) mod recorded;
mod saved_work;
pub(crate) mod sub_flow;
mod waiting;
