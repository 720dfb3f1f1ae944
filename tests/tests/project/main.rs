//! The project's own promises: its compile errors, its layers and its manual.

mod assistants;
mod compile_errors;
mod layers;
mod manual;
mod readme;
