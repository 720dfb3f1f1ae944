//! The compile-time checks, and with them most of the compile errors.
//!
//! Each check is a trait bound, since `cargo check` does not evaluate constants. Its message is
//! the trait's `on_unimplemented`, and the macros give the call the span of the token at fault.
//!
//! A check passes its result on through a type parameter that only a successful check can infer.
//! After a failure that type is unknown, so the compiler says nothing about what depends on it,
//! and one mistake gives one error.

pub(crate) mod branch;
pub(crate) mod cause;
pub(crate) mod data;
pub(crate) mod function;
pub(crate) mod graph;
pub(crate) mod label;
pub(crate) mod operand;
pub(crate) mod phase;
pub(crate) mod saved;
pub(crate) mod threads;
pub(crate) mod work;
