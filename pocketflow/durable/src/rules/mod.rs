//! What may be done to a stored run, written once for every store, with no I/O and no clock.
//!
//! For each [`Command`], a store reads the rows that [`Command::needs`] into a [`Run`], and calls
//! [`apply`]. It then writes the [`Changes`], provided that the run is still as it was read.

mod apply;
mod changes;
mod command;
mod filter;
pub(crate) mod limits;
mod run;
pub(crate) mod shared_limit;
#[cfg(test)]
mod tests;
pub(crate) mod time;

pub(crate) use self::apply::{apply, begin, check_edit, check_free, gate_for_answer};
pub(crate) use self::changes::{Changes, Effect, KeyUse, Released, SetAside, Verdict};
pub(crate) use self::command::{
    Answer, Command, GateChanges, Marks, Needs, SavedOptions, Seen, Signal, Write,
};
pub(crate) use self::filter::Filter;
pub(crate) use self::run::{
    Condition, Header, Liveness, QueuedSignal, Run, RunName, Standing, Tags, Totals,
};
pub(crate) use crate::saved::GateId;
