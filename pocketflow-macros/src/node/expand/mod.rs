//! Writes a node's code. Every mistake that the macro can see has been reported before this stage.

mod action;
mod call;
mod checkpoint;
mod function;
mod gate;
mod generics;
mod impls;
mod record;
pub mod stand_in;
mod threads;
mod tries;
mod work;

pub use function::function;
pub use impls::node;
