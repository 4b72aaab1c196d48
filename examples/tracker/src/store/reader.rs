//! A connection that reads. Each call sees the file as of one commit.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, OptionalExtension, params};
use tracker_api::{Changes, Hits, Id, Issue, Page, Revision};

use super::{SUMMARY, Search, StoreError, find_issue, newest_revision, search, summary};
use crate::write::Name;

pub struct Reader {
    connection: Connection,
    database: String,
    run: String,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        let database = connection.query_row("SELECT name FROM identity", [], |row| row.get(0))?;
        let run = connection.query_row("SELECT name FROM runs ORDER BY number DESC", [], |row| row.get(0))?;
        Ok(Reader { connection, database, run })
    }

    /// A name that was drawn at random when the file was made.
    pub fn database(&self) -> &str {
        &self.database
    }

    pub fn issue(&mut self, name: &Name) -> Result<Option<Issue>, StoreError> {
        Ok(find_issue(&self.connection, name)?.filter(|issue| !issue.deleted))
    }

    pub fn page(&mut self, after: Id, most: u32) -> Result<Page, StoreError> {
        let snapshot = self.connection.transaction()?;
        let query = format!("SELECT {SUMMARY}, creation_key FROM issues WHERE id > ? AND NOT deleted ORDER BY id");
        let mut statement = snapshot.prepare_cached(&query)?;
        let (mut rows, mut issues, mut creation_keys) = (statement.query([after])?, Vec::new(), Vec::new());
        while issues.len() < most as usize
            && let Some(row) = rows.next()?
        {
            let issue = summary(row)?;
            creation_keys.extend(row.get::<_, Option<String>>(7)?.map(|key| (issue.id, key)));
            issues.push(issue);
        }
        let more = rows.next()?.is_some();
        // Ids have no gaps, so this need not visit the issues that are not deleted.
        let count = "SELECT (SELECT coalesce(max(id), 0) FROM issues) - (SELECT count(*) FROM issues WHERE deleted)";
        Ok(Page {
            database: self.database.clone(),
            run: self.run.clone(),
            revision: newest_revision(&snapshot)?,
            total: snapshot.query_row(count, [], |row| row.get::<_, i64>(0))? as usize,
            next: issues.last().filter(|_| more).map(|issue| issue.id),
            issues,
            creation_keys,
        })
    }

    /// The issues whose last change is after `since`, oldest change first.
    pub fn changes(&mut self, since: Revision, most: u32) -> Result<Changes, StoreError> {
        let snapshot = self.connection.transaction()?;
        let revision = newest_revision(&snapshot)?;
        let mut changes =
            Changes { database: self.database.clone(), run: self.run.clone(), revision, ..Changes::default() };
        let query =
            format!("SELECT {SUMMARY}, deleted, creation_key FROM issues WHERE revision > ? ORDER BY revision LIMIT ?");
        let mut statement = snapshot.prepare_cached(&query)?;
        let mut rows = statement.query(params![since, most])?;
        while let Some(row) = rows.next()? {
            let issue = summary(row)?;
            changes.revision = issue.revision;
            changes.creation_keys.extend(row.get::<_, Option<String>>(8)?.map(|key| (issue.id, key)));
            if row.get(7)? { changes.deleted.push(issue.id) } else { changes.issues.push(issue) }
        }
        Ok(changes)
    }

    /// Whether this file has been through `revision` during that run of a server.
    pub fn has_been_at(&mut self, run: &str, revision: Revision) -> Result<bool, StoreError> {
        let query =
            "SELECT (SELECT min(after_revision) FROM runs WHERE number > this.number) FROM runs this WHERE name = ?";
        match self.connection.query_row(query, [run], |row| row.get::<_, Option<Revision>>(0)).optional()? {
            None => Ok(false),
            Some(Some(end)) => Ok(revision <= end),
            Some(None) => Ok(revision <= newest_revision(&self.connection)?),
        }
    }

    pub fn search(&mut self, search: &Search, most: u32) -> Result<Hits, StoreError> {
        let snapshot = self.connection.transaction()?;
        Ok(search::find(&snapshot, &self.database, search, most)?)
    }
}
