//! Changing a run, if it is as someone saw it. Nothing here drives one: a worker does that.

use pocketflow_core::base::{Error, ErrorKind};
use serde_json::Value;

use super::handle::{Inspector, name};
use crate::backend::{Backend, ForkEdit, Versioned};
use crate::rules::time::to_nanos;
use crate::rules::{Answer, Command, Marks, RunName, Signal, gate_for_answer};
use crate::saved::{RunInfo, Stamp, Status};

/// Values are JSON.
pub enum Act<'a> {
    Answer {
        question: &'a str,
        value: &'a str,
    },
    Send {
        signal: &'a str,
        value: &'a str,
    },
    Wake,
    Cancel,
    /// Makes a failed or cancelled run `Ready`.
    TryAgain,
    Fork {
        step: u64,
        new_id: &'a str,
        state: Option<&'a str>,
    },
}

/// Names a run and how it stands. It begins with the run's number, which no later run with that id has.
pub fn seen(info: &RunInfo) -> String {
    match stamp_at_rest(info) {
        Some(Stamp {
            lease,
            last_step,
            last_message,
            status,
        }) => {
            format!(
                "{} {status} {lease:x} {last_step} {last_message}",
                info.cursor
            )
        }
        None => format!("{} at work", info.cursor),
    }
}

/// A run at work changes faster than anyone can look, so it counts as unchanged until it rests.
fn stamp_at_rest(info: &RunInfo) -> Option<Stamp> {
    (!matches!(info.status, Status::Ready | Status::Running)).then_some(info.stamp)
}

impl Inspector {
    /// Gives `NotAsked` if the run is no longer as it was [`seen`].
    pub fn act(&self, flow: &str, id: &str, was_seen: &str, act: Act<'_>) -> Result<(), Error> {
        let (run, info) = (name(flow, id), self.info(flow, id)?);
        let is_as_seen = match act {
            // A question's id names all that was asked, and a saved step never changes.
            Act::Answer { .. } | Act::Fork { .. } => {
                was_seen.split(' ').next() == Some(&info.cursor)
            }
            _ => was_seen == seen(&info),
        };
        if !is_as_seen {
            return Err(run.error(ErrorKind::NotAsked, "has changed since it was read"));
        }
        let stamp = stamp_at_rest(&info);
        let command = match act {
            Act::Answer { question, value } => {
                return self.answer(&run, question, &compact(value)?);
            }
            Act::Fork {
                step,
                new_id,
                state,
            } => return self.fork(&run, step, new_id, state),
            Act::Send { signal, value } => Command::Send(Signal {
                name: signal.to_owned(),
                value: compact(value)?,
                once: None,
                stamp,
                is_awaited_at: None,
            }),
            Act::Wake => Command::Wake(Some(info.stamp)),
            Act::Cancel => Command::Cancel(stamp),
            Act::TryAgain => Command::TryAgain(stamp),
        };
        self.with_store(async |store| store.carry_out(run.clone(), command.clone()).await)
    }

    fn answer(&self, run: &RunName, question: &str, value: &str) -> Result<(), Error> {
        self.with_store(async |store| {
            let saved = store.read(run.clone()).await?;
            let now = saved.arrivals.now.map_or(0, to_nanos);
            let answer = Answer {
                gate: gate_for_answer(run, &saved.standing, &saved.gates, question, now)?.id(),
                question_id: question.to_owned(),
                value: value.to_owned(),
            };
            let command = Command::Answer(answer, Marks::default());
            store.carry_out(run.clone(), command).await
        })
    }

    fn fork(
        &self,
        run: &RunName,
        step: u64,
        new_id: &str,
        state: Option<&str>,
    ) -> Result<(), Error> {
        let state = state.map(compact).transpose()?;
        // An edit is of the state as it was saved, so it needs the same migrations.
        let Versioned {
            bytes: old,
            version,
        } = self.wait(self.viewer.state(run.clone(), step))?;
        let edited = state.map(String::into_bytes).filter(|state| *state != old);
        self.with_store(async |store| {
            let edited = edited.clone().map(|bytes| ForkEdit {
                state: Versioned { bytes, version },
                restage: Box::new(|stage, _| Ok(stage)),
            });
            store
                .fork(run.clone(), step, name(&run.flow, new_id), edited)
                .await
        })
    }

    fn with_store(
        &self,
        act: impl AsyncFn(&dyn Backend) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.viewer.with_backend(&mut |store| self.wait(act(store)))
    }
}

/// Checks JSON and puts it on one line, as recordings need. Its numbers stay as they were written.
fn compact(json: &str) -> Result<String, Error> {
    serde_json::from_str::<Value>(json)
        .map_err(|cause| Error::of(ErrorKind::BadAnswer, "the value is not JSON").because(cause))?;
    let (mut is_in_string, mut is_escaped, mut json) = (false, false, json.to_owned());
    json.retain(|letter| {
        is_in_string ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_in_string || !letter.is_ascii_whitespace()
    });
    Ok(json)
}
