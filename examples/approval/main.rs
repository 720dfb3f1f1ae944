//! A refund desk for the terminal. Each command is a process of its own, and a refund can wait
//! days for its answer in between.

mod cli;
mod desk;
mod flow;
mod money;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::Parser;
use pocketflow_examples::runner;

#[tokio::main]
async fn main() -> ExitCode {
    let program = std::env::args_os().next().unwrap_or("approval".into());
    let args = cli::Args::parse();
    runner::exit(desk::serve(&program.to_string_lossy(), args, &mut std::io::stdout()).await)
}
