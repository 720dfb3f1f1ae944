//! Writing to a run as its one driver, and letting it go.

use std::future::ready;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use futures_util::{FutureExt, TryFutureExt};
use pocketflow_core::base::{Amounts, Error, Key, lock};
use pocketflow_core::runtime::hooks::Saving;
use pocketflow_json::KeyScheme;
use serde_json::{Value, json};

use super::client::{Client, Length, News};
use super::presence::Term;
use super::rows::{accepted, gate_to_json, ids_to_json, with_ending};
use super::steps::Tip;
use super::watch::Want;
use crate::backend::{GateChanges, Lease, Released, Reply, RunName, Standing};
use crate::saved::{Gate, Piece, RecordingRow, SavedGate, Stage, Step, Tries, Writer};
use crate::store::amounts::amounts_to_text;
use crate::store::checksum::checksum;
use crate::store::clock::{between, later, to_time};
use crate::store::failure::failure_details;
use crate::store::fault::Fault;
use crate::store::refusals;
use crate::store::stage::stage_to_text;

/// How often to try again to free an abandoned run while that fails.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Writes to one run, for as long as the run has this `token` and the `term` lasts.
pub(super) struct RunWriter {
    pub(super) client: Arc<Client>,
    pub(super) run: RunName,
    pub(super) token: i64,
    /// A run that is only enqueued has none.
    pub(super) term: Option<Arc<Term>>,
    pub(super) key: Key,
    /// Of the states that it saves.
    pub(super) version: u32,
    /// Whether the step in flight may have pieces, gates or tries to remove.
    pub(super) has_work: AtomicBool,
    pub(super) tip: Mutex<Tip>,
    pub(super) attached: Mutex<Vec<RecordingRow>>,
}

/// It exists from before its claim is sent, so that a claim whose reply is lost is undone too.
pub(super) struct Held {
    writer: Arc<RunWriter>,
    /// Whether the run may bear this store's mark, which a drop must then remove.
    is_marked: bool,
}

impl Held {
    pub(super) fn new(writer: RunWriter) -> Box<Self> {
        Box::new(Self {
            is_marked: writer.term.is_some(),
            writer: Arc::new(writer),
        })
    }

    /// Notes that the claim was refused.
    pub(super) fn void(mut self) {
        self.is_marked = false;
    }
}

impl Lease for Held {
    fn key(&self) -> Key {
        self.writer.key
    }

    fn key_scheme(&self) -> KeyScheme {
        KeyScheme::V2
    }

    fn writer(&self) -> Arc<dyn Writer> {
        Arc::clone(&self.writer) as _
    }

    fn interruption(&self) -> BoxFuture<'static, Option<Error>> {
        let RunWriter {
            client,
            run,
            token,
            term,
            ..
        } = &*self.writer;
        let cancelled = client.watches.add(run.clone(), Want::Cancel(*token));
        let (term, address) = (term.clone(), Arc::clone(&client.address));
        Box::pin(async move {
            let lost = Some(expired().into_error("write to", address));
            let Some(term) = term else { return lost };
            match select(pin!(term.end()), cancelled).await {
                Either::Right((Ok(()), _)) => None,
                _ => lost,
            }
        })
    }

    fn release(mut self: Box<Self>, standing: Standing, gates: GateChanges) -> Reply<Released> {
        let (status, message, failure) = standing.columns(gates.refusal.as_ref());
        let call = json!({
            "op": "release",
            "status": status,
            "message": message,
            "failure": failure.map(failure_details),
            "put": Value::from_iter(gates.put.iter().map(gate_to_json)),
            "reopened": ids_to_json(&gates.reopened),
            "withdrawn": ids_to_json(&gates.withdrawn),
        });
        let released = self.writer.write(call, Vec::new(), News::Queue);
        Box::pin(async move {
            let reply = released.await?;
            self.is_marked = false;
            Ok(Released {
                wake_at: reply["wake_at"].as_i64().map(to_time),
                is_ready: reply["is_ready"] == true,
            })
        })
    }

    fn released_by_last_step(self: Box<Self>) {
        self.void();
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (true, Some(term)) = (self.is_marked, self.writer.term.clone()) else {
            return;
        };
        let (client, run) = (Arc::clone(&self.writer.client), self.writer.run.clone());
        let call = json!({ "op": "abandon", "token": self.writer.token });
        let abandon =
            move || client.write(Length::Short, &run, call.clone(), Vec::new(), News::Queue);
        let mut abandoned = abandon();
        // Once the term is over, the run frees itself.
        drop(self.writer.client.spawn("write to", async move {
            while abandoned.await.is_err() && !term.is_over() {
                tokio::time::sleep(RETRY_AFTER).await;
                abandoned = abandon();
            }
            Ok(())
        }));
    }
}

