//! The agent's flow. The example `score` runs it too.

mod approval;
pub mod cli;
mod command;
pub mod console;
mod decide;
mod history;
mod look;
mod patch;
pub mod program;
mod prompt;
mod shell;
mod store;
pub mod work;

use pocketflow::prelude::*;
use pocketflow_examples::llm::Llm;

use work::{Ending, Setup, Work};

pub fn coding_agent(llm: &Llm, setup: &Setup) -> impl Node<Work, Ending> + use<> {
    let tools = decide::tools(&setup.folder);
    let read_rules = look::ReadRules(setup.folder.clone());
    let budget = history::Budget(setup.clone());
    let compact = history::Compact(llm.clone(), setup.room);
    let choose = decide::Choose(llm.clone(), tools.clone());
    let write_call = decide::WriteCall(llm.clone(), tools.clone());
    let look = look::Look(tools.clone());
    let run_command = command::run_command(setup);
    let patch_file = patch::PatchFile(setup.folder.clone());
    let report = decide::Report(llm.clone(), tools);
    flow! {
        read_rules >> budget;
        budget - "go_on" >> choose;
        budget - "nearly_full" >> compact >> choose;
        budget - "out_of_turns" >> return Ending::OutOfTurns;
        budget - "stuck" >> return Ending::Stuck;
        choose - "done" >> report >> return Ending::Done;
        choose - _ >> write_call;
        write_call - "look" >> look >> budget;
        write_call - "command" >> run_command >> budget;
        write_call - "patch" >> patch_file >> budget;
        write_call - "invalid" >> budget;
    }
}
