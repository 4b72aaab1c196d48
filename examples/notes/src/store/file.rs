//! Recognizes, locks, creates and migrates a notes file.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind, Read},
    path::{self, Path},
};

use rusqlite::{Connection, MAIN_DB, config::DbConfig};

use super::StoreError;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"SzNt");

/// Entry `n` takes a file from version `n` to `n + 1`. Users' files depend on the old entries: only ever append.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];

/// The version of the format that this program writes.
pub const VERSION: i32 = MIGRATIONS.len() as i32;

/// Returns the connection, and the lock that must outlive it.
pub(super) fn open(path: &Path) -> Result<(Connection, File), StoreError> {
    // SQLite gives a meaning of its own to some relative names, such as `:memory:`.
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
    check_header(&path)?;
    let lock = lock(&path)?;

    let mut connection = Connection::open(&path)?;
    if connection.is_readonly(MAIN_DB)? {
        return Err(StoreError::ReadOnly);
    }
    // On macOS a plain `fsync` leaves the data in the drive's cache. Elsewhere this changes nothing.
    connection.pragma_update(None, "fullfsync", true)?;
    // After a crash the true version may be in the log only. Refusing such a file must not fold the log into it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    check_version(version)?;
    // Writing to a damaged file can destroy what a repair would have recovered.
    if connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? != "ok" {
        return Err(StoreError::Damaged);
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    if version < VERSION {
        let migration = connection.transaction()?;
        MIGRATIONS[version as usize..].iter().try_for_each(|step| migration.execute_batch(step))?;
        migration.pragma_update(None, "application_id", APPLICATION_ID)?;
        migration.pragma_update(None, "user_version", VERSION)?;
        migration.commit()?;
    }
    // Only now, so that a new file has its id in the header that `check_header` reads, and not just in the log.
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")?;
    Ok((connection, lock))
}

/// Looks at the file without SQLite, which may write to a database, or create files beside it, merely to read it.
fn check_header(path: &Path) -> Result<(), StoreError> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(error.into()),
        Ok(metadata) if metadata.is_file() && metadata.len() == 0 => return Ok(()),
        Ok(metadata) if metadata.is_file() && metadata.len() >= 100 => {}
        Ok(_) => return Err(StoreError::NotOurs),
    }
    let mut header = [0; 100];
    File::open(path)?.read_exact(&mut header)?;
    let field = |offset: usize| i32::from_be_bytes(std::array::from_fn(|byte| header[offset + byte]));
    let (user_version, application_id) = (field(60), field(68));
    if !header.starts_with(b"SQLite format 3\0") || application_id != APPLICATION_ID {
        return Err(StoreError::NotOurs);
    }
    check_version(user_version)
}

fn check_version(version: i32) -> Result<(), StoreError> {
    match version {
        ..0 => Err(StoreError::NotOurs),
        0..=VERSION => Ok(()),
        _ => Err(StoreError::TooNew(version)),
    }
}

/// Two windows on one file would give the same id to different notes. The lock is on a file of its own, so that it
/// cannot get in the way of SQLite's locks.
fn lock(path: &Path) -> Result<File, StoreError> {
    let lock = File::options().create(true).append(true).read(true).open(path.with_added_extension("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_write_is_synced_as_far_as_the_system_allows() {
        let folder = tempfile::tempdir().unwrap();
        let (connection, _lock) = super::open(&folder.path().join("notes.db")).unwrap();
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0)).unwrap();
        assert_eq!((pragma("fullfsync"), pragma("synchronous")), (1, 2));
    }
}
