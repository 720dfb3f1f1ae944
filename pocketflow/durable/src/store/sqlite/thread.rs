//! Starting the store's threads, and waiting for them to end.

use std::thread::{self, JoinHandle, ThreadId};

use super::commit::Committer;
use super::db::Db;
use super::drivers::Drivers;
use super::open::Opened;
use super::queue::Queue;
use super::reader::Reader;
use super::schedule::Scheduler;
use crate::store::clock::Clock;
use crate::store::fault::Fault;

/// Closes the store when it is dropped.
pub(super) struct Threads {
    pub(super) queue: Queue,
    writer: Option<JoinHandle<()>>,
    reader: Option<ThreadId>,
}

impl Threads {
    pub(super) fn start(opened: Opened, clock: Clock) -> Result<Self, Fault> {
        let (queue, messages) = Queue::new(&opened.path);
        let (files, second_connection) = opened.on_disk.unzip();
        let drivers = Drivers::new(files.is_some().then_some(&opened.path));
        let db = Db::new(opened.connection, drivers, clock);
        let reader = second_connection.map(|connection| Reader::start(connection, &db));
        let reader = reader.transpose()?;
        let reader_id = reader.as_ref().map(Reader::thread_id);
        let scheduler = Scheduler::new(Committer::new(db, files), reader);
        let writer = thread::Builder::new()
            .name("pocketflow-sqlite".into())
            .spawn(move || scheduler.serve(&messages))?;
        Ok(Self {
            queue,
            writer: Some(writer),
            reader: reader_id,
        })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.queue.close();
        // A reply wakes a task from one of the store's own threads, which may then drop that task.
        let current = thread::current().id();
        if let Some(writer) = self.writer.take()
            && writer.thread().id() != current
            && self.reader != Some(current)
        {
            let _ = writer.join();
        }
    }
}
