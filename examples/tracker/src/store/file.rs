//! Recognizes, locks, creates and migrates a tracker's file.

use std::{
    fs::{self, File, TryLockError},
    io::{ErrorKind, Read},
    path::{self, Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE};

use super::{StoreError, search};

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"SzTr");

/// Entry `n` takes a file from version `n` to `n + 1`. Users' files depend on the old entries: only ever append.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql"), include_str!("v2.sql")];

/// The version of the format that this program writes.
pub const VERSION: i32 = MIGRATIONS.len() as i32;

/// How long a transaction waits for another program, such as the `sqlite3` shell, to let go of the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Opened {
    pub connection: Connection,
    pub path: PathBuf,
    /// Keeps a second server out. It would not be notified of this server's commits, so its clients would be out of
    /// date.
    _lock: File,
}

pub(super) fn open(path: &Path) -> Result<Opened, StoreError> {
    // Use an absolute path, because SQLite gives a special meaning to a name such as `:memory:`.
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
    check_header(&path)?;
    let lock = File::create(path.with_added_extension("lock"))?;
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => StoreError::InUse,
        TryLockError::Error(error) => error.into(),
    })?;
    let mut connection = Connection::open(&path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;

    // A newer version number may so far be only in the file's log. Leave such a file and its log unchanged.
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let query = "SELECT * FROM pragma_application_id, pragma_user_version";
    let (application, version) = connection.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let version = if fs::metadata(&path)?.len() == 0 { 0 } else { known_version(application, version)? };
    connection.set_db_config(SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;

    // `fullfsync` is for macOS, where a plain `fsync` stops at the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    if version < MIGRATIONS.len() {
        let migration = connection.transaction()?;
        MIGRATIONS[version..].iter().try_for_each(|step| migration.execute_batch(step))?;
        search::index_all(&migration)?;
        migration
            .execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}"))?;
        migration.commit()?;
    }
    connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA cache_size = -16000")?;
    Ok(Opened { connection, path, _lock: lock })
}

/// Refuses another program's file or a newer one before SQLite opens it, since that would leave extra files beside it.
fn check_header(path: &Path) -> Result<(), StoreError> {
    let mut header = Vec::new();
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => 0,
        file => file?.take(72).read_to_end(&mut header)?,
    };
    let number = |at: usize| header.get(at..)?.first_chunk().map(|bytes| i32::from_be_bytes(*bytes));
    match (number(68), number(60)) {
        _ if header.is_empty() => Ok(()),
        (Some(application), Some(version)) => known_version(application, version).map(drop),
        _ => Err(StoreError::NotOurs),
    }
}

fn known_version(application: i32, version: i32) -> Result<usize, StoreError> {
    match (application, version) {
        (APPLICATION_ID, 1..=VERSION) => Ok(version as usize),
        (APPLICATION_ID, 1..) => Err(StoreError::TooNew(version)),
        _ => Err(StoreError::NotOurs),
    }
}
