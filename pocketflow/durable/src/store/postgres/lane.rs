//! A queue of writes with a connection of its own. Those that queue up during one commit share the next.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use pocketflow_core::base::Key;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_postgres::types::Type;

use super::connection::Connection;
use super::fields::parse;
use super::trouble::{Failed, Trouble};
use crate::backend::RunName;
use crate::store::clock::Clock;
use crate::store::fault::Fault;

/// The most that a batch holds. A larger call goes alone, so that its size fails no other.
const MAX_CALLS: usize = 256;
const MAX_BYTES: usize = 4 << 20;

pub(super) struct Call {
    pub(super) run: RunName,
    /// An object for `pocketflow.carry_out`, as JSON text.
    pub(super) fields: String,
    pub(super) blobs: Vec<Vec<u8>>,
    pub(super) give_up_at: Instant,
    pub(super) reply: Box<dyn FnOnce(Result<Value, Fault>) + Send + Sync>,
}

pub(super) struct Lane {
    number: i64,
    calls: mpsc::UnboundedSender<Call>,
    queued: AtomicU64,
    progress: watch::Receiver<Progress>,
}

#[derive(Default)]
struct Progress {
    /// How many calls have had their reply.
    done: u64,
    has_strays: bool,
}

impl Lane {
    /// The future serves the lane, on the store's thread.
    pub(super) fn new(
        connection: Connection,
        clock: Option<Clock>,
    ) -> (Self, impl Future<Output = ()>) {
        let (calls, queue) = mpsc::unbounded_channel();
        let (report, progress) = watch::channel(Progress::default());
        let number = Key::random().short();
        let lane = Self {
            number,
            calls,
            queued: AtomicU64::new(0),
            progress,
        };
        let server = Server {
            number,
            batches: 0,
            connection,
            clock,
        };
        (lane, server.serve(queue, report))
    }

    pub(super) fn push(&self, call: Call) {
        self.queued.fetch_add(1, SeqCst);
        let _ = self.calls.send(call);
    }

    pub(super) fn is_used(&self) -> bool {
        self.queued.load(SeqCst) > 0
    }

    /// The number of the lane's receipt, unless a batch may still arrive that only it would stop.
    pub(super) fn spent_receipt(&self) -> Option<i64> {
        let progress = self.progress.borrow();
        let is_idle = progress.done == self.queued.load(SeqCst);
        (is_idle && !progress.has_strays).then_some(self.number)
    }

    /// Finishes when every call that is queued now has had its reply.
    pub(super) fn caught_up(&self) -> impl Future<Output = ()> + Send + use<> {
        let (queued, mut progress) = (self.queued.load(SeqCst), self.progress.clone());
        async move { drop(progress.wait_for(|progress| progress.done >= queued).await) }
    }
}

struct Server {
    number: i64,
    batches: i64,
    connection: Connection,
    clock: Option<Clock>,
}

impl Server {
    async fn serve(
        mut self,
        mut queue: mpsc::UnboundedReceiver<Call>,
        report: watch::Sender<Progress>,
    ) {
        let mut next = queue.recv().await;
        while let Some(first) = next.take() {
            let (mut bytes, mut batch) = (first.size(), vec![first]);
            while let Ok(call) = queue.try_recv() {
                bytes += call.size();
                if batch.len() == MAX_CALLS || bytes > MAX_BYTES {
                    next = Some(call);
                    break;
                }
                batch.push(call);
            }
            let count = batch.len() as u64;
            self.carry_out(batch).await;
            report.send_modify(|progress| {
                progress.done += count;
                progress.has_strays = self.connection.has_strays();
            });
            if next.is_none() {
                next = queue.recv().await;
            }
        }
    }

    async fn carry_out(&mut self, mut batch: Vec<Call>) {
        // The newest call must get all of its patience too.
        let give_up_at = batch[batch.len() - 1].give_up_at;
        // Every process locks runs in this order, so none can deadlock. A run's calls keep theirs.
        batch.sort_by(|a, b| (&a.run.flow, &a.run.id).cmp(&(&b.run.flow, &b.run.id)));
        self.batches += 1;
        let mut replies = self.apply(&batch, give_up_at).await;
        // One call that the database refuses must not fail the others.
        if batch.len() > 1 && matches!(&replies, Err(failed) if failed.trouble == Trouble::Call) {
            // An empty batch of the same number shuts out any earlier try, or gives its replies.
            replies = self.apply(&[], give_up_at).await;
            if replies.as_ref().is_ok_and(Vec::is_empty) {
                for call in batch {
                    Box::pin(self.carry_out(vec![call])).await;
                }
                return;
            }
        }
        let replies =
            replies.unwrap_or_else(|failed| vec![json!({ "error": failed.message }); batch.len()]);
        for (call, reply) in batch.into_iter().zip(replies) {
            (call.reply)(match reply["error"].as_str() {
                Some(cause) => Err(Fault::broken(cause)),
                None => Ok(reply),
            });
        }
    }

    async fn apply(&mut self, batch: &[Call], give_up_at: Instant) -> Result<Vec<Value>, Failed> {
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
        let parameters = [
            (&self.number as _, Type::INT8),
            (&self.batches as _, Type::INT8),
            (&calls as _, Type::TEXT),
            (&blobs as _, Type::BYTEA_ARRAY),
            (&self.clock.as_ref().map(Clock::now) as _, Type::INT8),
        ];
        let sql = "CALL pocketflow.write_batch($1, $2, $3::jsonb, $4, false, $5)";
        let rows = self.connection.query(sql, &parameters, give_up_at).await?;
        let text = rows.first().and_then(|row| row.try_get(0).ok());
        match parse(text.unwrap_or_default()) {
            Ok(Value::Array(replies)) => Ok(replies),
            _ => Err(Failed::outage("a reply cannot be read")),
        }
    }
}

impl Call {
    fn size(&self) -> usize {
        self.fields.len() + self.blobs.iter().map(Vec::len).sum::<usize>()
    }
}
