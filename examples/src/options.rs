//! The options of every program that calls a model through [`Llm`].

use std::env;
use std::io::{self, Write};

use pocketflow::Node;

use crate::llm::{self, Llm};
use crate::model::{CAPABLE_MODEL, DEFAULT_MODEL};
use crate::terminal;

/// Flatten this into a program's own arguments. A pattern takes a [`Runner`](crate::runner::Runner).
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Print the flow as a Mermaid chart, and run nothing
    #[arg(long)]
    pub mermaid: bool,
    /// Print the run's events on standard error
    #[arg(long)]
    pub trace: bool,
    /// The most tokens in one reply of the model
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_tokens: u32,
}

impl Options {
    /// The model that the environment names, or else [`CAPABLE_MODEL`], with the options applied.
    pub fn llm(&self) -> Result<Llm, llm::Error> {
        Llm::from_env_or(CAPABLE_MODEL).map(|llm| self.apply(llm))
    }

    pub(crate) fn apply(&self, mut llm: Llm) -> Llm {
        llm.settings.max_tokens = self.max_tokens as usize;
        llm
    }

    /// Says on standard error that the smallest model judges badly, if it is the one in use.
    pub fn warn_if_small(&self) {
        if !self.mermaid && env::var_os("LLM_MODEL").is_some_and(|name| name == DEFAULT_MODEL) {
            terminal::note(
                "this model is too small to judge well; unset LLM_MODEL for a better one",
            );
        }
    }

    /// Prints the chart if that is what was asked for. The program should then end.
    pub fn drew<S, A>(&self, flow: &impl Node<S, A>) -> io::Result<bool> {
        if self.mermaid {
            io::stdout().write_all(flow.mermaid().as_bytes())?;
        }
        Ok(self.mermaid)
    }
}
