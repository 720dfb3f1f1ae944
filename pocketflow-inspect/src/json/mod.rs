//! Showing JSON of any size. It is never parsed whole, so numbers and the order of fields stay exact.

mod diff;
mod parts;
mod shape;
mod tree;

pub use self::diff::changes;
pub use self::shape::misfit;
pub use self::tree::{part_at, tree};
