//! A server in the test's own process, on a free port.

use std::path::Path;

use clap::Parser;
use pocketflow_examples::llm::Llm;
use tempfile::TempDir;

use super::client::Client;
use super::model::Model;
use super::scripted::Scripted;
use crate::{Args, open, review_flow};

pub fn args(folder: &Path) -> Args {
    let db = format!("--db={}", folder.join("reviews.db").display());
    Args::parse_from(["review_server", "--port=0", "--model-calls=1", &db])
}

/// A model that answers `text` with `Re: text`.
pub fn echo() -> Llm {
    Scripted::with(|_, request| Ok(format!("Re: {}", request.messages[1].text))).llm()
}

/// It stops with the test's runtime.
pub async fn spawn(llm: Llm, args: Args) -> anyhow::Result<Client> {
    let (address, serving) = open(review_flow(llm), args).await?;
    tokio::spawn(serving);
    Ok(Client(address))
}

/// A server that writes one draft at a time.
pub async fn serve(llm: Llm) -> (Client, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (spawn(llm, args(folder.path())).await.unwrap(), folder)
}

/// The same, with a model that the test speaks for.
pub async fn play() -> (Client, Model, TempDir) {
    let (model, llm) = Model::new();
    let (client, folder) = serve(llm).await;
    (client, model, folder)
}
