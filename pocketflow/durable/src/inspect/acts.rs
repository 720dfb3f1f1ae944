//! Changing a run. Nothing here drives one, or can check a value's type: a worker does both.

use pocketflow_core::base::{Error, ErrorKind};
use serde_json::Value;

use super::handle::{Inspector, name};
use crate::backend::{Backend, ForkEdit, Versioned};
use crate::rules::time::to_nanos;
use crate::rules::{Answer, Command, Marks, Signal, gate_for_answer};

impl Inspector {
    /// `value` is JSON, as in the other methods.
    pub fn answer(&self, flow: &str, id: &str, question: &str, value: &str) -> Result<(), Error> {
        let (run, value) = (name(flow, id), compact(value)?);
        self.act(async |store| {
            let saved = store.read(run.clone()).await?;
            let now = saved.arrivals.now.map_or(0, to_nanos);
            let answer = Answer {
                gate: gate_for_answer(&run, &saved.standing, &saved.gates, question, now)?.id(),
                question_id: question.to_owned(),
                value: value.clone(),
            };
            let command = Command::Answer(answer, Marks::default());
            store.carry_out(run.clone(), command).await
        })
    }

    pub fn send(&self, flow: &str, id: &str, signal: &str, value: &str) -> Result<(), Error> {
        let signal = Signal {
            name: signal.to_owned(),
            value: compact(value)?,
            once: None,
            is_awaited_at: None,
        };
        self.carry_out(flow, id, &Command::Send(signal))
    }

    pub fn wake(&self, flow: &str, id: &str) -> Result<(), Error> {
        self.carry_out(flow, id, &Command::Wake(None))
    }

    pub fn cancel(&self, flow: &str, id: &str) -> Result<(), Error> {
        self.carry_out(flow, id, &Command::Cancel(None))
    }

    /// Makes a failed or cancelled run `Ready`.
    pub fn try_again(&self, flow: &str, id: &str) -> Result<(), Error> {
        self.carry_out(flow, id, &Command::TryAgain)
    }

    pub fn fork(
        &self,
        flow: &str,
        id: &str,
        step: u64,
        new_id: &str,
        state: Option<&str>,
    ) -> Result<(), Error> {
        let (run, state) = (name(flow, id), state.map(compact).transpose()?);
        // An edit is of the state as it was saved, so it needs the same migrations.
        let Versioned {
            bytes: old,
            version,
        } = self.wait(self.viewer.state(run.clone(), step))?;
        let edited = state.map(String::into_bytes).filter(|state| *state != old);
        self.act(async |store| {
            let edited = edited.clone().map(|bytes| ForkEdit {
                state: Versioned { bytes, version },
                restage: Box::new(|stage, _| Ok(stage)),
            });
            store
                .fork(run.clone(), step, name(flow, new_id), edited)
                .await
        })
    }

    fn carry_out(&self, flow: &str, id: &str, command: &Command) -> Result<(), Error> {
        self.act(async |store| store.carry_out(name(flow, id), command.clone()).await)
    }

    fn act(&self, act: impl AsyncFn(&dyn Backend) -> Result<(), Error>) -> Result<(), Error> {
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
