//! A chat whose user writes and presses Stop at any moment, while its workers die and its page reloads.

mod flow;
mod seeds;
