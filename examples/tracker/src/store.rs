//! The issues, in a SQLite file. Every call here blocks.

mod file;
mod reader;
mod writer;

use std::{fmt, io};

use rusqlite::{Row, types::Type};
use tracker_api::{Issue, Priority, Status, Summary};

pub use file::VERSION;
pub use reader::Reader;
pub use writer::{Commit, Writer};

#[derive(Debug)]
pub enum StoreError {
    NotOurs,
    TooNew(i32),
    InUse,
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

fn read_issue(connection: &rusqlite::Connection, id: tracker_api::Id) -> rusqlite::Result<Option<Issue>> {
    let query = format!("SELECT {SUMMARY}, description FROM issues WHERE id = ? AND NOT deleted");
    let whole = |row: &Row<'_>| {
        let Summary { id, revision, title, status, assignee, priority, updated } = summary(row)?;
        Ok(Issue { id, revision, title, description: row.get(7)?, status, assignee, priority, updated })
    };
    connection.prepare_cached(&query)?.query_map([id], whole)?.next().transpose()
}

fn newest_revision(connection: &rusqlite::Connection) -> rusqlite::Result<tracker_api::Revision> {
    connection.prepare_cached("SELECT coalesce(max(revision), 0) FROM issues")?.query_row([], |row| row.get(0))
}
