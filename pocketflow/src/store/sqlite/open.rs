//! Opening a store's file. Nothing is written to it until it is known to be ours.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::format;
use crate::base::lock;
use crate::store::fault::Fault;

/// How long to wait for another process's commit.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Gives the connection, and the file's path with links resolved.
pub(super) fn open(path: &Path) -> Result<(Connection, PathBuf), Fault> {
    create_if_missing(path)?;
    let path = fs::canonicalize(path)?;
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() {
        return Err(Fault::broken("it is not a file"));
    }
    let has_log = beside(&path, "-wal").exists();
    let read_only = || Fault::broken("the file is read-only");
    if metadata.permissions().readonly() {
        return Err(read_only());
    }

    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(&path, flags)?;
    if connection.is_readonly(rusqlite::MAIN_DB)? {
        return Err(read_only());
    }
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    // Closing a file that we refuse must not fold its log into it.
    let keep_log = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
    connection.set_db_config(keep_log, has_log)?;

    // SQLite takes a file of one byte for an empty one.
    if metadata.len() == 1 {
        return Err(format::not_ours());
    }
    let version = format::version(&connection)?;
    if version == 0 {
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
        format::migrate(&mut connection)?;
    } else if !has_log && metadata.len() % 512 != 0 {
        // SQLite would fill the rest of the last page with zeros.
        return Err(Fault::damaged("its end is cut off"));
    }
    connection.set_db_config(keep_log, false)?;
    use_write_ahead_log(&connection)?;
    // `fullfsync` is for macOS, whose plain sync leaves the data in the drive's cache.
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;",
    )?;
    if (1..format::LATEST).contains(&version) {
        format::migrate(&mut connection)?;
    }
    Ok((connection, path))
}

pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn create_if_missing(path: &Path) -> io::Result<()> {
    // Closing any handle on a file drops the process's locks on it, so this one must be closed
    // before another thread hands the file to SQLite.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = lock(&CREATING);
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// SQLite does not wait for other connections when it changes the journal mode, so this does.
fn use_write_ahead_log(connection: &Connection) -> Result<(), Fault> {
    let started = Instant::now();
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |row| {
            row.get::<_, String>(0)
        }) {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => {
                return Err(Fault::broken(
                    "its file system does not support a write-ahead log",
                ));
            }
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            Err(error) => return Err(error.into()),
        }
    }
}
