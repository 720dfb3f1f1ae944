//! Changing a run. Nothing here drives one, or can check a value's type: a worker does both.

use pocketflow_core::base::{Error, ErrorKind};
use serde_json::Value;

use super::handle::{Inspector, name};
use crate::backend::{
    Backend, Claim, Holder, Loaded, Marks, RunName, SavedRun, Signal, Standing, Versioned, limits,
};
use crate::saved::Gate;

impl Inspector {
    /// `value` is JSON, as in the other methods.
    pub fn answer(&self, flow: &str, id: &str, question: &str, value: &str) -> Result<(), Error> {
        let (run, value) = (name(flow, id), compact(value)?);
        self.act(async |store| answer(store, &run, question, &value).await)
    }

    pub fn send(&self, flow: &str, id: &str, signal: &str, value: &str) -> Result<(), Error> {
        let (run, value) = (name(flow, id), compact(value)?);
        self.act(async |store| {
            let signal = Signal {
                name: signal.to_owned(),
                value: value.clone(),
                once: None,
            };
            limits::check_signal(&run, &signal)?;
            store.send(run.clone(), signal).await
        })
    }

    pub fn wake(&self, flow: &str, id: &str) -> Result<(), Error> {
        self.act(async |store| store.wake(name(flow, id)).await)
    }

    pub fn cancel(&self, flow: &str, id: &str) -> Result<(), Error> {
        self.act(async |store| store.cancel(name(flow, id)).await)
    }

    /// Makes a failed or cancelled run `Ready`.
    pub fn try_again(&self, flow: &str, id: &str) -> Result<(), Error> {
        let run = name(flow, id);
        self.act(async |store| {
            loop {
                let Loaded { ticket, saved } = store.load(run.clone()).await?;
                if !matches!(
                    saved.standing,
                    Standing::Failed(_) | Standing::Cancelled { .. }
                ) {
                    return Err(
                        run.error(ErrorKind::NotAsked, "has neither failed nor been cancelled")
                    );
                }
                if ticket.claim(enqueued(&saved, None)).await?.is_some() {
                    return Ok(());
                }
            }
        })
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
            let edited = edited.clone().map(|bytes| Versioned { bytes, version });
            store
                .fork(run.clone(), step, name(flow, new_id), edited)
                .await
        })
    }

    fn act(&self, act: impl AsyncFn(&dyn Backend) -> Result<(), Error>) -> Result<(), Error> {
        self.viewer.with_backend(&mut |store| self.wait(act(store)))
    }
}

async fn answer(
    store: &dyn Backend,
    run: &RunName,
    question: &str,
    value: &str,
) -> Result<(), Error> {
    // A write comes to nothing if a driver has come or gone since the run was read.
    loop {
        let is_saved = match store.load(run.clone()).await {
            Ok(Loaded { ticket, saved }) => {
                let gate = answered(run, &saved, question, value)?;
                ticket.claim(enqueued(&saved, Some(gate))).await?.is_some()
            }
            Err(busy) if busy.kind() == ErrorKind::Busy => {
                let saved = store.read(run.clone()).await?;
                if saved.driver == Holder::OlderCaller {
                    return Err(busy);
                }
                let gate = answered(run, &saved, question, value)?;
                store
                    .answer_while_driven(run.clone(), gate, Marks::default())
                    .await?
            }
            Err(error) => return Err(error),
        };
        if is_saved {
            return Ok(());
        }
    }
}

/// The open gate that asks `question`, with `value` as its answer.
fn answered(run: &RunName, saved: &SavedRun, question: &str, value: &str) -> Result<Gate, Error> {
    if let Standing::Cancelled { by_request: true } = saved.standing {
        return Err(run.error(ErrorKind::NotAsked, "was cancelled, and takes no answer"));
    }
    let asks = |gate: &&Gate| gate.question_id == question && gate.is_question() && gate.is_open();
    let gate = saved
        .gates
        .iter()
        .find(asks)
        .ok_or_else(|| run.not_asked(question))?;
    Ok(Gate {
        answer: Some(value.to_owned()),
        ..gate.clone()
    })
}

fn enqueued(saved: &SavedRun, answered: Option<Gate>) -> Claim {
    Claim {
        drives: false,
        starts_afresh: answered.is_none(),
        answered,
        marks: Marks::default(),
        version: saved.state.version,
        graph: None,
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
