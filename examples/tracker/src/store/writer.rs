//! The one connection that writes.

use std::{
    collections::BTreeMap,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};
use tracker_api::{Id, Issue, Revision};

use super::{Reader, StoreError, file, newest_revision, read_issue};
use crate::write::{Write, Written};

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
        file::open(path).map(Writer)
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

    /// Fills a file that has never had an issue, and tells whether this was one.
    pub fn fill(&mut self, issues: impl Iterator<Item = Issue>) -> Result<bool, StoreError> {
        let mut open = self.begin()?;
        if open.revision > 0 {
            return Ok(false);
        }
        for issue in issues {
            open.insert(issue, None)?;
        }
        open.transaction.execute("INSERT INTO words (words) VALUES ('rebuild')", [])?;
        open.commit()?;
        Ok(true)
    }

    /// Moves all that is in SQLite's log into the file itself, so that a copy of that one file is whole.
    pub fn checkpoint(&self) -> Result<(), StoreError> {
        Ok(self.0.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    fn begin(&mut self) -> rusqlite::Result<Open<'_>> {
        let transaction = self.0.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        Ok(Open { revision: newest_revision(&transaction)?, now: now(), reworded: BTreeMap::new(), transaction })
    }
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs() as i64)
}

/// A title and a description.
type Text = (String, String);

/// A transaction under way.
struct Open<'a> {
    transaction: Transaction<'a>,
    revision: Revision,
    now: i64,
    /// The text that the search index has for an issue, and the text that it must get. SQLite's index writes a new
    /// segment whenever an id is lower than the last, so it is told once, at the end, by ascending id.
    reworded: BTreeMap<Id, (Option<Text>, Text)>,
}

impl Open<'_> {
    fn write(&mut self, write: &Write) -> rusqlite::Result<Written> {
        match write {
            Write::Create { key, fields } => {
                let query = "SELECT id FROM issues WHERE creation_key = ?";
                let earlier = self.transaction.prepare_cached(query)?.query_row([key], |row| row.get(0)).optional()?;
                if let Some(id) = earlier {
                    return read_issue(&self.transaction, id);
                }
                let issue = self.insert(fields.apply(Issue { updated: self.now, ..Issue::default() }), Some(key))?;
                self.reworded.insert(issue.id, (None, text(&issue)));
                Ok(Some(issue))
            }
            Write::Patch(id, patch) => {
                let Some(old) = read_issue(&self.transaction, *id)? else { return Ok(None) };
                let new = patch.apply(old.clone());
                if new == old { Ok(Some(old)) } else { self.update(&old, new, false).map(Some) }
            }
            Write::Delete(id) => {
                let Some(old) = read_issue(&self.transaction, *id)? else { return Ok(None) };
                self.update(&old, Issue { id: *id, ..Issue::default() }, true)?;
                Ok(Some(old))
            }
        }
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

    fn update(&mut self, old: &Issue, new: Issue, deleted: bool) -> rusqlite::Result<Issue> {
        self.revision += 1;
        let new = Issue { revision: self.revision, updated: self.now, ..new };
        let Issue { id, revision, title, description, status, assignee, priority, updated } = &new;
        let values =
            params![revision, title, description, status.name(), assignee, priority.name(), updated, deleted, id];
        let statement = "UPDATE issues SET revision = ?, title = ?, description = ?, status = ?, assignee = ?,
                         priority = ?, updated = ?, deleted = ? WHERE id = ?";
        self.transaction.prepare_cached(statement)?.execute(values)?;
        if (&old.title, &old.description) != (title, description) {
            self.reworded.entry(*id).or_insert_with(|| (Some(text(old)), Text::default())).1 = text(&new);
        }
        Ok(new)
    }

    fn commit(self) -> rusqlite::Result<Revision> {
        for (id, (old, (title, description))) in &self.reworded {
            if let Some((title, description)) = old {
                let remove = "INSERT INTO words (words, rowid, title, description) VALUES ('delete', ?, ?, ?)";
                self.transaction.prepare_cached(remove)?.execute(params![id, title, description])?;
            }
            let add = "INSERT INTO words (rowid, title, description) VALUES (?, ?, ?)";
            self.transaction.prepare_cached(add)?.execute(params![id, title, description])?;
        }
        self.transaction.commit()?;
        Ok(self.revision)
    }
}

fn text(issue: &Issue) -> Text {
    (issue.title.clone(), issue.description.clone())
}
