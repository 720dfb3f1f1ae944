//! The command line.

use std::env;
use std::path::PathBuf;

use clap::{Parser, value_parser};
use pocketflow_examples::model::DEFAULT_MODEL;

/// Summarises text files of any length with a small language model that runs on this computer.
///
/// The first run downloads the model (about 260 MiB) from huggingface.co; set HF_HOME to choose
/// where it is kept. The model can get facts wrong.
///
/// LLM_MODEL names another Llama model with ChatML prompts: a folder, or owner/name on the hub.
/// With LLM_BASE_URL, it names a model on that server, which is sent the texts.
///
/// A file that fails is reported, the others are still summarised, and the exit code is 1.
#[derive(Parser)]
#[command(name = "summarize")]
pub struct Args {
    /// Text files, or folders of them
    ///
    /// Folders are read to any depth, without their hidden entries and links to folders.
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,

    /// Reject a summary with more words than this
    #[arg(long, value_name = "N", default_value_t = 80, value_parser = value_parser!(u16).range(1..=1000))]
    pub max_words: u16,

    /// Give up after this many rejected summaries
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    pub rounds: u16,

    /// Print only the accepted summary, instead of streaming every draft
    #[arg(long)]
    pub final_only: bool,

    /// Keep the progress in FILE, and carry on from what it already holds
    ///
    /// Run the same command again after an interruption. Finished summaries are printed from FILE,
    /// and files that met an error are tried again. A file whose text has changed starts afresh,
    /// and so does every file if --max-words, --rounds or LLM_MODEL has changed.
    ///
    /// FILE is created if need be. It keeps a copy of each text until you delete it.
    #[arg(long, value_name = "FILE")]
    pub resume: Option<PathBuf>,

    #[arg(skip = DEFAULT_MODEL)]
    pub model: String,

    #[arg(skip)]
    pub uses_server: bool,
}

impl Args {
    /// The command line, with the model that the environment names.
    pub fn from_env() -> Self {
        let mut args = Self::parse();
        let get = |name| env::var_os(name).filter(|value| !value.is_empty());
        args.uses_server = get("LLM_BASE_URL").is_some();
        if let Some(model) = get("LLM_MODEL") {
            args.model = model.to_string_lossy().into_owned();
        }
        args
    }

    /// A folder counts even if it holds one file, so that its output always has one form.
    pub fn names_several_files(&self) -> bool {
        self.paths.len() > 1 || self.paths.iter().any(|path| path.is_dir())
    }
}
