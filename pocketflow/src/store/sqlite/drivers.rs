//! Which drivers are alive.
//!
//! A store that drives runs holds a lock on an empty file of its own, and marks its runs with that
//! file's number. The system frees the lock when the process dies, so nobody waits for a timeout.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use super::open::beside;
use crate::base::Key;

pub(super) struct Drivers {
    folder: PathBuf,
    own: Option<(i64, File)>,
    /// The runs, each with its lease, whose driver in this process was dropped. They stay here
    /// until a commit has marked them as free.
    pub(super) abandoned: Vec<(i64, i64)>,
}

impl Drivers {
    pub(super) fn new(store: &Path) -> Self {
        Self {
            folder: beside(store, "-drivers"),
            own: None,
            abandoned: Vec::new(),
        }
    }

    /// This store's number. Call it in a write transaction, which keeps another store from
    /// sweeping the new file away before it is locked.
    pub(super) fn own(&mut self) -> io::Result<i64> {
        match self.own {
            Some((number, _)) if self.file(number).exists() => return Ok(number),
            _ => {}
        }
        // If the file has been removed under us, other stores take us for dead. It comes back.
        let number = self
            .own
            .as_ref()
            .map_or_else(|| Key::random().short(), |own| own.0);
        let file = loop {
            match fs::create_dir(&self.folder) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            match File::create(self.file(number)) {
                // A store that was closing has just removed the folder.
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound
                        && self.folder.symlink_metadata().is_err() => {}
                file => break file?,
            }
        };
        file.lock()?;
        self.own = Some((number, file));
        self.sweep();
        Ok(number)
    }

    pub(super) fn is_driving(&self, driver: Option<i64>, run: i64, lease: i64) -> io::Result<bool> {
        match (driver, &self.own) {
            (None, _) => Ok(false),
            (Some(driver), Some((own, _))) if driver == *own => {
                Ok(!self.abandoned.contains(&(run, lease)))
            }
            (Some(driver), _) => is_locked(&self.file(driver)),
        }
    }

    fn file(&self, number: i64) -> PathBuf {
        self.folder.join(format!("{number:016x}"))
    }

    /// Removes the files of dead drivers. One that stays does no harm.
    fn sweep(&self) {
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let is_driver = entry
                .file_name()
                .to_str()
                .is_some_and(|name| name.len() == 16 && u64::from_str_radix(name, 16).is_ok());
            if is_driver && is_locked(&entry.path()).is_ok_and(|locked| !locked) {
                let _ = fs::remove_file(entry.path());
            }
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
        if let Some((number, file)) = self.own.take() {
            drop(file);
            let _ = fs::remove_file(self.file(number));
            let _ = fs::remove_dir(&self.folder);
        }
    }
}
