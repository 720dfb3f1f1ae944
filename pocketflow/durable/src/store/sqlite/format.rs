//! The versions of the file's format: telling which one a file has, and bringing it up to date.

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::store::fault::Fault;

/// "PkFl" in ASCII.
pub(super) const APPLICATION_ID: i32 = 0x506b_466c;

/// Each script goes on from the one before. It has the version that it is part of, and a column
/// that it adds to `runs`, which shows whether a file of that version has had it.
const MIGRATIONS: [(usize, &str, &str); 5] = [
    (1, "id", include_str!("format_1.sql")),
    (2, "key_scheme", include_str!("format_2.sql")),
    (2, "ready_at", include_str!("format_2_waits.sql")),
    (2, "spent", include_str!("format_2_records.sql")),
    (3, "options", include_str!("format_3.sql")),
];

const LATEST: usize = MIGRATIONS[MIGRATIONS.len() - 1].0;

pub(super) fn not_ours() -> Fault {
    Fault::broken("the file is not a pocketflow store")
}

/// The version of a store that this release reads, or 0 for an empty database.
pub(super) fn version(connection: &Connection) -> Result<usize, Fault> {
    let header = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| <(i32, i32, i64)>::try_from(row),
    );
    match header {
        Ok((0, 0, 0)) => Ok(0),
        Ok((APPLICATION_ID, version @ 1.., _)) if version as usize <= LATEST => {
            Ok(version as usize)
        }
        Ok((APPLICATION_ID, version @ 1.., _)) => Err(Fault::broken(format!(
            "the file has format version {version}, and this pocketflow reads up to version {LATEST}; use a newer one"
        ))),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            Err(error.into())
        }
        _ => Err(not_ours()),
    }
}

/// The scripts that a store has not had yet.
pub(super) fn missing_scripts(connection: &Connection) -> Result<Vec<&'static str>, Fault> {
    let (has, mut missing) = (version(connection)?, Vec::new());
    for (version, column, script) in MIGRATIONS {
        if version > has || (version == has && !connection.column_exists(None, "runs", column)?) {
            missing.push(script);
        }
    }
    Ok(missing)
}

/// Brings an empty database or an older store to the latest version, in one transaction.
pub(super) fn migrate(connection: &mut Connection) -> Result<(), Fault> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // The version is read under the lock, since another process may have been quicker.
    let scripts = missing_scripts(&transaction)?;
    if !scripts.is_empty() {
        transaction.execute_batch(&scripts.concat())?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", LATEST as i32)?;
    }
    Ok(transaction.commit()?)
}
