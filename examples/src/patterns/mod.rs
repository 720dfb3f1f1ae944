//! The agent patterns. Each is a function that returns a flow, so that one can nest another.

pub mod ask;
pub mod chat;
pub mod extract;
pub mod multi_agent;
pub mod plan_execute;
pub mod rag;
pub mod react;
pub mod react_reflection;
pub mod reflection;
pub mod tool_use;
pub mod workflow;
