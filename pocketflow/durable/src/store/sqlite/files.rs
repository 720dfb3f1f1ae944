//! The files of an open store: keeping them its own, and noticing when one has gone.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::companions::{beside, drivers_folder};
use super::pin::{FileId, Pin, file_id};
use super::reserve::Reserve;
use crate::store::fault::Fault;

pub(super) struct Files {
    /// The database, its log and the log's index, each with what it was when it was opened.
    opened: [(PathBuf, FileId); 3],
    log: File,
    pin: Pin,
    reserve: Reserve,
}

impl Files {
    /// Call it once a connection has read from the store, which creates the log and its index.
    pub(super) fn hold(path: &Path) -> Result<Self, Fault> {
        let identify = |suffix| {
            let path = beside(path, suffix);
            file_id(&path).map(|id| (path, id))
        };
        let opened = [identify("")?, identify("-wal")?, identify("-shm")?];
        let [_, (log, log_id), (index, index_id)] = &opened;
        Ok(Self {
            log: File::open(log)?,
            pin: Pin::new(path, index, [*log_id, *index_id])?,
            reserve: Reserve::new(drivers_folder(path)),
            opened,
        })
    }

    /// Fails if a path no longer leads to the file that is open.
    pub(super) fn check(&self) -> Result<(), Fault> {
        for (path, opened) in &self.opened {
            match file_id(path) {
                Ok(id) if id == *opened => {}
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {
                    return Err(Fault::broken(format!(
                        "{} was removed or replaced while the store was open",
                        path.display()
                    )));
                }
            }
        }
        Ok(())
    }

    /// Keeps other stores from writing until `end_turn`, even if SQLite's own write lock is lost
    /// in the middle of a commit. Only Unix loses locks, and elsewhere this one would bar SQLite.
    pub(super) fn try_take_turn(&self) -> Result<bool, Fault> {
        match cfg!(unix).then(|| self.log.try_lock()) {
            None | Some(Ok(())) => Ok(true),
            Some(Err(TryLockError::WouldBlock)) => Ok(false),
            Some(Err(TryLockError::Error(error))) => Err(error.into()),
        }
    }

    pub(super) fn end_turn(&self) {
        if cfg!(unix) {
            let _ = self.log.unlock();
        }
    }

    pub(super) fn top_up_reserve(&mut self) {
        // For the reason in `file_id`, this does not read the log's metadata.
        if let Ok(length) = self.log.seek(SeekFrom::End(0)) {
            self.reserve.cover(length);
        }
    }

    pub(super) fn free_reserve(&mut self) {
        self.reserve.free();
    }

    /// Lets go of the files and drops `connection`, which removes the log if it is the last one.
    pub(super) fn close_with<C>(mut self, connection: C) {
        drop(self.log);
        self.pin.release();
        drop(connection);
        let [_, (log, _), _] = &self.opened;
        if fs::exists(log).is_ok_and(|exists| !exists) {
            self.reserve.free();
        }
    }
}
