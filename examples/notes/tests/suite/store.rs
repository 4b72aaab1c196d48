//! The file.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use notes::{
    note::Query,
    store::{Store, StoreError, VERSION},
};
use rusqlite::{Connection, config::DbConfig};
use tempfile::TempDir;

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("mes notes d'été.db");
    (folder, path)
}

fn add(store: &Store, text: &str) {
    store.write(store.unused_id().unwrap(), Some(text)).unwrap();
}

fn found(store: &Store, query: &str) -> Vec<String> {
    store.search(&Query::new(query)).unwrap().into_iter().map(|note| store.read(note).unwrap()).collect()
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

/// Runs `sql`, and leaves it in the log as a crash would.
fn crash_after(path: &Path, sql: &str) {
    let connection = Connection::open(path).unwrap();
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    connection.execute_batch(&format!("PRAGMA journal_mode = WAL; {sql}")).unwrap();
}

#[test]
fn any_text_comes_back_as_it_went_in() {
    let (_folder, path) = scratch();
    let texts = ["", "'); DROP TABLE notes; --", "a\r\nb\0c", "\u{feff}日本語 🍐", "007"];
    let store = Store::open(&path).unwrap();
    texts.iter().for_each(|text| add(&store, text));
    drop(store);
    assert_eq!(found(&Store::open(&path).unwrap(), ""), texts);
}

#[test]
fn quotes_and_operators_in_a_query_are_text() {
    let (_folder, path) = scratch();
    let store = Store::open(&path).unwrap();
    let odd = ["\"", "\"hi\"", "it's", "a*", "fig*", "NOT", "NEAR(a", "text:b", "^up", "-c", "100%", "_", "c++", "{x}"];
    add(&store, "figs hi up b c 1000 x");
    add(&store, &odd.join(" "));
    for query in odd {
        assert_eq!(found(&store, query), [odd.join(" ")], "{query}");
    }
    assert!(found(&store, "figs OR plums").is_empty());
    assert_eq!(found(&store, "figs\0hi").len(), 1);
}

#[test]
fn every_word_must_occur_in_any_case_and_any_script() {
    let (_folder, path) = scratch();
    let store = Store::open(&path).unwrap();
    let texts = ["Un ÉTÉ à Paris", "東京の天気", "ΟΔΟΣ İstanbul"];
    texts.iter().for_each(|text| add(&store, text));
    for (query, index) in [("aris été", 0), ("À", 0), ("天気", 1), ("京の天", 1), ("οδος", 2), ("İSTANBUL", 2)]
    {
        assert_eq!(found(&store, query), [texts[index]], "{query}");
    }
    assert!(found(&store, "paris zz").is_empty());
}

#[test]
fn a_deleted_note_stays_deleted_and_its_id_is_not_used_again() {
    let (_folder, path) = scratch();
    let store = Store::open(&path).unwrap();
    let note = store.unused_id().unwrap();
    for text in [Some("first"), Some("second"), None, Some("late")] {
        store.write(note, text).unwrap();
    }
    drop(store);
    let store = Store::open(&path).unwrap();
    assert!(["", "first", "second", "late"].iter().all(|query| found(&store, query).is_empty()));
    assert_eq!((store.titles().unwrap(), store.unused_id().unwrap()), (vec![], note.next()));
}

#[test]
fn a_file_of_version_1_keeps_opening() {
    let (_folder, path) = scratch();
    fs::write(&path, include_bytes!("../version-1.db")).unwrap();
    let store = Store::open(&path).unwrap();
    let (ids, titles): (Vec<_>, Vec<_>) = store.titles().unwrap().into_iter().unzip();
    assert_eq!(titles, ["Groceries", "Café \"du coin\""]);
    assert_eq!(store.unused_id().unwrap(), ids[1].next().next(), "the third note was deleted");
    add(&store, "More figs");
    assert_eq!(found(&store, "figs"), ["Groceries\nfigs, plums", "More figs"]);
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_untouched() {
    let makers: [fn(&Path); 4] = [
        |path| fs::write(path, "short").unwrap(),
        |path| fs::write(path, "a letter\n".repeat(500)).unwrap(),
        |path| {
            Connection::open(path).unwrap().execute_batch("CREATE TABLE notes (a); PRAGMA user_version = 1").unwrap()
        },
        |path| crash_after(path, "CREATE TABLE accounts (a)"),
    ];
    for make in makers {
        let (folder, path) = scratch();
        make(&path);
        let before = files(folder.path());
        assert!(matches!(Store::open(&path), Err(StoreError::NotOurs)));
        assert!(files(folder.path()) == before);
    }
    assert!(matches!(Store::open(scratch().0.path()), Err(StoreError::NotOurs)));
}

#[test]
fn a_newer_file_is_refused_in_one_line_and_untouched() {
    let (folder, path) = scratch();
    drop(Store::open(&path).unwrap());
    Connection::open(&path).unwrap().pragma_update(None, "user_version", VERSION + 1).unwrap();
    let before = files(folder.path());

    let output = Command::new(env!("CARGO_BIN_EXE_notes")).arg(&path).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(message.contains("a newer program wrote it") && message.lines().count() == 1, "{message}");
    assert!(output.status.code() == Some(1) && files(folder.path()) == before);
}

#[test]
fn a_newer_version_that_is_only_in_the_log_is_refused_too() {
    let (folder, path) = scratch();
    drop(Store::open(&path).unwrap());
    crash_after(&path, &format!("PRAGMA user_version = {}", VERSION + 1));
    // SQLite rebuilds the `-shm` file, which holds no data, whenever it reads the log.
    let data =
        || Vec::from_iter(files(folder.path()).into_iter().filter(|(path, _)| path.extension().unwrap() != "db-shm"));
    let before = data();
    assert!(matches!(Store::open(&path), Err(StoreError::TooNew(version)) if version == VERSION + 1));
    assert!(data() == before);
}

#[test]
fn a_file_that_is_cut_short_or_has_a_ruined_page_is_refused_and_untouched() {
    const PAGE: usize = 4096;
    let whole = include_bytes!("../version-1.db");
    for start in (PAGE..whole.len()).step_by(PAGE) {
        let ruined = [&whole[..start], &[0xff; PAGE], &whole[start + PAGE..]].concat();
        for bytes in [&whole[..start], &ruined] {
            let (_folder, path) = scratch();
            fs::write(&path, bytes).unwrap();
            let refusal = Store::open(&path).err();
            assert!(matches!(refusal, Some(StoreError::Damaged)), "at byte {start}: {refusal:?}");
            assert!(fs::read(&path).unwrap() == bytes);
        }
    }
}

#[test]
fn an_empty_file_is_taken_and_only_one_window_may_have_it() {
    let (_folder, path) = scratch();
    fs::write(&path, "").unwrap();
    let _first = Store::open(&path).unwrap();
    assert!(matches!(Store::open(&path), Err(StoreError::InUse)));
}

#[test]
fn the_file_finds_each_letter_in_either_case_as_an_unsaved_note_does() {
    let (_folder, path) = scratch();
    let store = Store::open(&path).unwrap();
    let capitals = ('\0'..=char::MAX).filter(|c| c.to_lowercase().len() == 1 && !c.to_lowercase().eq([*c]));
    let words = Vec::from_iter(capitals.map(|c| String::from_iter([c; 3])));
    assert!(["ᲐᲐᲐ", "ᎠᎠᎠ", "𞤀𞤀𞤀"].iter().all(|word| words.iter().any(|known| known == word)));
    for words in words.chunks(50) {
        let (capital, small) = (words.join(" "), words.join(" ").to_lowercase());
        let notes = [&capital, &small].map(|text| {
            let note = store.unused_id().unwrap();
            store.write(note, Some(text)).unwrap();
            note
        });
        for query in [Query::new(&capital), Query::new(&small)] {
            let found = store.search(&query).unwrap();
            assert!(query.matches(&capital) && query.matches(&small), "{query:?}");
            assert!(notes.iter().all(|note| found.contains(note)), "{query:?}");
        }
    }
}

#[test]
fn a_checkpoint_says_so_if_another_reader_keeps_changes_out_of_the_file() {
    let (folder, path) = scratch();
    let store = Store::open(&path).unwrap();
    add(&store, "first");
    let reader = Connection::open(&path).unwrap();
    reader.execute_batch("BEGIN; CREATE TEMP TABLE seen AS SELECT * FROM notes").unwrap();
    add(&store, "last");
    assert!(matches!(store.checkpoint(), Err(StoreError::LogInUse)));

    drop(reader);
    store.checkpoint().unwrap();
    let copy = folder.path().join("copy.db");
    fs::copy(&path, &copy).unwrap();
    assert_eq!(found(&Store::open(&copy).unwrap(), "last"), ["last"]);
}
