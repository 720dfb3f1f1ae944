//! A web server where a model drafts replies and a person approves them. Each task is a durable
//! run, so one that waits costs no thread, and none is lost when the server dies.

mod desk;
mod failure;
mod flow;
mod routes;
mod stream;
mod task;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use axum::serve::ListenerExt;
use clap::Parser;
use pocketflow::{Event, EventKind, Store, prelude::*};
use pocketflow_examples::{options::Options, runner, terminal};
use tokio::net::TcpListener;

use desk::Desk;
use flow::review_flow;
use task::Task;

/// Serves a page where a model drafts replies, and a person approves or rejects them.
#[derive(Parser)]
#[command(name = "review_server")]
struct Args {
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// The IP address to listen on. There is no login: whoever can reach it can approve
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The file that keeps the tasks
    #[arg(long, value_name = "FILE", default_value = "reviews.db")]
    db: PathBuf,
    /// The most drafts that the model writes at once; other tasks wait their turn
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    model_calls: u16,
    #[command(flatten)]
    options: Options,
}

/// Takes the port and the store. Gives the address, and the future that serves there.
///
/// That never ends. All that was acknowledged is saved, so the process may end in any way.
async fn open(
    flow: impl Node<Task> + 'static,
    args: Args,
) -> anyhow::Result<(SocketAddr, impl Future<Output = anyhow::Result<()>>)> {
    let wanted = SocketAddr::new(args.bind, args.port);
    let listener = TcpListener::bind(wanted).await;
    let listener = listener.map_err(|error| anyhow!("cannot listen on {wanted}: {error}"))?;
    let runs = flow.durable(Store::open(&args.db)?, "reviews");
    Ok((listener.local_addr()?, async move {
        let worker = runs.worker().slots(args.model_calls.into());
        let worker = worker.observe(move |event| log(event, args.options.trace));
        // Otherwise the kernel holds tokens back, to send several at once.
        let listener = listener.tap_io(|tcp| drop(tcp.set_nodelay(true)));
        tokio::select! {
            worked = worker.run() => Ok(worked?),
            served = axum::serve(listener, routes::router(Desk { runs })) => Ok(served?),
        }
    }))
}

fn log(event: &Event, trace: bool) {
    let id = event.run_id().unwrap_or_default();
    if trace {
        let line = terminal::plain(&event.to_string());
        let _ = writeln!(io::stderr(), "{id} {line}");
    }
    if let EventKind::Failed { message, .. } = event.kind() {
        terminal::note(&format!("task {id} stopped: {message}"));
    }
}

async fn run(args: Args) -> anyhow::Result<()> {
    let flow = review_flow(args.options.llm()?);
    if args.options.drew(&flow)? {
        return Ok(());
    }
    let (address, serving) = open(flow, args).await?;
    if !address.ip().is_loopback() {
        terminal::note("there is no login: whoever can reach this address can approve drafts");
    }
    terminal::print(&format!("listening on http://{address}\n"))?;
    serving.await
}

#[tokio::main]
async fn main() -> ExitCode {
    runner::exit(run(Args::parse()).await)
}
