//! The options and the ending that every pattern's program shares.

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use pocketflow::{Node, Run};

use crate::llm::{self, Llm};

/// Flatten this into a program's own arguments.
#[derive(Debug, clap::Args)]
pub struct Runner {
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

impl Runner {
    /// The model that the environment names, with the options applied.
    pub fn llm(&self) -> Result<Llm, llm::Error> {
        let mut llm = Llm::from_env()?;
        llm.settings.max_tokens = self.max_tokens as usize;
        Ok(llm)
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

    /// A run that is traced if that was asked for, and that Ctrl-C cancels.
    pub fn run<'a, N: Node<S, A>, S: Send, A>(
        &self,
        flow: &'a N,
        state: &'a mut S,
    ) -> Run<'a, N, S, A> {
        let run = flow.run(state).cancel_on(tokio::signal::ctrl_c());
        if self.trace {
            run.observe(|event| drop(writeln!(io::stderr(), "{event}")))
        } else {
            run
        }
    }
}

/// Ends a program: an error's cause goes to standard error, and makes the exit code 1.
pub fn exit(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::FAILURE
}
