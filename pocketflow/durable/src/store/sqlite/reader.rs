//! Making reads. The long ones have a thread and a connection of their own.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle, ThreadId};

use rusqlite::Connection;

use super::db::Db;
use super::drivers::Drivers;
use super::queue::Job;

pub(super) struct Reader {
    jobs: Sender<(Box<dyn Job>, Drivers)>,
    thread: JoinHandle<()>,
}

impl Reader {
    pub(super) fn start(connection: Connection, writer: &Db) -> io::Result<Self> {
        let (jobs, queued) = mpsc::channel();
        let mut db = Db::new(connection, writer.drivers.snapshot(), writer.clock.clone());
        let serve = move || {
            for (job, drivers) in queued {
                db.drivers = drivers;
                db.read(job);
            }
        };
        let thread = thread::Builder::new().name("pocketflow-read".into());
        let thread = thread.spawn(serve)?;
        Ok(Self { jobs, thread })
    }

    pub(super) fn thread_id(&self) -> ThreadId {
        self.thread.thread().id()
    }

    pub(super) fn read(&self, job: Box<dyn Job>, drivers: &Drivers) {
        let _ = self.jobs.send((job, drivers.snapshot()));
    }

    /// Waits until its connection is closed.
    pub(super) fn close(self) {
        drop(self.jobs);
        let _ = self.thread.join();
    }
}

impl Db {
    /// Runs `job` on one snapshot of the store, and replies.
    pub(super) fn read(&mut self, mut job: Box<dyn Job>) {
        if job.is_awaited() {
            let begun = self.execute("BEGIN", []).map(|_| job.run(self));
            let _ = self.execute("ROLLBACK", []);
            job.reply(begun.err().as_ref());
        }
    }
}
