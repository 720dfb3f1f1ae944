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
    let read_rules = look::ReadRules(setup.folder.clone());
    let budget = history::Budget(setup.clone());
    let compact = history::Compact(llm.clone(), setup.room);
    let propose = decide::Propose(llm.clone());
    let choose = decide::Choose(llm.clone());
    let write_call = decide::WriteCall(llm.clone());
    let look = look::Look(setup.folder.clone());
    let run_command = command::run_command(setup);
    let patch_file = patch::PatchFile(setup.folder.clone());
    let report = decide::Report(llm.clone());
    flow! {
        read_rules >> budget;
        budget - "go_on" >> propose;
        budget - "nearly_full" >> compact >> propose;
        budget - "out_of_turns" >> return Ending::OutOfTurns;
        budget - "stuck" >> return Ending::Stuck;
        propose - "look" >> look;
        propose - "command" >> run_command;
        propose - "patch" >> patch_file;
        propose - "invalid" >> budget;
        propose - "done" >> return Ending::Done;
        propose - "in_words" >> choose;
        choose - "done" >> report >> return Ending::Done;
        choose - "tool" >> write_call;
        write_call - "look" >> look >> budget;
        write_call - "command" >> run_command >> budget;
        write_call - "patch" >> patch_file >> budget;
        write_call - "invalid" >> budget;
    }
}
