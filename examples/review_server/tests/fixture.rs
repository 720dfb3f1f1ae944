//! A server in the test's own process, on a free port.

use std::path::Path;

use clap::Parser;
use pocketflow_examples::llm::Llm;
use tempfile::TempDir;

use super::client::Client;
use super::scripted::Scripted;
use crate::{Args, Draft, Server, review_flow};

pub fn args(folder: &Path, options: &[&str]) -> Args {
    let db = folder.join("reviews.db");
    let common = ["review_server", "--port", "0", "--db", db.to_str().unwrap()];
    Args::parse_from(common.iter().chain(options))
}

pub async fn open(llm: Llm, args: &Args) -> anyhow::Result<Server> {
    Server::open(review_flow(Draft(llm)), args).await
}

/// It stops with the test's runtime.
pub fn spawn(server: Server) -> Client {
    let client = Client(server.address);
    tokio::spawn(server.serve());
    client
}

pub async fn serve(llm: Llm, options: &[&str]) -> (Client, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let server = open(llm, &args(folder.path(), options)).await.unwrap();
    (spawn(server), folder)
}

/// A model that answers `text` with `Re: text`.
pub fn echo() -> Llm {
    Scripted::with(|_, request| Ok(format!("Re: {}", request.messages[1].text))).llm()
}
