//! Connections that read a store's file and change no byte of it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use rusqlite::{Connection, OpenFlags};

use super::companions::beside;
use super::format;
use crate::store::fault::Fault;

const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// Gives a connection to the file, and the store's version.
pub(super) fn connect(path: &Path) -> Result<(Connection, usize), Fault> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(Fault::broken("it is not a file"));
    }
    let has_log = beside(path, "-wal").exists();
    let open = |query: &str, access: OpenFlags| {
        let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = access | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Connection::open_with_flags(format!("file:{name}{query}"), flags)
    };
    let connection = if has_log {
        open("", OpenFlags::SQLITE_OPEN_READ_ONLY)?
    } else {
        // Reading makes an empty log, which only a connection that may write removes again.
        let connection = open("", OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        match metadata.permissions().readonly() || connection.is_readonly(rusqlite::MAIN_DB)? {
            true => open("?immutable=1", OpenFlags::SQLITE_OPEN_READ_ONLY)?,
            false => connection,
        }
    };
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.pragma_update(None, "query_only", true)?;
    match format::version(&connection)? {
        0 if metadata.len() == 1 => Err(format::not_ours()),
        0 => Err(Fault::broken(
            "the file is empty, so no run was ever saved in it",
        )),
        _ if !has_log && metadata.len() % 512 != 0 => Err(Fault::damaged("its end is cut off")),
        version => Ok((connection, version)),
    }
}

/// A private copy of a store of an older `version`, in the current format. It is gone once it is closed.
pub(super) fn migrated_copy(old: &Connection, version: usize) -> Result<Connection, Fault> {
    let mut copy = Connection::open("")?;
    copy.pragma_update(None, "application_id", format::APPLICATION_ID)?;
    copy.pragma_update(None, "user_version", version as i32)?;
    let (snapshot, filling) = (old.unchecked_transaction()?, copy.transaction()?);
    let sql = "SELECT type = 'table', name, sql FROM sqlite_schema
               WHERE type IN ('table', 'index') AND name NOT LIKE 'sqlite%' ORDER BY type DESC";
    for part in snapshot.prepare(sql)?.query_map([], |row| row.try_into())? {
        let (is_table, name, definition): (bool, String, String) = part?;
        filling.execute(&definition, [])?;
        if !is_table {
            continue;
        }
        let table = format!("\"{}\"", name.replace('"', "\"\""));
        let mut select = snapshot.prepare(&format!("SELECT * FROM {table}"))?;
        let width = select.column_count();
        let places = vec!["?"; width].join(", ");
        let mut insert = filling.prepare(&format!("INSERT INTO {table} VALUES ({places})"))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            for column in 0..width {
                insert.raw_bind_parameter(column + 1, row.get::<_, Value>(column)?)?;
            }
            insert.raw_execute()?;
        }
    }
    filling.commit()?;
    format::migrate(&mut copy)?;
    Ok(copy)
}
