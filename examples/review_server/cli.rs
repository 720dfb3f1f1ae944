//! The command line.

use std::net::IpAddr;
use std::path::PathBuf;

use pocketflow_examples::options::Options;

/// Serves a page where a model drafts replies, and a person approves or rejects them.
#[derive(Debug, clap::Parser)]
#[command(name = "review_server")]
pub struct Args {
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
    /// The IP address to listen on. There is no login: whoever can reach it can approve
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub bind: IpAddr,
    /// The file that keeps the tasks
    #[arg(long, value_name = "FILE", default_value = "reviews.db")]
    pub db: PathBuf,
    /// The most drafts that the model writes at once; other tasks wait their turn
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..))]
    pub model_calls: u16,
    #[command(flatten)]
    pub options: Options,
}
