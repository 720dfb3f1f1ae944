//! Runs [`pocketflow`] flows on a fleet of workers, with [Temporal](https://temporal.io) as the store.
//!
//! The nodes stay as they are. A [`Worker`] registers flows by name, and a [`Client`] starts and
//! answers their runs, as `pocketflow::Durable` does on one machine.
//!
//! ```no_run
//! use pocketflow::prelude::*;
//! use pocketflow_temporal::{Client, Temporal};
//!
//! fn double(number: &mut u32) { *number *= 2 }
//!
//! # async fn example() -> Result<(), pocketflow::Error> {
//! let temporal = Temporal::connect().await?;
//! tokio::spawn(temporal.worker().register("double", flow! { double }).run());
//!
//! let runs: Client<u32> = temporal.client("double");
//! let outcome = runs.start("first", 21).await?;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod activity;
mod activity_definition;
mod client;
mod completion;
mod connection;
mod delivery;
mod drive;
mod execution;
mod fault;
mod format;
mod gate;
mod heartbeat;
mod inputs;
mod mailbox;
mod message;
mod names;
mod record;
mod relay;
mod request;
mod schedule;
mod settings;
mod task;
#[cfg(test)]
mod tests;
mod time;
mod worker;
mod workflow;

pub use client::Client;
pub use connection::Temporal;
pub use delivery::SignalDelivery;
pub use drive::Drive;
pub use worker::Worker;

#[cfg(doctest)]
#[doc = include_str!("../../docs/temporal.md")]
mod manual {}
