//! A queue of writes with a connection of its own. Those that queue up during one commit share the next.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_postgres::types::Type;

use super::connection::{Connection, Failed};
use super::fields::parse;
use crate::base::Key;
use crate::durable::backend::RunName;
use crate::store::clock::Clock;
use crate::store::fault::Fault;

/// A batch takes no further call once it has this many, or this many bytes.
const MAX_CALLS: usize = 256;
const MAX_BYTES: usize = 4 << 20;

pub(super) struct Call {
    pub(super) run: RunName,
    /// An object for `pocketflow.apply`, as JSON text.
    pub(super) fields: String,
    pub(super) blobs: Vec<Vec<u8>>,
    pub(super) give_up_at: Instant,
    pub(super) reply: Box<dyn FnOnce(Result<Value, Fault>) + Send + Sync>,
}

pub(super) struct Lane {
    pub(super) number: i64,
    calls: mpsc::UnboundedSender<Call>,
    queued: AtomicU64,
    done: watch::Receiver<u64>,
}

impl Lane {
    /// The future serves the lane, on the store's thread.
    pub(super) fn new(
        connection: Connection,
        clock: Option<Clock>,
    ) -> (Self, impl Future<Output = ()>) {
        let (calls, queue) = mpsc::unbounded_channel();
        let (count_done, done) = watch::channel(0);
        let number = Key::random().short();
        let lane = Self {
            number,
            calls,
            queued: AtomicU64::new(0),
            done,
        };
        let server = Server {
            number,
            batches: 0,
            connection,
            clock,
        };
        (lane, server.serve(queue, count_done))
    }

    pub(super) fn push(&self, call: Call) {
        self.queued.fetch_add(1, SeqCst);
        let _ = self.calls.send(call);
    }

    pub(super) fn is_used(&self) -> bool {
        self.queued.load(SeqCst) > 0
    }

    /// Finishes when every call that is queued now has had its reply.
    pub(super) fn caught_up(&self) -> impl Future<Output = ()> + Send + use<> {
        let (queued, mut done) = (self.queued.load(SeqCst), self.done.clone());
        async move { drop(done.wait_for(|done| *done >= queued).await) }
    }
}

struct Server {
    number: i64,
    batches: i64,
    connection: Connection,
    clock: Option<Clock>,
}

impl Server {
    async fn serve(mut self, mut queue: mpsc::UnboundedReceiver<Call>, done: watch::Sender<u64>) {
        while let Some(first) = queue.recv().await {
            let (mut bytes, mut batch) = (first.size(), vec![first]);
            while batch.len() < MAX_CALLS
                && bytes < MAX_BYTES
                && let Ok(call) = queue.try_recv()
            {
                bytes += call.size();
                batch.push(call);
            }
            // Every process locks runs in this order, so none can deadlock. A run's calls keep theirs.
            batch.sort_by(|a, b| (&a.run.flow, &a.run.id).cmp(&(&b.run.flow, &b.run.id)));
            let count = batch.len() as u64;
            self.carry_out(batch).await;
            done.send_modify(|done| *done += count);
        }
    }

    async fn carry_out(&mut self, batch: Vec<Call>) {
        match self.apply(&batch).await {
            Ok(replies) => {
                for (call, reply) in batch.into_iter().zip(replies) {
                    (call.reply)(Ok(reply));
                }
            }
            // One call that the database refuses must not fail the others.
            Err(Failed::Refused(_)) if batch.len() > 1 => {
                for call in batch {
                    Box::pin(self.carry_out(vec![call])).await;
                }
            }
            Err(failed) => {
                let cause = Fault::from(failed).to_string();
                for call in batch {
                    (call.reply)(Err(Fault::broken(cause.clone())));
                }
            }
        }
    }

    async fn apply(&mut self, batch: &[Call]) -> Result<Vec<Value>, Failed> {
        let (mut calls, mut blobs) = (Vec::new(), Vec::<&[u8]>::new());
        for call in batch {
            // Each call learns where its blobs begin. SQL counts from 1.
            calls.push(format!(
                "{{\"blobs\":{},{}",
                blobs.len() + 1,
                &call.fields[1..]
            ));
            blobs.extend(call.blobs.iter().map(Vec::as_slice));
        }
        let calls = format!("[{}]", calls.join(","));
        self.batches += 1;
        let parameters = [
            (&self.number as _, Type::INT8),
            (&self.batches as _, Type::INT8),
            (&calls as _, Type::TEXT),
            (&blobs as _, Type::BYTEA_ARRAY),
            (&self.clock.as_ref().map(Clock::now) as _, Type::INT8),
        ];
        let sql = "SELECT pocketflow.apply($1, $2, $3::jsonb, $4, $5)";
        let rows = self
            .connection
            .query(sql, &parameters, batch[0].give_up_at)
            .await?;
        let text = rows.first().and_then(|row| row.try_get(0).ok());
        match parse(text.unwrap_or_default()).map_err(Failed::Away)? {
            Value::Array(replies) => Ok(replies),
            _ => Err(Failed::Away(Fault::damaged("a reply cannot be read"))),
        }
    }
}

impl Call {
    fn size(&self) -> usize {
        self.fields.len() + self.blobs.iter().map(Vec::len).sum::<usize>()
    }
}
