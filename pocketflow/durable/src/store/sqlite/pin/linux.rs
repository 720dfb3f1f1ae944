//! Linux's open file description locks. They belong to one handle rather than to the process, and
//! conflict with POSIX locks, so any program that uses SQLite respects them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_int, flock};
use pocketflow_core::base::lock;

use super::file_id::{FileId, file_id};

/// The bytes that every SQLite connection locks while it is open, in the database and in the index.
const DATABASE_BYTES: Range<i64> = 0x4000_0002..0x4000_0200;
const INDEX_BYTES: Range<i64> = 128..129;

/// Each store locks the one of these bytes that stands for its log, which lets it see whether
/// another has a different log. SQLite locks none of them.
const LOG_MARKS: Range<i64> = 1 << 40..1 << 41;

/// The handles of closed stores. Closing one would drop the POSIX locks of this process's other
/// connections, so it is kept for the next store, until its database has no connection left.
static SPARE: Mutex<Vec<Handle>> = Mutex::new(Vec::new());

struct Handle {
    file: File,
    id: FileId,
    /// The log's index, which exists as long as any connection is open.
    index: PathBuf,
}

pub(crate) struct Pin(Vec<Handle>);

impl Pin {
    /// `log` identifies the log and its index.
    pub(crate) fn new(database: &Path, index: &Path, log: [FileId; 2]) -> io::Result<Self> {
        let mut pin = Self(Vec::new());
        for path in [database, index] {
            pin.0.push(Handle::open(path, index)?);
        }
        let (database, index) = (&pin.0[0], &pin.0[1]);
        let [(_, log), (_, log_index)] = log;
        let mark = LOG_MARKS.start + ((log ^ log_index << 20) % (1 << 40)) as i64;
        let has_other_log = || {
            database.set(F_RDLCK, DATABASE_BYTES)?;
            index.set(F_RDLCK, INDEX_BYTES)?;
            database.set(F_RDLCK, mark..mark + 1)?;
            Ok(database.is_locked(LOG_MARKS.start - 1..mark)?
                || database.is_locked(mark + 1..LOG_MARKS.end + 1)?)
        };
        match has_other_log() {
            // A system without these locks gives `EINVAL`.
            Ok(false) | Err(Errno::EINVAL) => Ok(pin),
            Ok(true) => Err(io::Error::other(
                "its log was removed while it was open elsewhere; close it there first",
            )),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn release(&self) {
        for handle in &self.0 {
            let _ = handle.set(F_UNLCK, 0..LOG_MARKS.end);
        }
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.release();
        let mut spare = lock(&SPARE);
        spare.append(&mut self.0);
        let is_linked = |handle: &Handle| handle.file.metadata().is_ok_and(|file| file.nlink() > 0);
        spare.retain(|handle| is_linked(handle) && handle.index.exists());
    }
}

impl Handle {
    fn open(path: &Path, index: &Path) -> io::Result<Self> {
        let id = file_id(path)?;
        let mut spare = lock(&SPARE);
        let file = match spare.iter().position(|handle| handle.id == id) {
            Some(at) => spare.swap_remove(at).file,
            None => File::open(path)?,
        };
        let index = index.to_owned();
        Ok(Self { file, id, index })
    }

    fn set(&self, kind: c_int, bytes: Range<i64>) -> nix::Result<()> {
        fcntl(&self.file, FcntlArg::F_OFD_SETLK(&request(kind, bytes))).map(drop)
    }

    /// Whether another handle has a lock on any of these bytes.
    fn is_locked(&self, bytes: Range<i64>) -> nix::Result<bool> {
        let mut request = request(F_WRLCK, bytes);
        fcntl(&self.file, FcntlArg::F_OFD_GETLK(&mut request))?;
        Ok(c_int::from(request.l_type) != F_UNLCK)
    }
}

fn request(kind: c_int, bytes: Range<i64>) -> flock {
    flock {
        l_type: kind as _,
        l_whence: SEEK_SET as _,
        l_start: bytes.start,
        l_len: bytes.end - bytes.start,
        l_pid: 0,
    }
}
