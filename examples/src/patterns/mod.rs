//! The agent patterns. Each is a function that returns a flow, so that one can nest another.

pub mod chat;
pub mod extract;
pub mod multi_agent;
pub mod workflow;
