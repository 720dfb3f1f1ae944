//! Runs flows against `temporal server start-dev`, which must be on the `PATH`.

#![expect(clippy::ptr_arg, reason = "the states here are `Vec`s")]

mod behaviours;
mod deploys;
mod dev_server;
mod engine;
mod fleet;
mod limits;
mod operations;
mod races;
mod shutdown;
mod waits;
