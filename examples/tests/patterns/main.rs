//! Each pattern's logic, through every edge, against a scripted model.

mod chat;
mod extract;
mod llm;
mod multi_agent;
mod scripted;
mod workflow;
