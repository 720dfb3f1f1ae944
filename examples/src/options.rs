//! The options of every program that calls a model through [`Llm`].

use std::env;
use std::io::{self, Write};

use pocketflow::Node;

use crate::llm::{self, Llm};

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
    /// The model that the environment names, with the options applied.
    pub fn llm(&self) -> Result<Llm, llm::Error> {
        Llm::from_env().map(|llm| self.apply(llm))
    }

    pub(crate) fn apply(&self, mut llm: Llm) -> Llm {
        llm.settings.max_tokens = self.max_tokens as usize;
        llm
    }

    /// Says on standard error that the default model judges badly, if it is the one in use.
    pub fn warn_if_small(&self) {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        if !self.mermaid && !is_set("LLM_MODEL") && !is_set("LLM_BASE_URL") {
            let _ = writeln!(
                io::stderr(),
                "note: the default model is too small to judge well; for a better one, set \
                 LLM_MODEL, with LLM_BASE_URL if it is on an OpenAI-compatible server"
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
