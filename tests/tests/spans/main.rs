//! The spans of the feature `tracing`.
//!
//! These have a process to themselves. `tracing` remembers for the whole process whether anyone
//! wants a span, so a flow that ran beside them with no subscriber could switch one off.

mod lanes;
mod steps;
