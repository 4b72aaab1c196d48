//! The full-text index, and searching it. It has the folded text of each issue that is not deleted.

use rusqlite::{Connection, params};
use serde::Deserialize;
use tracker_api::{
    Hit, Hits, Id, Issue, Status, key_of,
    text::{fold, pieces},
};

use super::read_issue;

/// How many words an excerpt has, and how many of them come before its first match.
const EXCERPT_WORDS: usize = 20;
const WORDS_BEFORE: usize = 5;

/// A search for the issues that have, for each word of `q`, a word that begins with it.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Search {
    pub q: String,
    pub status: Option<Status>,
    pub assignee: Option<String>,
    #[serde(default)]
    pub skip: u32,
}

pub(super) fn index_all(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute("INSERT INTO words (words) VALUES ('delete-all')", [])?;
    let mut statement =
        connection.prepare("SELECT id, title, description FROM issues WHERE NOT deleted ORDER BY id")?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        add(connection, row.get(0)?, row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str()?)?;
    }
    Ok(())
}

pub(super) fn reindex(connection: &Connection, issue: &Issue) -> rusqlite::Result<()> {
    connection.prepare_cached("DELETE FROM words WHERE rowid = ?")?.execute([issue.id])?;
    if issue.deleted { Ok(()) } else { add(connection, issue.id, &issue.title, &issue.description) }
}

fn add(connection: &Connection, id: Id, title: &str, description: &str) -> rusqlite::Result<()> {
    let statement = "INSERT INTO words (rowid, title, description) VALUES (?, ?, ?)";
    connection.prepare_cached(statement)?.execute(params![id, fold(title), fold(description)]).map(drop)
}

/// A search for a number, with or without its `#`, finds the issue with that id first.
pub(super) fn find(connection: &Connection, database: &str, search: &Search, most: u32) -> rusqlite::Result<Hits> {
    let text = fold(&search.q);
    // In quotes, nothing is an operator of SQLite's query language.
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '"');
    let terms =
        Vec::from_iter(words.filter(|word| word.contains(char::is_alphanumeric)).map(|word| format!("\"{word}\"*")));
    if terms.is_empty() {
        return Ok(Hits::default());
    }
    let number = text.trim().trim_start_matches('#').parse::<Id>().ok();
    let query = "WITH found (id, score) AS (
                     SELECT rowid, bm25(words, 4, 1) FROM words WHERE words MATCH ?1 AND rowid IS NOT ?2
                     UNION ALL SELECT ?2, -1e300
                 )
                 SELECT id, creation_key, count(*) OVER () FROM found JOIN issues USING (id)
                 WHERE NOT deleted AND status = coalesce(?3, status) AND assignee = coalesce(?4, assignee)
                 ORDER BY score, id DESC LIMIT ?5 OFFSET ?6";
    let status = search.status.map(Status::name);
    let mut statement = connection.prepare_cached(query)?;
    let mut rows = statement.query(params![terms.join(" "), number, status, search.assignee, most, search.skip])?;
    let mut found = Hits::default();
    while let Some(row) = rows.next()? {
        let Some(Issue { id, title, status, description, .. }) = read_issue(connection, row.get(0)?)? else { continue };
        let (key, excerpt) = (key_of(database, id, row.get(1)?), excerpt(&description, &text));
        found.hits.push(Hit { id, key, title, status, excerpt });
        found.total = row.get(2)?;
    }
    found.next = Some(search.skip.saturating_add(most)).filter(|next| *next < found.total);
    Ok(found)
}

/// The part of a description around its first match, as [`Hit::excerpt`] has it.
fn excerpt(description: &str, folded_query: &str) -> Vec<String> {
    let is_word = |piece: &str| piece.starts_with(char::is_alphanumeric);
    let terms = Vec::from_iter(pieces(folded_query).filter(|piece| is_word(piece)));
    let matches = |piece: &str| is_word(piece) && terms.iter().any(|term| fold(piece).starts_with(term));

    let all = Vec::from_iter(pieces(description));
    let words = Vec::from_iter((0..all.len()).filter(|at| is_word(all[*at])));
    let first_match = words.iter().position(|at| matches(all[*at])).unwrap_or(0);
    let first = first_match.saturating_sub(WORDS_BEFORE).min(words.len().saturating_sub(EXCERPT_WORDS));
    let (start, end) = (if first == 0 { 0 } else { words[first] }, words.get(first + EXCERPT_WORDS).copied());

    let (mut parts, mut plain) = (Vec::new(), String::from(if start > 0 { "…" } else { "" }));
    for piece in &all[start..end.unwrap_or(all.len())] {
        if matches(piece) {
            parts.extend([std::mem::take(&mut plain), piece.to_string()]);
        } else {
            plain.push_str(piece);
        }
    }
    parts.push(plain + if end.is_some() { "…" } else { "" });
    parts
}
