//! The order in which requests are served. Writes that queue up during one commit share the next.
//!
//! The thread never blocks on another process's lock. It tries again later, and reads meanwhile.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::commit::Committer;
use super::db::BUSY_TIMEOUT;
use super::queue::{FirstLook, Message, Read, Write};
use super::reader::Reader;
use super::watch::Watches;
use crate::store::fault::Fault;

/// How often to try again to free abandoned runs while the file cannot be written.
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// Once the write lock has been taken for this long, the writes count as stuck and reads pass them.
const STUCK_AFTER: Duration = Duration::from_millis(100);

/// How long a write waits for the lock once the store is closing, when its caller has gone.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(1);

/// Up to this many jobs always share a commit.
const FEW_JOBS: usize = 64;

pub(super) struct Scheduler {
    committer: Committer,
    reader: Option<Reader>,
    /// Each with the time at which it came.
    writes: VecDeque<(Instant, Write)>,
    /// Each with the number of writes that came before it.
    reads: VecDeque<(u64, Read)>,
    watches: Watches,
    writes_received: u64,
    jobs_in_last_commit: usize,
    /// Since when another connection has had the write lock at every try.
    blocked_since: Option<Instant>,
    is_closing: bool,
}

impl Scheduler {
    pub(super) fn new(committer: Committer, reader: Option<Reader>) -> Self {
        Self {
            committer,
            reader,
            writes: VecDeque::new(),
            reads: VecDeque::new(),
            watches: Watches::new(),
            writes_received: 0,
            jobs_in_last_commit: 0,
            blocked_since: None,
            is_closing: false,
        }
    }

    pub(super) fn serve(mut self, messages: &Receiver<Message>) {
        while !self.is_closing || self.has_requests() {
            self.receive(messages);
            // A claim whose caller has gone is abandoned only as it is answered. So a read waits
            // for the round after the writes before it, by when that news has been received.
            let answered = self.writes_received - self.writes.len() as u64;
            self.write();
            let is_stuck = self.blocked_for().is_some_and(|time| time > STUCK_AFTER);
            while let Some((_, read)) = self
                .reads
                .pop_front_if(|read| is_stuck || read.0 <= answered)
            {
                self.read(read);
            }
            self.watches.look(&self.committer.db);
        }
        // The last connection to close folds the log into the file, which only the writer's can.
        if let Some(reader) = self.reader {
            reader.close();
        }
        self.committer.close();
    }

    fn has_requests(&self) -> bool {
        !(self.writes.is_empty() && self.reads.is_empty())
    }

    fn blocked_for(&self) -> Option<Duration> {
        self.blocked_since.map(|since| since.elapsed())
    }

    /// Waits until there is something to do, and takes in all the messages that have come.
    fn receive(&mut self, messages: &Receiver<Message>) {
        let first = if let Some(time) = self.blocked_for() {
            let pause = (time / 4).clamp(Duration::from_millis(1), Duration::from_millis(25));
            messages.recv_timeout(pause)
        } else if self.has_requests() {
            messages.recv_timeout(Duration::ZERO)
        } else if let Some(pause) = self.watches.next_look_in(&self.committer.db) {
            messages.recv_timeout(pause.min(RETRY_AFTER))
        } else if self.committer.has_runs_to_free() {
            messages.recv_timeout(RETRY_AFTER)
        } else {
            messages.recv().map_err(RecvTimeoutError::from)
        };
        self.is_closing |= matches!(first, Err(RecvTimeoutError::Disconnected));
        let now = Instant::now();
        for message in first.into_iter().chain(messages.try_iter()) {
            match message {
                Message::Read(read) => self.reads.push_back((self.writes_received, read)),
                Message::Write(write) => self.queue_write(now, write),
                Message::Writes(writes) => {
                    writes
                        .into_iter()
                        .for_each(|write| self.queue_write(now, write));
                }
                Message::Watch(topic, first_look, watch) => {
                    self.watches.add(topic, watch);
                    if first_look == FirstLook::AtOnce {
                        self.committer.db.note_changed(topic);
                    }
                }
                Message::Abandon(mut run) => {
                    run.after_writes = self.writes_received;
                    self.committer.db.drivers.abandoned.push(run);
                }
                Message::Close => self.is_closing = true,
            }
        }
    }

    fn queue_write(&mut self, now: Instant, write: Write) {
        self.writes.push_back((now, write));
        self.writes_received += 1;
    }

    fn read(&mut self, read: Read) {
        let db = &mut self.committer.db;
        match (read, &self.reader) {
            (Read::Long(job), Some(reader)) => reader.read(job, &db.drivers),
            (Read::Long(job) | Read::Short(job), _) => db.read(job),
        }
    }

    fn write(&mut self) {
        let blocked_since = self.blocked_since.take();
        if self.writes.is_empty() && !self.committer.has_runs_to_free() {
            return;
        }
        match self.committer.try_begin() {
            Ok(true) => self.commit_next_writes(),
            Ok(false) => {
                self.blocked_since = blocked_since.or_else(|| Some(Instant::now()));
                self.fail_overdue_writes();
            }
            Err(fault) => self.writes.drain(..).for_each(|write| write.1.fail(&fault)),
        }
    }

    /// Deletes share commits only with each other. They then hear of the claims that were abandoned
    /// before them, and on a full disk they do not fail along with writes that need room.
    fn commit_next_writes(&mut self) {
        let kind = self.writes.front().map(|write| discriminant(&write.1));
        let most_jobs = self.most_jobs();
        let (mut jobs, mut deletions, mut replies) = (Vec::new(), Vec::new(), Vec::new());
        while let Some((_, write)) = self
            .writes
            .pop_front_if(|write| Some(discriminant(&write.1)) == kind && jobs.len() < most_jobs)
        {
            match write {
                Write::Job(job) => jobs.push(job),
                Write::Delete(deletion, reply) => {
                    deletions.push(deletion);
                    replies.push(reply);
                }
            }
        }
        self.jobs_in_last_commit = jobs.len();
        self.committer.writes_taken = self.writes_received - self.writes.len() as u64;
        if deletions.is_empty() {
            self.committer.commit_jobs(jobs);
        } else {
            for (result, reply) in self
                .committer
                .commit_deletes(&deletions)
                .into_iter()
                .zip(replies)
            {
                let _ = reply.send(result);
            }
        }
    }

    /// If all runs shared a commit, they and this thread would only wait for each other. So it takes
    /// half, and the others work meanwhile. But an abandoned run should be freed soon.
    fn most_jobs(&self) -> usize {
        match self.committer.has_runs_to_free() {
            true => usize::MAX,
            false => FEW_JOBS.max((self.writes.len() + self.jobs_in_last_commit).div_ceil(2)),
        }
    }

    fn fail_overdue_writes(&mut self) {
        let timeout = if self.is_closing {
            CLOSING_TIMEOUT
        } else {
            BUSY_TIMEOUT
        };
        while let Some((_, write)) = self
            .writes
            .pop_front_if(|write| write.0.elapsed() > timeout)
        {
            write.fail(&Fault::broken("database is locked"));
        }
    }
}
