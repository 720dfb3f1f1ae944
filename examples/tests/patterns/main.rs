//! Each pattern's logic, through every edge, against a scripted model.

mod llm;
mod scripted;
