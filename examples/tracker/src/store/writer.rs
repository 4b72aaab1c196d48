//! The one connection that writes.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};
use tracker_api::{Id, Issue, Patch, Problem, Revision};

use super::{Reader, StoreError, file, find_issue, newest_revision, search};
use crate::write::{Name, Write, Written};

/// How long a deleted issue keeps its text, in seconds.
const RESTORABLE_FOR: i64 = 30 * 24 * 3600;

pub struct Writer(file::Opened);

/// A transaction that has reached the disk.
#[derive(Debug)]
pub struct Commit {
    pub revision: Revision,
    /// One for each write, in order.
    pub written: Vec<Written>,
}

impl Writer {
    /// Creates the file if there is none.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let mut writer = Writer(file::open(path)?);
        let open = writer.begin()?;
        let new_run = "INSERT INTO runs (name, after_revision) VALUES (lower(hex(randomblob(8))), ?)";
        open.transaction.execute(new_run, [open.revision])?;
        open.commit()?;
        Ok(writer)
    }

    /// Another connection to the file. It sees only what is committed, and never waits for the writer.
    pub fn reader(&self) -> Result<Reader, StoreError> {
        Reader::open(&self.0.path)
    }

    /// Makes all of the writes, or none.
    pub fn commit(&mut self, writes: &[Write]) -> Result<Commit, StoreError> {
        let mut open = self.begin()?;
        let written = writes.iter().map(|write| open.write(write)).collect::<Result<_, _>>()?;
        Ok(Commit { written, revision: open.commit()? })
    }

    /// Adds these issues if the file has never had an issue. Returns whether it added them.
    pub fn fill(&mut self, issues: impl Iterator<Item = Issue>) -> Result<bool, StoreError> {
        let mut open = self.begin()?;
        if open.revision > 0 {
            return Ok(false);
        }
        for issue in issues {
            open.insert(issue, None)?;
        }
        search::index_all(&open.transaction)?;
        open.commit()?;
        Ok(true)
    }

    /// Moves all that is in SQLite's log into the file itself, so that a copy of that one file is whole.
    pub fn checkpoint(&self) -> Result<(), StoreError> {
        let counts = |row: &rusqlite::Row<'_>| Ok((row.get::<_, i64>(1)?, row.get::<_, i64>(2)?));
        let (in_log, moved) = self.0.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], counts)?;
        if moved == in_log && in_log >= 0 { Ok(()) } else { Err(StoreError::StillRead) }
    }

    fn begin(&mut self) -> rusqlite::Result<Open<'_>> {
        let transaction = self.0.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        Ok(Open { revision: newest_revision(&transaction)?, now: now(), reworded: BTreeMap::new(), transaction })
    }
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64)
}

/// A transaction under way.
struct Open<'a> {
    transaction: Transaction<'a>,
    revision: Revision,
    now: i64,
    /// The issues whose text the search index must get. SQLite's index writes a new segment whenever an id is lower
    /// than the last, so it is told once, at the end, by ascending id.
    reworded: BTreeMap<Id, Issue>,
}

impl Open<'_> {
    fn write(&mut self, write: &Write) -> rusqlite::Result<Written> {
        match write {
            Write::Create { key, fields } => self.create(key, fields),
            Write::Patch { key, issue, patch } => self.patch(key.as_deref(), issue, patch),
        }
    }

    fn create(&mut self, key: &str, fields: &Patch) -> rusqlite::Result<Written> {
        if let Some(earlier) = find_issue(&self.transaction, &Name::Key(key.into()))? {
            return Ok(if earlier.deleted { Err(Problem::deleted(earlier.id)) } else { Ok(earlier) });
        }
        let issue = match fields.apply(&Issue { updated: self.now, ..Issue::default() }) {
            Ok(issue) => self.insert(issue, Some(key))?,
            refused => return Ok(refused),
        };
        self.reworded.insert(issue.id, issue.clone());
        Ok(Ok(issue))
    }

    fn patch(&mut self, key: Option<&str>, name: &Name, patch: &Patch) -> rusqlite::Result<Written> {
        let Some(old) = find_issue(&self.transaction, name)? else { return Ok(Err(Problem::missing(name))) };
        let query = "SELECT issue FROM applied WHERE key = ?";
        match self.transaction.prepare_cached(query)?.query_row([key], |row| row.get::<_, Id>(0)).optional()? {
            Some(id) if id == old.id => return Ok(Ok(old)),
            Some(id) => return Ok(Err(Problem::new(format!("this Idempotency-Key has been used for issue {id}")))),
            None => {}
        }
        let new = match patch.apply(&old) {
            Ok(new) => new,
            refused => return Ok(refused),
        };
        if let Some(key) = key {
            self.transaction.prepare_cached("INSERT INTO applied VALUES (?, ?)")?.execute(params![key, old.id])?;
        }
        Ok(Ok(if new == old { old } else { self.update(&old, new)? }))
    }

    fn insert(&mut self, issue: Issue, key: Option<&str>) -> rusqlite::Result<Issue> {
        self.revision += 1;
        let Issue { title, description, status, assignee, priority, updated, .. } = &issue;
        let values = params![self.revision, title, description, status.name(), assignee, priority.name(), updated, key];
        let statement = "INSERT INTO issues (revision, title, description, status, assignee, priority, updated,
                         creation_key) VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let id = self.transaction.prepare_cached(statement)?.insert(values)?;
        Ok(Issue { id, revision: self.revision, ..issue })
    }

    fn update(&mut self, old: &Issue, new: Issue) -> rusqlite::Result<Issue> {
        self.revision += 1;
        let new = Issue { revision: self.revision, updated: self.now, ..new };
        let Issue { id, revision, title, description, status, assignee, priority, updated, deleted } = &new;
        let values =
            params![revision, title, description, status.name(), assignee, priority.name(), updated, deleted, id];
        let statement = "UPDATE issues SET revision = ?, title = ?, description = ?, status = ?, assignee = ?,
                         priority = ?, updated = ?, deleted = ? WHERE id = ?";
        self.transaction.prepare_cached(statement)?.execute(values)?;
        if (&old.title, &old.description, &old.deleted) != (title, description, deleted) {
            self.reworded.insert(*id, new.clone());
        }
        Ok(new)
    }

    fn commit(self) -> rusqlite::Result<Revision> {
        self.reworded.values().try_for_each(|issue| search::reindex(&self.transaction, issue))?;
        let forget = "UPDATE issues INDEXED BY restorable_issues SET title = '', description = '', assignee = ''
                      WHERE deleted AND title || description || assignee != '' AND updated < ?";
        self.transaction.prepare_cached(forget)?.execute([self.now - RESTORABLE_FOR])?;
        self.transaction.commit()?;
        Ok(self.revision)
    }
}
