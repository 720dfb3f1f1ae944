//! Each test runs the whole program on a temporary project, with a scripted model and user.

mod approval;
mod commands;
mod files;
mod patches;
mod project;
mod rehearsal;
mod resume;
#[path = "../../tests/patterns/scripted.rs"]
mod scripted;
mod turns;
