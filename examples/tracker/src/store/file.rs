//! Recognizes, locks, creates and migrates a tracker's file.

use std::{
    fs::{self, File, TryLockError},
    path::{self, Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE};

use super::StoreError;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"SzTr");

/// Entry `n` takes a file from version `n` to `n + 1`. Users' files depend on the old entries: only ever append.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];

/// The version of the format that this program writes.
pub const VERSION: i32 = MIGRATIONS.len() as i32;

/// How long a transaction waits for another program, such as the `sqlite3` shell, to let go of the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Opened {
    pub connection: Connection,
    pub path: PathBuf,
    /// A second server would not hear of this one's commits, and so would leave its clients out of date.
    _lock: File,
}

pub(super) fn open(path: &Path) -> Result<Opened, StoreError> {
    // An absolute path, because SQLite takes a name such as `:memory:` for no file at all.
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;

    // A file that is refused stays as it is, with its log.
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let version = version_of(&connection, &path)?;
    let lock = File::create(path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::InUse,
        TryLockError::Error(error) => error.into(),
    })?;
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    // `fullfsync` is for macOS, where a plain `fsync` stops at the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    for (step, reached) in MIGRATIONS.iter().zip(1..).skip(version) {
        let migration = connection.transaction()?;
        migration.execute_batch(step)?;
        migration
            .execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {reached}"))?;
        migration.commit()?;
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA cache_size = -16000")?;
    Ok(Opened { connection, path, _lock: lock })
}

/// Zero for an empty file.
fn version_of(connection: &Connection, path: &Path) -> Result<usize, StoreError> {
    let query = "SELECT * FROM pragma_application_id, pragma_user_version";
    match connection.query_row(query, [], |row| Ok((row.get::<_, i32>(0)?, row.get::<_, i32>(1)?)))? {
        (APPLICATION_ID, version @ 1..=VERSION) => Ok(version as usize),
        (APPLICATION_ID, version @ 1..) => Err(StoreError::TooNew(version)),
        _ if fs::metadata(path)?.len() == 0 => Ok(0),
        _ => Err(StoreError::NotOurs),
    }
}
