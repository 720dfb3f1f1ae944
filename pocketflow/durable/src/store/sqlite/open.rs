//! Opening a store's file. Nothing is written to it until it is known to be ours.

use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pocketflow_core::base::lock;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::companions::beside;
use super::db::BUSY_TIMEOUT;
use super::files::Files;
use super::{format, location};
use crate::store::fault::Fault;

const IN_MEMORY: &str = ":memory:";

pub(super) struct Opened {
    pub(super) connection: Connection,
    /// With links resolved.
    pub(super) path: PathBuf,
    /// Unless the store is in memory, its files and a second connection, for reading.
    pub(super) on_disk: Option<(Files, Connection)>,
}

pub(super) fn open(path: &Path) -> Result<Opened, Fault> {
    if path.as_os_str() != IN_MEMORY {
        return open_file(path);
    }
    let mut connection = connect(path)?;
    lay_out(&mut connection)?;
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;
    Ok(Opened {
        connection,
        path: path.to_owned(),
        on_disk: None,
    })
}

/// Whether `path` is really a URL or a list of `key=value` settings, which may hold a password.
pub(super) fn is_database_address(path: &Path) -> bool {
    const KEYS: [&str; 7] = [
        "host", "hostaddr", "port", "dbname", "user", "password", "service",
    ];
    let text = path.to_string_lossy();
    let sets_a_key = text.match_indices('=').any(|(end, _)| {
        let key = text[..end].split_whitespace().next_back();
        key.is_some_and(|key| KEYS.contains(&key))
    });
    // A file or a folder may really have such a name.
    (text.contains("://") || sets_a_key)
        && !path.exists()
        && !path.parent().is_some_and(Path::is_dir)
}

fn connect(path: &Path) -> Result<Connection, Fault> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    // Without this, a statement with a bound status or limit is compiled again for each use.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

fn lay_out(connection: &mut Connection) -> Result<(), Fault> {
    connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    format::migrate(connection)
}

fn open_file(path: &Path) -> Result<Opened, Fault> {
    if !path.exists() {
        location::check_folder_of(path)?;
    }
    create_if_missing(path)?;
    let path = location::resolve(path)?;
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() {
        return Err(Fault::broken("it is not a file"));
    }
    let has_log = beside(&path, "-wal").exists();
    let read_only = || Fault::broken("the file is read-only");
    if metadata.permissions().readonly() {
        return Err(read_only());
    }

    let mut connection = connect(&path)?;
    if connection.is_readonly(rusqlite::MAIN_DB)? {
        return Err(read_only());
    }
    // Closing a file that we refuse must not fold its log into it.
    let keep_log = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
    connection.set_db_config(keep_log, has_log)?;

    // SQLite takes a file of one byte for an empty one.
    if metadata.len() == 1 {
        return Err(format::not_ours());
    }
    if format::version(&connection)? == 0 {
        lay_out(&mut connection)?;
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
    // What undoes a savepoint must not need room on a disk that may be full.
    connection.execute_batch("PRAGMA temp_store = MEMORY")?;

    // Reading makes a connection open the log.
    let is_current = format::missing_scripts(&connection)?.is_empty();
    let files = Files::hold(&path)?;
    let finish = |connection: &mut Connection| {
        if !is_current {
            format::migrate(connection)?;
        }
        let reader = connect(&path)?;
        format::version(&reader).map(|_| reader)
    };
    match finish(&mut connection) {
        Ok(reader) => Ok(Opened {
            connection,
            path,
            on_disk: Some((files, reader)),
        }),
        Err(fault) => {
            files.close_with(connection);
            Err(fault)
        }
    }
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

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;

    #[test]
    fn a_statement_is_compiled_once_whatever_is_bound_to_it() {
        let connection = open(Path::new(IN_MEMORY)).ok().unwrap().connection;
        let sql = "SELECT 1 FROM runs WHERE flow = 'chats' AND status = ? LIMIT ?";
        let mut statement = connection.prepare(sql).unwrap();
        for parameters in [("ready", 1), ("paused", 2)] {
            assert!(!statement.exists(parameters).unwrap());
        }
        assert_eq!(statement.get_status(StatementStatus::RePrepare), 0);
    }
}
