//! The requests that the store's threads take, and the queue that carries them there.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::db::{Db, Topic};
use super::delete::Deletion;
use super::drivers::Abandoned;
use super::watch::Watch;
use crate::backend::Reply;
use crate::store::fault::Fault;

/// Some work on the database, and someone who waits for its result.
pub(super) trait Job: Send {
    fn is_awaited(&self) -> bool;

    fn kind(&self) -> JobKind;

    /// Gives whether it succeeded.
    fn run(&mut self, db: &mut Db) -> bool;

    /// Sends the result, or `failure` if the job's transaction did not commit.
    fn reply(self: Box<Self>, failure: Option<&Fault>);
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobKind {
    Once,
    /// It may be run again once it has been rolled back.
    Repeatable,
    /// It is repeatable, and may use the reserve if the disk is full.
    Vital,
}

type Replier<T> = oneshot::Sender<Result<T, Fault>>;

struct Call<F, T> {
    work: F,
    kind: JobKind,
    result: Option<Result<T, Fault>>,
    reply: Replier<T>,
}

impl<F: FnMut(&mut Db) -> Option<Result<T, Fault>> + Send, T: Send> Job for Call<F, T> {
    fn is_awaited(&self) -> bool {
        !self.reply.is_closed()
    }

    fn kind(&self) -> JobKind {
        self.kind
    }

    fn run(&mut self, db: &mut Db) -> bool {
        self.result = (self.work)(db);
        matches!(self.result, Some(Ok(_)))
    }

    fn reply(self: Box<Self>, failure: Option<&Fault>) {
        let _ = self.reply.send(match (self.result, failure) {
            (Some(result), None) => result,
            (Some(Err(own)), _) if !matches!(own, Fault::Refused(_)) => Err(own),
            (_, failure) => Err(Fault::broken(
                failure.map(Fault::to_string).unwrap_or_default(),
            )),
        });
    }
}

struct Watcher<F, T> {
    look: F,
    reply: Option<Replier<T>>,
}

impl<F: FnMut(&Db) -> Result<Option<T>, Fault> + Send, T: Send> Watch for Watcher<F, T> {
    fn look(&mut self, db: &Db) -> bool {
        let Some(reply) = self.reply.take().filter(|reply| !reply.is_closed()) else {
            return true;
        };
        match (self.look)(db).transpose() {
            Some(result) => drop(reply.send(result)),
            None => self.reply = Some(reply),
        }
        self.reply.is_none()
    }

    fn is_awaited(&self) -> bool {
        (self.reply.as_ref()).is_some_and(|reply| !reply.is_closed())
    }
}

/// When a watch is first looked at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FirstLook {
    AtOnce,
    OnChange,
}

pub(super) enum Read {
    Short(Box<dyn Job>),
    Long(Box<dyn Job>),
}

pub(super) enum Write {
    Job(Box<dyn Job>),
    Delete(Deletion, Replier<()>),
}

impl Write {
    pub(super) fn fail(self, fault: &Fault) {
        match self {
            Self::Job(job) => job.reply(Some(fault)),
            Self::Delete(_, reply) => drop(reply.send(Err(Fault::broken(fault.to_string())))),
        }
    }
}

pub(super) enum Message {
    Read(Read),
    Write(Write),
    /// They arrive together, and so share a commit.
    Writes(Vec<Write>),
    Watch(Topic, FirstLook, Box<dyn Watch>),
    Abandon(Abandoned),
    Close,
}

/// Sends work to the store's threads, without keeping them alive.
#[derive(Clone)]
pub(super) struct Queue {
    sender: Sender<Message>,
    pub(super) path: Arc<Path>,
}

impl Queue {
    pub(super) fn new(path: &Path) -> (Self, Receiver<Message>) {
        let (sender, messages) = mpsc::channel();
        let path = path.into();
        (Self { sender, path }, messages)
    }

    /// Queues `work` now. It sees every write that was queued before it, unless those are stuck
    /// behind another process.
    pub(super) fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<T> {
        self.ask("read", |reply| Message::Read(Read::Short(job(work, reply))))
    }

    /// As [`read`](Self::read), for work that may take long, and must not hold up other runs.
    pub(super) fn read_aside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<T> {
        self.ask("read", |reply| Message::Read(Read::Long(job(work, reply))))
    }

    /// Queues `work` now. It takes effect whole or not at all, and the reply follows the commit.
    pub(super) fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<T> {
        self.ask("write to", |reply| {
            Message::Write(Write::Job(job(work, reply)))
        })
    }

    /// As [`write`](Self::write), but cheaper. `work` may be rolled back and done again.
    pub(super) fn write_repeatable<T: Send + 'static>(
        &self,
        kind: JobKind,
        work: impl Fn(&Db) -> Result<T, Fault> + Send + 'static,
    ) -> Reply<T> {
        self.ask("write to", |reply| {
            Message::Write(Write::Job(Box::new(Call {
                work: move |db: &mut Db| Some(work(db)),
                kind,
                result: None,
                reply,
            })))
        })
    }

    /// Queues the `deletions` for one commit, and gives a reply for each.
    pub(super) fn delete(&self, deletions: Vec<Deletion>) -> Vec<Reply<()>> {
        let write = |deletion| {
            let (replier, reply) = self.channel("write to");
            (Write::Delete(deletion, replier), reply)
        };
        let (writes, replies) = deletions.into_iter().map(write).unzip();
        let _ = self.sender.send(Message::Writes(writes));
        replies
    }

    /// Calls `look` whenever `topic` may have changed, until it gives a value.
    pub(super) fn watch<T: Send + 'static>(
        &self,
        topic: Topic,
        first_look: FirstLook,
        look: impl FnMut(&Db) -> Result<Option<T>, Fault> + Send + 'static,
    ) -> Reply<T> {
        self.ask("read", |reply| {
            let reply = Some(reply);
            Message::Watch(topic, first_look, Box::new(Watcher { look, reply }))
        })
    }

    pub(super) fn abandon(&self, run: Abandoned) {
        let _ = self.sender.send(Message::Abandon(run));
    }

    pub(super) fn close(&self) {
        let _ = self.sender.send(Message::Close);
    }

    fn ask<T: Send + 'static>(
        &self,
        verb: &'static str,
        message: impl FnOnce(Replier<T>) -> Message,
    ) -> Reply<T> {
        let (replier, reply) = self.channel(verb);
        let _ = self.sender.send(message(replier));
        reply
    }

    fn channel<T: Send + 'static>(&self, verb: &'static str) -> (Replier<T>, Reply<T>) {
        let (replier, result) = oneshot::channel();
        let path = Arc::clone(&self.path);
        let reply = result.map(move |result| {
            result
                .unwrap_or_else(|_| Err(Fault::broken("it has been closed")))
                .map_err(|fault| fault.into_error(verb, path.display()))
        });
        (replier, Box::pin(reply))
    }
}

fn job<T: Send + 'static>(
    work: impl FnOnce(&mut Db) -> Result<T, Fault> + Send + 'static,
    reply: Replier<T>,
) -> Box<dyn Job> {
    let mut work = Some(work);
    Box::new(Call {
        work: move |db: &mut Db| Some(work.take()?(db)),
        kind: JobKind::Once,
        result: None,
        reply,
    })
}
