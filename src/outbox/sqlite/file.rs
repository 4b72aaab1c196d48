//! The SQLite file: its schema, its validation, and reading and writing it.
//!
//! Use only what every version of `rusqlite` in the manifest's range has without its default features.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, config::DbConfig};

use crate::outbox::format::Values;

/// Marks the file as an outbox, in SQLite's header.
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"Sltz");
/// The version of the schema, which is stored as the file's `user_version`. Also raise it when the format of the values
/// changes, so that an older release refuses the file before it recovers the file's log.
const VERSION: i32 = 1;
/// The table has row ids, because SQLite compares whole rows in a table without them, and a value can be many
/// megabytes.
const SCHEMA: &str = "CREATE TABLE entries (name TEXT PRIMARY KEY NOT NULL, value BLOB NOT NULL)";
/// The size of a database page, in bytes.
const PAGE_SIZE: u64 = 4096;

/// An outbox's file, which no other connection can read or write while this exists.
pub(super) struct File(Connection);

impl File {
    /// Opens or creates the file at an absolute path, and reads all that it holds.
    pub(super) fn open(path: &Path) -> io::Result<(Self, Values)> {
        let has_log = fs::metadata(log_of(path)).is_ok_and(|log| log.len() > 0);
        match fs::metadata(path) {
            Ok(file) if !file.is_file() => return Err(refusal("it is not a file")),
            Ok(file) if file.permissions().readonly() => {
                return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
            }
            Ok(file) if file.len() > 0 => {
                check_header_without_touching(path)?;
                // SQLite would read the missing end of the last page as zeros. A checkpoint that a crash or a full disk
                // has cut short does no harm, since the log has that page.
                if !has_log && !file.len().is_multiple_of(PAGE_SIZE) {
                    return Err(damaged("its end is missing"));
                }
            }
            // SQLite would take this for a new database, and delete the log.
            Ok(_) if has_log => return Err(refusal("it is damaged: it is empty, but has a `-wal` file")),
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::NotFound && path.parent().is_some_and(Path::is_dir) => {}
            Err(error) => return Err(error),
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut file = Self(Connection::open_with_flags(path, flags).map_err(to_io)?);
        // Closing a connection moves the log into the file and deletes the log. If the file is refused, a log that a
        // crash has left must stay untouched, but the empty log that opening creates must be deleted.
        file.keep_log_on_close(has_log)?;
        file.lock_and_check()?;
        let values = file.read()?;
        file.start_logging().map_err(to_io)?;
        file.keep_log_on_close(false)?;
        Ok((file, values))
    }

    fn keep_log_on_close(&self, keep: bool) -> io::Result<()> {
        self.0.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep).map(drop).map_err(to_io)
    }

