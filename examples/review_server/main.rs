//! A web server where a model drafts replies and a person approves them. Each task is a durable
//! run, so one that waits costs no thread, and none is lost when the server dies.

mod cli;
mod desk;
mod draft;
mod failure;
mod review;
mod routes;
mod server;
mod stream;
mod task;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use clap::Parser;
use pocketflow::prelude::*;
use pocketflow_examples::runner;

use cli::Args;
use draft::Draft;
use review::Review;
use server::Server;
use task::Task;

fn review_flow(draft: Draft) -> impl Node<Task> {
    flow! {
        draft >> Review; // The run pauses here until someone answers.
        Review - "rejected" >> draft;
        Review - "approved" >> return;
    }
}

async fn run(args: Args) -> anyhow::Result<()> {
    let flow = review_flow(Draft(args.options.llm()?));
    if args.options.drew(&flow)? {
        return Ok(());
    }
    let server = Server::open(flow, &args).await?;
    server.announce()?;
    server.serve().await
}

#[tokio::main]
async fn main() -> ExitCode {
    runner::exit(run(Args::parse()).await)
}
