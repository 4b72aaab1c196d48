//! What the search index can be asked.
//!
//! The index only narrows a search, and [`Query::matches`] decides. So it must be asked nothing that could leave out a
//! note that matches.

use std::{collections::HashSet, sync::OnceLock};

use rusqlite::Connection;

use crate::note::{Query, fold_char};

/// An FTS5 query that every matching note meets, or `None` if the index is of no help.
pub(super) fn narrowing(query: &Query) -> rusqlite::Result<Option<String>> {
    let unknown = letters_unknown_to_sqlite()?;
    let runs = query.words().iter().flat_map(|word| word.split(|c| unknown.contains(&fold_char(c))));
    // The index holds runs of three characters. Inside double quotes FTS5 has no operators.
    let phrases = runs.filter(|run| run.chars().count() >= 3).map(|run| format!("\"{}\"", run.replace('"', "\"\"")));
    Ok(phrases.reduce(|a, b| a + " " + &b))
}

/// The small letters whose capitals SQLite takes for other letters, because its tables of Unicode are older than Rust's.
/// Georgian, Cherokee and Adlam are among them. It is found out by trying, so it holds for any version of either.
fn letters_unknown_to_sqlite() -> rusqlite::Result<&'static HashSet<char>> {
    static UNKNOWN: OnceLock<HashSet<char>> = OnceLock::new();
    if let Some(unknown) = UNKNOWN.get() {
        return Ok(unknown);
    }
    let capitals = Vec::from_iter(('\0'..=char::MAX).filter(|&c| fold_char(c) != c));
    let thrice = |c: char| String::from_iter([c; 3]);
    let trial = Connection::open_in_memory()?;
    trial.execute_batch("CREATE VIRTUAL TABLE letters USING fts5(text, tokenize = 'trigram'); BEGIN")?;
    let mut insert = trial.prepare("INSERT INTO letters (rowid, text) VALUES (?1, ?2)")?;
    for &capital in &capitals {
        insert.execute((u32::from(capital), thrice(capital)))?;
    }
    let mut finds = trial.prepare("SELECT 1 FROM letters WHERE rowid = ?1 AND letters MATCH ?2")?;
    let mut unknown = HashSet::new();
    for capital in capitals {
        if !finds.exists((u32::from(capital), format!("\"{}\"", thrice(fold_char(capital)))))? {
            unknown.insert(fold_char(capital));
        }
    }
    Ok(UNKNOWN.get_or_init(|| unknown))
}
