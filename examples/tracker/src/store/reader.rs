//! A connection that reads. Each call sees the file as of one commit.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, Row, params};
use tracker_api::{Changes, Hit, Id, Issue, Page, Revision, Status};

use super::{SUMMARY, StoreError, named, newest_revision, read_issue, summary};

/// Marks the ends of a match in an excerpt. Unicode keeps this code for a program's own use, so text does not have it.
const MARK: &str = "\u{FDD0}";

pub struct Reader {
    connection: Connection,
    database: String,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        let database = connection.query_row("SELECT name FROM identity", [], |row| row.get(0))?;
        Ok(Reader { connection, database })
    }

    /// A name that was drawn at random when the file was made.
    pub fn database(&self) -> &str {
        &self.database
    }

    pub fn issue(&mut self, id: Id) -> Result<Option<Issue>, StoreError> {
        Ok(read_issue(&self.connection, id)?)
    }

    pub fn page(&mut self, after: Id, most: u32) -> Result<Page, StoreError> {
        let snapshot = self.connection.transaction()?;
        let query = format!("SELECT {SUMMARY} FROM issues WHERE id > ? AND NOT deleted ORDER BY id LIMIT ?");
        let mut issues: Vec<_> =
            snapshot.prepare_cached(&query)?.query_map(params![after, most + 1], summary)?.collect::<Result<_, _>>()?;
        let more = issues.len() > most as usize;
        issues.truncate(most as usize);
        // Ids have no gaps, so this need not visit the issues that are not deleted.
        let count = "SELECT (SELECT coalesce(max(id), 0) FROM issues) - (SELECT count(*) FROM issues WHERE deleted)";
        Ok(Page {
            database: self.database.clone(),
            revision: newest_revision(&snapshot)?,
            total: snapshot.query_row(count, [], |row| row.get::<_, i64>(0))? as usize,
            next: issues.last().filter(|_| more).map(|issue| issue.id),
            issues,
        })
    }

    /// The issues whose last change is after `since`, oldest change first.
    pub fn changes(&mut self, since: Revision, most: u32) -> Result<Changes, StoreError> {
        let snapshot = self.connection.transaction()?;
        let revision = newest_revision(&snapshot)?;
        let mut changes = Changes { database: self.database.clone(), revision, ..Changes::default() };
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

    /// The best matches among the issues that have, for each word of `text`, a word that begins with it.
    pub fn search(&mut self, text: &str, most: u32) -> Result<Vec<Hit>, StoreError> {
        // In quotes, nothing is an operator of SQLite's query language.
        let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '"');
        let terms: Vec<_> =
            words.filter(|word| word.contains(char::is_alphanumeric)).map(|word| format!("\"{word}\"*")).collect();
        if terms.is_empty() {
            return Ok(Vec::new());
        }
        let query = "SELECT id, issues.title, status, snippet(words, 1, ?1, ?1, '…', 20)
                     FROM words JOIN issues ON id = words.rowid
                     WHERE words MATCH ?2 AND rank MATCH 'bm25(4, 1)' ORDER BY rank LIMIT ?3";
        let hit = |row: &Row<'_>| {
            let excerpt = row.get_ref(3)?.as_str()?.split(MARK).map(String::from).collect();
            Ok(Hit { id: row.get(0)?, title: row.get(1)?, status: named(row, 2, Status::named)?, excerpt })
        };
        let mut statement = self.connection.prepare_cached(query)?;
        Ok(statement.query_map(params![MARK, terms.join(" "), most], hit)?.collect::<Result<_, _>>()?)
    }
}
