//! Each pattern's logic, through every edge, against a scripted model.

mod agents;
mod calculator;
mod chat;
mod extract;
mod folder;
mod graphs;
mod multi_agent;
mod plan_execute;
mod rag;
mod react;
mod react_reflection;
mod reflection;
mod replay;
mod scripted;
mod tool_use;
mod workflow;
