//! A coding agent for the terminal. It asks before it changes anything, and survives a crash.

mod approval;
mod cli;
mod command;
mod console;
mod decide;
mod history;
mod look;
mod patch;
mod program;
mod shell;
mod store;
#[cfg(all(test, unix))]
mod tests;
mod work;

use pocketflow::prelude::*;
use pocketflow_examples::{agent, llm::Llm, runner};

use work::{Ending, Setup, Work};

fn coding_agent(llm: &Llm, setup: &Setup) -> impl Node<Work, Ending> + use<> {
    let read_rules = look::ReadRules(setup.folder.clone());
    let budget = history::Budget(setup.clone());
    let compact = history::Compact(llm.clone(), setup.room);
    let choose = decide::Choose(llm.clone(), decide::tools(&setup.folder));
    let write_call = decide::WriteCall(llm.clone(), decide::tools(&setup.folder));
    let look = look::Look(decide::tools(&setup.folder));
    let run_command = command::run_command(setup);
    let patch_file = patch::PatchFile(setup.folder.clone());
    let report = decide::Report(llm.clone());
    flow! {
        read_rules >> budget;
        budget - "go_on" >> choose;
        budget - "nearly_full" >> compact >> choose;
        budget - "out_of_turns" >> return Ending::OutOfTurns;
        choose - "done" >> report >> return Ending::Done;
        choose - _ >> write_call;
        write_call - "look" >> look >> budget;
        write_call - "command" >> run_command >> budget;
        write_call - "patch" >> patch_file >> budget;
        write_call - "invalid" >> budget;
    }
}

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
