//! A refund desk for the terminal. Each command is a process of its own, and a refund can wait
//! days for its answer in between.

mod cli;
mod desk;
mod money;
mod pay;
mod refund;
mod review;
#[cfg(test)]
mod tests;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use pocketflow::prelude::*;

use pay::Pay;
use refund::{Refund, Verdict};
use review::{Review, triage};

fn refund_flow(payouts: PathBuf) -> impl Node<Refund, Verdict> {
    let pay = Pay(payouts);
    flow! {
        triage - "small" >> pay;
        triage - "large" >> Review; // The run pauses here until someone answers.
        Review - "approve" >> pay;
        Review - "reject" >> return Verdict::Rejected;
        pay >> return Verdict::Paid;
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let program = std::env::args_os().next().unwrap_or("approval".into());
    let args = cli::Args::parse();
    match desk::serve(&program.to_string_lossy(), args, &mut std::io::stdout()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
