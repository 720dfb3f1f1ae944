//! The model's machinery on tiny networks, and its behaviour on the real one.

mod chat;
mod chunks;
mod download;
mod format;
mod load;
mod real;
mod tiny;
mod tools;
