//! The command line.

use std::path::PathBuf;

use clap::{Parser, value_parser};

/// Summarises a text file with a small language model that runs on this computer.
///
/// The first run downloads the model (about 260 MiB) from huggingface.co; set HF_HOME to choose
/// where it is kept. The model reads about 5,000 words at most, and can get facts wrong.
#[derive(Parser)]
#[command(name = "summarize")]
pub struct Args {
    /// A text file in UTF-8, UTF-16 or Windows-1252
    pub file: PathBuf,

    /// Reject a summary with more words than this
    #[arg(long, value_name = "N", default_value_t = 80, value_parser = value_parser!(u16).range(1..=1000))]
    pub max_words: u16,

    /// Give up after this many rejected summaries
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    pub rounds: u16,

    /// Print only the accepted summary, instead of streaming every draft
    #[arg(long)]
    pub final_only: bool,
}
