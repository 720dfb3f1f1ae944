//! The thread that owns the connection. The writes that queue up during one commit share the next.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures_util::FutureExt;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::db::Db;
use super::drivers::Drivers;
use crate::durable::backend::Reply;
use crate::store::fault::Fault;

/// How often to try again to free abandoned runs while the file cannot be written.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Some work on the database, and someone who waits for its result.
trait Job: Send {
    /// Gives whether it succeeded.
    fn run(&mut self, db: &mut Db) -> bool;

    /// Sends the result, or `failure` if the job's transaction did not commit.
    fn reply(self: Box<Self>, failure: Option<&str>);
}

struct Call<F, T> {
    work: Option<F>,
    result: Option<Result<T, Fault>>,
    reply: oneshot::Sender<Result<T, Fault>>,
}

impl<F: FnOnce(&mut Db) -> Result<T, Fault> + Send, T: Send> Job for Call<F, T> {
    fn run(&mut self, db: &mut Db) -> bool {
        self.result = self.work.take().map(|work| work(db));
        matches!(self.result, Some(Ok(_)))
    }

    fn reply(self: Box<Self>, failure: Option<&str>) {
        let _ = self.reply.send(match (self.result, failure) {
            (Some(result), None) | (Some(result @ Err(Fault::Broken(_))), _) => result,
            (_, failure) => Err(Fault::broken(failure.unwrap_or_default())),
        });
    }
}

enum Message {
    Read(Box<dyn Job>),
    Write(Box<dyn Job>),
    Abandon { run: i64, lease: i64 },
    Close,
}

/// Sends work to the thread, without keeping it alive.
#[derive(Clone)]
pub(super) struct Queue {
    sender: Sender<Message>,
    pub(super) path: Arc<Path>,
}

impl Queue {
    /// Queues `work` now. It sees every write that was queued before it.
    pub(super) fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<T> {
        self.call(Message::Read, "read", work)
    }

    /// Queues `work` now. It takes effect whole or not at all, and the reply follows the commit.
    pub(super) fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<T> {
        self.call(Message::Write, "write to", work)
    }

    pub(super) fn abandon(&self, run: i64, lease: i64) {
        let _ = self.sender.send(Message::Abandon { run, lease });
    }

    fn call<T: Send + 'static>(
        &self,
        message: fn(Box<dyn Job>) -> Message,
        verb: &'static str,
        work: impl FnOnce(&mut Db) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<T> {
        let (reply, result) = oneshot::channel();
        let _ = self.sender.send(message(Box::new(Call {
            work: Some(work),
            result: None,
            reply,
        })));
        let path = Arc::clone(&self.path);
        Box::pin(result.map(move |result| {
            result
                .unwrap_or_else(|_| Err(Fault::broken("it has been closed")))
                .map_err(|fault| fault.into_error(verb, path.display()))
        }))
    }
}

/// Closes the connection when it is dropped.
pub(super) struct Thread {
    pub(super) queue: Queue,
    handle: Option<JoinHandle<()>>,
}

impl Thread {
    pub(super) fn start(connection: Connection, path: PathBuf) -> Result<Self, Fault> {
        let (sender, messages) = mpsc::channel();
        let db = Db {
            connection,
            drivers: Drivers::new(&path),
            should_shrink: false,
        };
        let thread = thread::Builder::new()
            .name("pocketflow-sqlite".into())
            .spawn(move || db.serve(&messages))?;
        Ok(Self {
            queue: Queue {
                sender,
                path: path.into(),
            },
            handle: Some(thread),
        })
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        let _ = self.queue.sender.send(Message::Close);
        // A reply wakes a task from the store's own thread, which may then drop that task.
        if let Some(thread) = self
            .handle
            .take()
            .filter(|thread| thread.thread().id() != thread::current().id())
        {
            let _ = thread.join();
        }
    }
}

impl Db {
    fn serve(mut self, messages: &Receiver<Message>) {
        let mut is_open = true;
        let mut held_reads = Vec::new();
        while is_open {
            let first = if !held_reads.is_empty() {
                messages.recv_timeout(Duration::ZERO)
            } else if self.drivers.abandoned.is_empty() {
                messages.recv().map_err(RecvTimeoutError::from)
            } else {
                messages.recv_timeout(RETRY_AFTER)
            };
            is_open = !matches!(first, Err(RecvTimeoutError::Disconnected));
            let (mut reads, mut writes) = (Vec::new(), Vec::new());
            for message in first.into_iter().chain(messages.try_iter()) {
                match message {
                    Message::Read(job) => reads.push(job),
                    Message::Write(job) => writes.push(job),
                    Message::Abandon { run, lease } => self.drivers.abandoned.push((run, lease)),
                    Message::Close => is_open = false,
                }
            }
            // A claim whose caller has gone is abandoned only as it is answered, so the reads that
            // came with writes wait one round to hear of that.
            let mut due = std::mem::take(&mut held_reads);
            if writes.is_empty() || !is_open {
                due.append(&mut reads);
            } else {
                held_reads = reads;
            }
            if !writes.is_empty() || !self.drivers.abandoned.is_empty() {
                self.write(writes);
            }
            due.into_iter().for_each(|job| self.read(job));
        }
    }

    fn read(&mut self, mut job: Box<dyn Job>) {
        let begun = self.execute("BEGIN", []).map(|_| job.run(self));
        let _ = self.execute("ROLLBACK", []);
        job.reply(begun.err().map(|fault| fault.to_string()).as_deref());
    }

    fn write(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        let failure = self.commit(&mut jobs).err().map(|fault| fault.to_string());
        if failure.is_some() {
            let _ = self.execute("ROLLBACK", []);
        }
        if std::mem::take(&mut self.should_shrink) {
            // The space is free for other runs either way.
            let _ = self.shrink();
        }
        jobs.into_iter()
            .for_each(|job| job.reply(failure.as_deref()));
    }

    fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<(), Fault> {
        self.execute("BEGIN IMMEDIATE", [])?;
        for job in jobs {
            self.execute("SAVEPOINT job", [])?;
            if !job.run(self) {
                // After some faults, such as a full disk, SQLite rolls everything back by itself.
                if self.connection.is_autocommit() {
                    return Err(Fault::broken(
                        "another write in the same commit failed; the disk may be full",
                    ));
                }
                self.execute("ROLLBACK TO job", [])?;
            }
            self.execute("RELEASE job", [])?;
        }
        let mut abandoned = std::mem::take(&mut self.drivers.abandoned);
        let free = |&run_and_lease: &(i64, i64)| {
            self.execute(
                "UPDATE runs SET driver = NULL WHERE run = ? AND lease_token = ?",
                run_and_lease,
            )
        };
        let are_freed = abandoned
            .iter()
            .try_for_each(|entry| free(entry).map(drop))
            .is_ok();
        let committed = self.execute("COMMIT", []);
        if are_freed && committed.is_ok() {
            abandoned.clear();
        }
        self.drivers.abandoned = abandoned;
        committed.map(drop)
    }

    fn shrink(&self) -> rusqlite::Result<()> {
        for pragma in [
            "PRAGMA incremental_vacuum",
            "PRAGMA wal_checkpoint(TRUNCATE)",
        ] {
            let mut statement = self.connection.prepare(pragma)?;
            let mut rows = statement.query([])?;
            while rows.next()?.is_some() {}
        }
        Ok(())
    }
}
