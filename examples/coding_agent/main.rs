//! A coding agent for the terminal. It asks before it changes anything, and survives a crash.

mod coder;
#[cfg(all(test, unix))]
mod tests;

use pocketflow_examples::{agent, runner};

use coder::{cli, coding_agent, console, program};

#[tokio::main]
async fn main() -> std::process::ExitCode {
    let args = <cli::Args as clap::Parser>::parse();
    let result = async {
        let llm = args.options.llm()?;
        if args.options.drew(&coding_agent(&llm, &args.setup()?))? {
            return Ok(());
        }
        args.options.warn_if_small();
        let console = std::sync::Arc::new(console::Terminal);
        agent::print(&program::run(&args, &llm, console, tokio::signal::ctrl_c()).await?)
    };
    runner::exit(result.await)
}
