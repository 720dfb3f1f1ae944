//! Which drivers are alive.
//!
//! A store that drives runs holds a lock on an empty file of its own, and marks its runs with that
//! file's number. The system frees the lock when the process dies, so nobody waits for a timeout.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use pocketflow_core::base::Key;

use super::companions::{create_if_missing, drivers_folder};
use crate::rules::{Liveness, RunName};

pub(super) struct Drivers {
    /// A store in memory has no other drivers, and so no folder.
    folder: Option<PathBuf>,
    number: i64,
    /// This store's locked file, once it has driven a run.
    file: Option<File>,
    /// They stay here until a commit has marked them as free.
    pub(super) abandoned: Vec<Abandoned>,
}

/// A run whose driver in this process was dropped.
#[derive(Clone)]
pub(super) struct Abandoned {
    pub(super) name: RunName,
    pub(super) run: i64,
    pub(super) lease: i64,
    /// How many writes the store had received by then. The driver's last is among those.
    pub(super) after_writes: u64,
}

impl Drivers {
    pub(super) fn new(store: Option<&Path>) -> Self {
        Self {
            folder: store.map(drivers_folder),
            number: Key::random().short(),
            file: None,
            abandoned: Vec::new(),
        }
    }

    /// What is known now, for a read on another thread.
    pub(super) fn snapshot(&self) -> Self {
        Self {
            folder: self.folder.clone(),
            number: self.number,
            file: None,
            abandoned: self.abandoned.clone(),
        }
    }

    /// This store's number, for a read. Only [`own`](Self::own) makes it count as alive.
    pub(super) fn number(&self) -> i64 {
        self.number
    }

    /// This store's number. Call it in a write transaction, which keeps another store from
    /// sweeping the new file away before it is locked.
    pub(super) fn own(&mut self) -> io::Result<i64> {
        // If the file has been removed under us, other stores take us for dead. It comes back.
        if let Some(folder) = &self.folder
            && !(self.file.is_some() && file_of(folder, self.number).exists())
        {
            self.file = Some(create_locked(folder, self.number)?);
            sweep(folder);
        }
        Ok(self.number)
    }

    /// Whether the store with this number is still open, in whatever process.
    pub(super) fn is_alive(&self, driver: i64) -> io::Result<bool> {
        match &self.folder {
            _ if driver == self.number => Ok(true),
            Some(folder) => is_locked(&file_of(folder, driver)),
            None => Ok(false),
        }
    }

    /// What has become of the `driver` that has this `lease` of a run.
    pub(super) fn liveness(
        &self,
        driver: Option<i64>,
        run: i64,
        lease: i64,
    ) -> io::Result<Liveness> {
        let is_dropped = |dropped: &Abandoned| (dropped.run, dropped.lease) == (run, lease);
        Ok(match driver {
            Some(_) if self.abandoned.iter().any(is_dropped) => Liveness::Dropped,
            Some(driver) if self.is_alive(driver)? => Liveness::Alive,
            _ => Liveness::Gone,
        })
    }
}

fn file_of(folder: &Path, number: i64) -> PathBuf {
    folder.join(format!("{number:016x}"))
}

fn create_locked(folder: &Path, number: i64) -> io::Result<File> {
    let file = loop {
        create_if_missing(folder)?;
        match File::create(file_of(folder, number)) {
            // A store that was closing has just removed the folder.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound
                    && folder.symlink_metadata().is_err() => {}
            file => break file?,
        }
    };
    file.lock()?;
    Ok(file)
}

/// Removes the files of dead drivers. One that stays does no harm.
fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_driver = entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.len() == 16 && u64::from_str_radix(name, 16).is_ok());
        if is_driver && is_locked(&entry.path()).is_ok_and(|locked| !locked) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
    }
}

impl Drop for Drivers {
    fn drop(&mut self) {
        if let (Some(file), Some(folder)) = (self.file.take(), &self.folder) {
            drop(file);
            let _ = fs::remove_file(file_of(folder, self.number));
            let _ = fs::remove_dir(folder);
        }
    }
}
