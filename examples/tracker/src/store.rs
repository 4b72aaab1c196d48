//! The issues, in a SQLite file. Every call here blocks.
//!
//! The file is in WAL mode, and is synced at every commit. Its `application_id` is `SzTr`, and its `user_version` is the
//! format's [`VERSION`]. An older file is migrated when it is opened. A file that is newer, belongs to another program or
//! is being served is refused and left unchanged.
//!
//! A deleted issue keeps its text for 30 days. Idempotency keys are kept for ever.

mod file;
mod reader;
mod search;
mod writer;

use std::{fmt, io};

use rusqlite::{Connection, OptionalExtension, Row, types::Type};
use tracker_api::{Id, Issue, Priority, Revision, Status, Summary};

use crate::write::Name;

pub use file::VERSION;
pub use reader::Reader;
pub use search::Search;
pub use writer::{Commit, Writer};

#[derive(Debug)]
pub enum StoreError {
    NotOurs,
    TooNew(i32),
    InUse,
    StillRead,
    Io(io::Error),
    Sqlite(rusqlite::Error),
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StoreError::NotOurs => f.write_str("this is not a tracker's file"),
            StoreError::TooNew(version) => {
                write!(f, "the file has format version {version}, and this program reads up to {VERSION}")
            }
            StoreError::InUse => f.write_str("another tracker is serving this file"),
            StoreError::StillRead => f.write_str(
                "another program is reading the file, so the last changes are still in its -wal file: keep the two \
                 together, or start and stop the tracker again once that program has ended",
            ),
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
            Some(rusqlite::ErrorCode::NotADatabase) => StoreError::NotOurs,
            _ => StoreError::Sqlite(error),
        }
    }
}

/// The columns that [`summary`] reads. A query may put more after them.
const SUMMARY: &str = "id, revision, title, status, assignee, priority, updated";

fn summary(row: &Row<'_>) -> rusqlite::Result<Summary> {
    Ok(Summary {
        id: row.get(0)?,
        revision: row.get(1)?,
        title: row.get(2)?,
        status: named(row, 3, Status::named)?,
        assignee: row.get(4)?,
        priority: named(row, 5, Priority::named)?,
        updated: row.get(6)?,
    })
}

fn named<T>(row: &Row<'_>, column: usize, parse: fn(&str) -> Option<T>) -> rusqlite::Result<T> {
    let name = row.get_ref(column)?.as_str()?;
    let unknown = || format!("unknown name {name:?}").into();
    parse(name).ok_or_else(|| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, unknown()))
}

/// Reads an issue by its id, even if it is deleted.
fn read_issue(connection: &Connection, id: Id) -> rusqlite::Result<Option<Issue>> {
    let query = format!("SELECT {SUMMARY}, description, deleted FROM issues WHERE id = ?");
    let whole = |row: &Row<'_>| {
        let Summary { id, revision, title, status, assignee, priority, updated } = summary(row)?;
        let (description, deleted) = (row.get(7)?, row.get(8)?);
        Ok(Issue { id, revision, title, description, status, assignee, priority, updated, deleted })
    };
    connection.prepare_cached(&query)?.query_row([id], whole).optional()
}

/// Reads an issue by its id or its key, even if it is deleted.
fn find_issue(connection: &Connection, name: &Name) -> rusqlite::Result<Option<Issue>> {
    let by_key = "SELECT id FROM issues WHERE creation_key = ?1
                  UNION ALL
                  SELECT id FROM issues, identity
                  WHERE id = CAST(substr(?1, length(name) + 2) AS INTEGER) AND creation_key IS NULL AND ?1 = name || '-' || id";
    let id = match name {
        Name::Id(id) => Some(*id),
        Name::Key(key) => connection.prepare_cached(by_key)?.query_row([key], |row| row.get(0)).optional()?,
    };
    id.map_or(Ok(None), |id| read_issue(connection, id))
}

fn newest_revision(connection: &Connection) -> rusqlite::Result<Revision> {
    connection.prepare_cached("SELECT coalesce(max(revision), 0) FROM issues")?.query_row([], |row| row.get(0))
}