fn expired() -> Fault {
    Fault::broken("this driver could not renew its lease, so another may take over its run")
}

impl RunWriter {
    fn write(&self, mut call: Value, mut blobs: Vec<Vec<u8>>, news: News) -> Saving<Value> {
        if self.term.as_ref().is_none_or(|term| term.is_over()) {
            return self.client.reply("write to", ready(Err(expired())));
        }
        call["lease"] = self.token.into();
        // The lock is held until the write is queued, so that rows are written in order.
        let mut attached = lock(&self.attached);
        if !attached.is_empty() {
            let describe = |row: RecordingRow| {
                blobs.push(row.lines);
                json!([row.number, row.restarts, blobs.len() - 1])
            };
            call["tape"] = attached.drain(..).map(describe).collect();
        }
        let run = self.run.clone();
        let written = self.client.write(Length::Short, &run, call, blobs, news);
        let written = written.map(move |reply| match accepted(reply?, &run, "")? {
            Some(reply) if reply["is_cancelled"] == true => Err(refusals::was_cancelled().into()),
            reply => reply.ok_or_else(refusals::lost),
        });
        self.client.reply("write to", written)
    }
}

impl Writer for RunWriter {
    fn save_step(&self, step: Step) -> Saving {
        let (is_last, mut blobs) = (matches!(step.stage, Stage::Done(..)), Vec::new());
        let step = lock(&self.tip).advance(step, self.version, &mut blobs);
        let has_work = self.has_work.swap(false, Relaxed);
        let call = json!({ "op": "step", "step": step, "is_last": is_last, "has_work": has_work });
        let news = if is_last { News::Run } else { News::None };
        Box::pin(self.write(call, blobs, news).map_ok(drop))
    }

    fn save_piece(&self, piece: Piece) -> Saving {
        self.has_work.store(true, Relaxed);
        let stage = stage_to_text(&piece.stage);
        let call = json!({
            "op": "piece",
            "owner": piece.id.owner.to_string(),
            "key": piece.id.key.to_string(),
            "path": piece.id.path.to_string(),
            "checksum": checksum(&[&piece.id.key.to_bytes(), stage.as_bytes(), &piece.data]),
            "stage": stage,
            "is_progress": piece.is_progress(),
        });
        Box::pin(
            self.write(call, vec![piece.data, piece.input], News::None)
                .map_ok(drop),
        )
    }

    fn save_gate(&self, gate: Gate) -> Saving<SavedGate> {
        self.has_work.store(true, Relaxed);
        let call = json!({ "op": "gate", "gate": gate_to_json(&gate) });
        Box::pin(self.write(call, Vec::new(), News::None).map_ok(|stored| {
            let times = stored["now"].as_i64().zip(stored["due"].as_i64());
            SavedGate {
                gate: with_ending(gate, &stored),
                time_left: times.map(|(now, due)| between(now, due)),
            }
        }))
    }

    fn save_tries(&self, tries: Tries) -> Saving {
        self.has_work.store(true, Relaxed);
        let failure = tries.next.as_ref().err();
        let call = json!({
            "op": "tries",
            "owner": tries.owner.to_string(),
            "key": tries.key.to_string(),
            "failed": tries.failed,
            "wait": tries.next.as_ref().ok().map(|wait| later(0, *wait)),
            "message": failure.map(|failure| &failure.message),
            "failure": failure.map(failure_details),
        });
        Box::pin(self.write(call, Vec::new(), News::None).map_ok(drop))
    }

    fn save_spent(&self, totals: &Amounts) -> Saving {
        let call = json!({ "op": "spent", "spent": amounts_to_text(totals) });
        Box::pin(self.write(call, Vec::new(), News::None).map_ok(drop))
    }

    fn attach(&self, row: RecordingRow) {
        lock(&self.attached).push(row);
    }
}
