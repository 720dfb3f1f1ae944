//! A rehearsal runs a flow many times through the journal of a stored run, but with no store.
//!
//! A `trial` is one run, in `memory`. The `search` picks each trial's crash, and the `variation` that
//! its `hooks` bring about. It compares how trials end, leaving out `noise`, and writes the `report`.

mod builder;
mod graph;
mod hooks;
mod memory;
mod noise;
mod report;
mod search;
mod trial;
mod variation;

pub use self::builder::Rehearsal;
pub use self::report::{Fault, Report};