    /// Locks the file until the connection closes. Creates the schema if the file is empty, and otherwise validates it.
    fn lock_and_check(&mut self) -> io::Result<()> {
        self.0.busy_timeout(Duration::ZERO).map_err(to_io)?;
        // In this locking mode SQLite keeps the log's index in memory, so there is no `-shm` file.
        set(&self.0, "locking_mode = EXCLUSIVE").map_err(to_io)?;
        // Only `fullfsync` makes macOS wait for the disk.
        set(&self.0, "synchronous = FULL").and_then(|()| set(&self.0, "fullfsync = ON")).map_err(to_io)?;
        if get(&self.0, "page_count")? == 0 {
            return self.create().map_err(to_io);
        }
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Exclusive).map_err(to_io)?;
        // The log may have a newer header than the file.
        check_header(&transaction)?;
        let finding: String =
            transaction.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)).map_err(to_io)?;
        if finding != "ok" {
            return Err(damaged(finding.replace('\n', " ")));
        }
        transaction.commit().map_err(to_io)
    }

    /// Creates the header and the schema in one transaction, before the log is in use. So the header of an outbox's
    /// file always identifies it.
    fn create(&mut self) -> rusqlite::Result<()> {
        set(&self.0, &format!("page_size = {PAGE_SIZE}"))?;
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Exclusive)?;
        set(&transaction, &format!("application_id = {APPLICATION_ID}"))?;
        set(&transaction, &format!("user_version = {VERSION}"))?;
        transaction.execute(SCHEMA, [])?;
        transaction.commit()
    }

    /// With a write-ahead log, a commit syncs the disk once instead of three times.
    fn start_logging(&self) -> rusqlite::Result<()> {
        set(&self.0, "journal_mode = WAL")?;
        // The log shrinks again after a large batch.
        set(&self.0, "journal_size_limit = 8388608")
    }

    fn read(&self) -> io::Result<Values> {
        let read = || {
            let mut select = self.0.prepare("SELECT name, CAST(value AS BLOB) FROM entries")?;
            let rows = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
            rows.collect::<rusqlite::Result<Values>>()
        };
        read().map_err(|error| match error.sqlite_error_code() {
            // The table or a column is missing, or a value has the wrong type.
            None | Some(ErrorCode::Unknown) => damaged(error),
            Some(_) => to_io(error),
        })
    }

    /// Sets and removes values in one transaction, and returns once that is on the disk.
    pub(super) fn write(&mut self, batch: &[(String, Option<Vec<u8>>)]) -> io::Result<()> {
        let mut write = || {
            let transaction = self.0.transaction()?;
            {
                let mut set = transaction
                    .prepare("INSERT INTO entries VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2")?;
                let mut remove = transaction.prepare("DELETE FROM entries WHERE name = ?1")?;
                for (name, value) in batch {
                    match value {
                        Some(value) => set.execute((name, value))?,
                        None => remove.execute([name])?,
                    };
                }
            }
            transaction.commit()
        };
        write().map_err(to_io)
    }
}

/// Refuses another program's file before an ordinary connection opens it. Even a read-only connection may recover that
/// program's journal, or leave `-wal` and `-shm` files behind.
///
/// The header is read through SQLite, because closing a separate file descriptor would release this process's locks on
/// the file.
fn check_header_without_touching(path: &Path) -> io::Result<()> {
    let escaped: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags).map_err(to_io)?;
    // After a crash during a checkpoint the header may count pages that only the log has. This makes SQLite accept that.
    set(&connection, "writable_schema = ON").map_err(to_io)?;
    check_header(&connection)
}

fn check_header(connection: &Connection) -> io::Result<()> {
    if get(connection, "application_id")? != APPLICATION_ID {
        return Err(refusal("it is another program's file"));
    }
    match get(connection, "user_version")? {
        VERSION => Ok(()),
        version if version > VERSION => {
            Err(refusal(format!("it is from a newer release: it has version {version}, and this one knows {VERSION}")))
        }
        version => Err(damaged(format!("its version is {version}"))),
    }
}

/// The path of the file's write-ahead log. If `path` is a symbolic link, SQLite keeps the log beside the link's target.
fn log_of(path: &Path) -> PathBuf {
    let mut log = fs::canonicalize(path).unwrap_or_else(|_| path.into()).into_os_string();
    log.push("-wal");
    log.into()
}

fn get(connection: &Connection, pragma: &str) -> io::Result<i32> {
    connection.pragma_query_value(None, pragma, |row| row.get(0)).map_err(to_io)
}

/// Runs a pragma, whether or not it answers with a row.
fn set(connection: &Connection, pragma: &str) -> rusqlite::Result<()> {
    let mut statement = connection.prepare(&format!("PRAGMA {pragma}"))?;
    let mut rows = statement.query([])?;
    while rows.next()?.is_some() {}
    Ok(())
}

fn refusal(reason: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.into())
}

fn damaged(detail: impl std::fmt::Display) -> io::Error {
    refusal(format!("it is damaged: {detail}"))
}

fn to_io(error: rusqlite::Error) -> io::Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            io::Error::new(ErrorKind::ResourceBusy, "it is in use, by this program or another")
        }
        Some(ErrorCode::NotADatabase) => refusal("it is another program's file, or is damaged"),
        Some(ErrorCode::DatabaseCorrupt) => damaged(error),
        Some(ErrorCode::DiskFull) => io::Error::new(ErrorKind::StorageFull, "the disk is full"),
        Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => io::Error::new(ErrorKind::PermissionDenied, error),
        _ => io::Error::other(error),
    }
}
