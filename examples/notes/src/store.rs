//! The notes in a SQLite file. Every call blocks.

mod file;
mod index;

use std::{collections::BTreeSet, fmt, fs::File, io, path::Path, time::Duration};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, params_from_iter};

pub use file::VERSION;

use crate::note::{NoteId, Query, title_of};

/// Why the store could not do what was asked.
#[derive(Debug)]
pub enum StoreError {
    /// The file was not made by this program.
    NotOurs,
    /// The file has this version of the format, which is above [`VERSION`].
    TooNew(i32),
    /// The file is ours, but SQLite finds it corrupt.
    Damaged,
    /// Another process has the file open.
    InUse,
    /// Another program is reading an older state of the file, so the last changes must stay in the log.
    LogInUse,
    /// The file cannot be written.
    ReadOnly,
    /// From the file system.
    Io(io::Error),
    /// From SQLite.
    Sqlite(rusqlite::Error),
}

/// An open notes file.
pub struct Store {
    connection: Mutex<Connection>,
    _lock: File,
}

impl Store {
    /// Opens the file, creating it or bringing it up to [`VERSION`] if need be. A refused file is not changed.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let (connection, lock) = file::open(path)?;
        Ok(Store { connection: Mutex::new(connection), _lock: lock })
    }

    /// The id and title of every note, oldest first.
    pub fn titles(&self) -> Result<Vec<(NoteId, String)>, StoreError> {
        let connection = self.connection.lock();
        let mut select = connection.prepare("SELECT id, text FROM notes WHERE text IS NOT NULL ORDER BY id")?;
        let rows = select.query_map([], |row| Ok((NoteId(row.get(0)?), title_of(&row.get::<_, String>(1)?))))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// The first id that no note has ever had.
    pub fn unused_id(&self) -> Result<NoteId, StoreError> {
        let last = self.connection.lock().query_row("SELECT ifnull(max(id), 0) FROM notes", [], |row| row.get(0))?;
        Ok(NoteId(last).next())
    }

    /// The text of a note; an error if there is no such note.
    pub fn read(&self, note: NoteId) -> Result<String, StoreError> {
        let select = "SELECT text FROM notes WHERE id = ?1 AND text IS NOT NULL";
        Ok(self.connection.lock().query_row(select, [note.0], |row| row.get(0))?)
    }

    /// Sets the text of a note, or deletes the note if `text` is `None`. It is on the disk when this returns.
    ///
    /// A note that has been deleted stays so.
    pub fn write(&self, note: NoteId, text: Option<&str>) -> Result<(), StoreError> {
        let upsert = "INSERT INTO notes (id, text) VALUES (?1, ?2)
                      ON CONFLICT (id) DO UPDATE SET text = excluded.text WHERE text IS NOT NULL";
        self.connection.lock().execute(upsert, (note.0, text))?;
        Ok(())
    }

    /// The notes that match.
    pub fn search(&self, query: &Query) -> Result<BTreeSet<NoteId>, StoreError> {
        let phrases = index::narrowing(query)?;
        let connection = self.connection.lock();
        let mut select = connection.prepare(match phrases {
            Some(_) => "SELECT rowid, text FROM notes_index WHERE notes_index MATCH ?1",
            None => "SELECT id, text FROM notes WHERE text IS NOT NULL",
        })?;
        let mut candidates = select.query(params_from_iter(phrases))?;
        let mut found = BTreeSet::new();
        while let Some(row) = candidates.next()? {
            if query.matches(&row.get::<_, String>(1)?) {
                found.insert(NoteId(row.get(0)?));
            }
        }
        Ok(found)
    }

    /// Moves SQLite's log into the main file, so that a copy of that file alone is complete. It waits a second
    /// for other programs that are reading, and then fails with [`StoreError::LogInUse`].
    pub fn checkpoint(&self) -> Result<(), StoreError> {
        let connection = self.connection.lock();
        connection.busy_timeout(Duration::from_secs(1))?;
        // SQLite reports being held up in a row, and not as an error. If all was moved, only emptying the log was.
        let (busy, in_log, moved): (bool, i64, i64) =
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.try_into())?;
        if busy && (in_log < 0 || moved < in_log) { Err(StoreError::LogInUse) } else { Ok(()) }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StoreError::NotOurs => f.write_str("it is not a notes file"),
            StoreError::TooNew(version) => {
                write!(f, "a newer program wrote it (format version {version}; this one reads up to {VERSION})")
            }
            StoreError::Damaged => f.write_str("the notes file is damaged"),
            StoreError::InUse => f.write_str("it is open in another window"),
            StoreError::LogInUse => f.write_str(
                "another program is reading the notes file, so the last changes are only in the `-wal` file beside it: \
                 keep the two together until the app has opened them again",
            ),
            StoreError::ReadOnly => f.write_str("it is read-only"),
            StoreError::Io(error) => error.fmt(f),
            StoreError::Sqlite(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for StoreError {}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        StoreError::Io(error)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => StoreError::Damaged,
            _ => StoreError::Sqlite(error),
        }
    }
}
