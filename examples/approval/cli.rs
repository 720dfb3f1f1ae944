//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use pocketflow_examples::terminal;

use crate::flow::Decision;
use crate::money::Money;

pub const DEFAULT_DB: &str = "refunds.db";

/// A refund desk. A refund under 20.00 is paid at once, and any other waits for an answer.
///
/// To pay is to write a payment order into the folder FILE-payouts. No money moves.
#[derive(Parser)]
#[command(name = "approval")]
pub struct Args {
    /// Where the refunds are kept
    #[arg(long, global = true, value_name = "FILE", default_value = DEFAULT_DB)]
    pub db: PathBuf,

    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Ask for a refund
    Start {
        /// A name for it, such as order-17
        #[arg(value_parser = new_id)]
        id: String,
        /// Such as 120 or 49.90
        #[arg(allow_negative_numbers = true)]
        amount: Money,
        /// Why the customer wants it
        reason: Option<String>,
    },
    /// Show every refund, and what it waits for
    List,
    /// Approve or reject a refund that is waiting
    Answer {
        /// The refund
        id: String,
        /// What to do with it
        decision: Decision,
        /// A remark to keep with the decision
        note: Option<String>,
    },
    /// Show the steps that a refund has been through
    History {
        /// The refund
        id: String,
    },
    /// Finish a refund that was interrupted, or whose payment failed
    Resume {
        /// The refund
        id: String,
    },
}

/// The library takes any text as an id, but ours must be fit to show and to type back.
fn new_id(id: &str) -> Result<String, &'static str> {
    if id.trim().is_empty() || id.starts_with('-') || id.contains(terminal::acts) {
        return Err("an id cannot be blank, start with `-` or hold control characters");
    }
    Ok(id.to_owned())
}
