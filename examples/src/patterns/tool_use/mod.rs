//! Select a tool, validate its arguments, ask for a correction, execute, verify, and retry or
//! fall back.

mod choose;
mod job;
mod run;

use pocketflow::prelude::*;

use self::choose::{Correct, Select, Validate, WriteArguments};
pub use self::job::Job;
use self::run::{Answer, Execute, Recover, Verify};
use crate::llm::Llm;
use crate::tools::Folder;

/// Does a task with a calculator or the files in `folder`, or falls back on the model alone.
pub fn tool_use(llm: Llm, folder: Folder, limits: Limits) -> impl Node<Job, Outcome> {
    let select = Select(llm.clone());
    let write_arguments = WriteArguments(llm.clone());
    let validate = Validate {
        max_corrections: limits.max_corrections,
    };
    let correct = Correct(llm.clone());
    let execute = Execute(folder);
    let verify = Verify(llm.clone());
    let recover = Recover {
        max_retries: limits.max_retries,
    };
    let answer = Answer(llm.clone());
    let fall_back = Answer(llm);
    flow! {
        select - "tool" >> write_arguments - "call" >> validate;
        select - "no_tool" >> answer >> return Outcome::NoToolNeeded;
        select - "give_up" >> fall_back;
        validate - "valid" >> execute;
        validate - "invalid" >> correct - "call" >> validate;
        validate - "give_up" >> recover;
        execute - "ran" >> verify;
        execute - "failed" >> recover;
        verify - "yes" >> return Outcome::Verified;
        verify - "no" >> recover;
        recover - "retry" >> select;
        recover - "fall_back" >> fall_back >> return Outcome::FellBack;
    }
}

/// The ends of the two loops.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Limits {
    /// How often the model may correct the arguments of one call
    #[arg(long, default_value_t = Self::default().max_corrections)]
    pub max_corrections: u32,
    /// How often it may select a tool again after a failure, before it answers without one
    #[arg(long, default_value_t = Self::default().max_retries)]
    pub max_retries: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_corrections: 2,
            max_retries: 2,
        }
    }
}

/// Where [`Job::result`] came from.
#[derive(Action, Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// It is a tool's output, which the model accepted.
    Verified,
    /// The model chose to answer by itself.
    NoToolNeeded,
    /// Every call failed, so it is the model's unchecked answer.
    FellBack,
}
