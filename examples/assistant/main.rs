//! A chat with tools, in a browser. Each conversation is a durable run, so a reload, a second tab or
//! a restart loses nothing, and any number of servers can share them.

mod chat;
mod routes;
mod state;
#[cfg(test)]
mod tests;
mod tools;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::anyhow;
use axum::serve::ListenerExt;
use clap::Parser;
use pocketflow::{IntoDurable, Store};
use pocketflow_examples::options::Options;
use pocketflow_examples::{runner, terminal};
use tokio::net::TcpListener;

use self::chat::Think;
use self::tools::Act;

/// Serves a page where you chat with a model that has tools.
#[derive(Parser)]
#[command(name = "assistant")]
struct Args {
    /// The port to listen on, on loopback; 0 picks a free one
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// The file that keeps the conversations, or a postgres:// address
    #[arg(long, value_name = "STORE", default_value = "assistant.db")]
    db: String,
    /// The folder for the notes that you let it save
    #[arg(long, value_name = "FOLDER", default_value = "notes")]
    notes: PathBuf,
    /// The most replies that the model writes at once, for all the servers on this store
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    model_calls: u16,
    #[command(flatten)]
    options: Options,
}

async fn run(args: Args) -> anyhow::Result<()> {
    let store = match args.db.split_once("://") {
        _ if args.options.mermaid => Store::open(":memory:")?,
        Some(("postgres" | "postgresql", _)) => Store::connect(&args.db).await?,
        _ => Store::open(&args.db)?,
    };
    let think = Think {
        llm: args.options.llm()?,
        limit: store.limit("model").at_once(args.model_calls.into()),
    };
    let flow = chat::flow(think, Act { notes: args.notes });
    if args.options.drew(&flow)? {
        return Ok(());
    }
    let chats = flow.durable(store, "assistant");

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, args.port)).await;
    let listener =
        listener.map_err(|error| anyhow!("cannot listen on port {}: {error}", args.port))?;
    terminal::print(&format!("listening on http://{}\n", listener.local_addr()?))?;
    // Otherwise the kernel holds tokens back, to send several at once.
    let listener = listener.tap_io(|tcp| drop(tcp.set_nodelay(true)));
    let mut worker = chats.worker();
    if args.options.trace {
        worker = worker.observe(|event| eprintln!("{}", terminal::plain(&event.to_string())));
    }
    tokio::select! {
        worked = worker.run() => Ok(worked?),
        served = axum::serve(listener, routes::router(chats)) => Ok(served?),
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    runner::exit(run(Args::parse()).await)
}
