//! The SQLite file: what it keeps, and what it refuses.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use futures::executor::block_on;
use rusqlite::Connection;
use seltzer::{
    Graph,
    outbox::{Sqlite, State, Storage},
};
use tempfile::TempDir;

use super::fixture::{Add, Child, MINUTE, Op, Set};

/// A new folder, and the path of a file in it.
fn place() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("outbox.db");
    (folder, path)
}

fn write(storage: &mut Sqlite, batch: &[(&str, Option<&[u8]>)]) {
    let batch = batch.iter().map(|(name, value)| (name.to_string(), value.map(Vec::from))).collect();
    block_on(storage.write(batch)).unwrap();
}

fn values(path: &Path) -> BTreeMap<String, Vec<u8>> {
    Sqlite::open(path).unwrap().load().unwrap().into_iter().collect()
}

/// Every file in the folder, with its content.
fn files(folder: &TempDir) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.file_name().unwrap().display().to_string(), fs::read(path).unwrap())).collect()
}

/// A copy of a folder whose database is open, which is what a crash would leave.
fn as_after_a_crash(folder: &TempDir) -> (TempDir, PathBuf) {
    let (copy, path) = place();
    for (name, content) in files(folder) {
        fs::write(copy.path().join(name), content).unwrap();
    }
    (copy, path)
}

/// Writes enough values to fill some dozens of pages.
fn fill(storage: &mut Sqlite) {
    block_on(storage.write((0..500).map(|number| (format!("name {number}"), Some(vec![b'x'; 200]))).collect()))
        .unwrap();
}

#[track_caller]
fn assert_refused_and_untouched(folder: &TempDir, kind: ErrorKind, cause: &str) {
    let before = files(folder);
    let error = Sqlite::open(folder.path().join("outbox.db")).unwrap_err();
    assert!(error.to_string().contains(cause) && error.to_string().contains("outbox.db"), "{error}");
    assert_eq!(error.kind(), kind, "{error}");
    let after = files(folder);
    assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()));
    assert!(after == before, "a file has changed");
}

#[test]
fn values_are_set_replaced_and_removed_and_a_closed_outbox_is_one_file() {
    let (folder, path) = place();
    let (odd_name, large) = ("'); DROP TABLE entries; --\0ü", vec![7; 17 << 20]);
    let mut storage = Sqlite::open(&path).unwrap();
    assert_eq!(storage.load().unwrap(), []);
    write(&mut storage, &[("a", Some(b"1")), ("b", Some(b"2")), (odd_name, Some(&large)), ("empty", Some(b""))]);
    write(&mut storage, &[("a", Some(b"\xff\0")), ("b", None), ("never there", None)]);
    drop(storage);

    assert_eq!(Vec::from_iter(files(&folder).into_keys()), ["outbox.db"]);
    let expected = [("a".into(), b"\xff\0".into()), ("empty".into(), Vec::new()), (odd_name.into(), large)];
    assert!(values(&path) == expected.into());
}

/// The sample must never change: every later release has to open it.
#[tokio::test]
async fn the_sample_of_version_1_opens_whole_and_a_new_file_has_its_schema() {
    let (folder, path) = place();
    fs::write(&path, include_bytes!("version_1.db")).unwrap();
    let graph = Graph::new();
    let mut options = graph.outbox::<Op>(Sqlite::open(&path).unwrap()).unwrap().paused(&graph.constant(true));
    let replica = options.replica(Op::edit).stored("rows").build();
    let outbox = options.run(|_, _| std::future::pending());
    let pending = Vec::from_iter(outbox.pending().sample().iter().map(|(_, row)| (row.change().clone(), row.state())));
    assert_eq!(pending, [(Add(1, 1), State::Waiting), (Set(2, 20), State::Refused), (Child(4, 1), State::Waiting)]);
    assert_eq!((replica.rows().get(1).sample(), replica.cursor().sample()), (Some(11), Some("8".into())));
    assert_eq!(outbox.close(MINUTE).await.unwrap(), []);
    assert_eq!(files(&folder).len(), 1);

    let new = folder.path().join("new.db");
    drop(Sqlite::open(&new).unwrap());
    let schema = |path: &Path| -> String {
        let all = "SELECT group_concat(sql) || application_id || user_version || journal_mode
                   FROM sqlite_master, pragma_application_id, pragma_user_version, pragma_journal_mode";
        Connection::open(path).unwrap().query_row(all, [], |row| row.get(0)).unwrap()
    };
    assert_eq!(schema(&new), schema(&path));
}

#[test]
fn a_write_whose_future_was_dropped_ends_before_the_file_is_closed() {
    let (_folder, path) = place();
    let mut storage = Sqlite::open(&path).unwrap();
    drop(storage.write(vec![("a".into(), Some(vec![1]))]));
    drop(storage);
    assert_eq!(values(&path), [("a".into(), vec![1])].into());
}

#[test]
fn any_name_is_an_ordinary_file_and_an_empty_file_is_a_new_outbox() {
    let (folder, _) = place();
    let path = folder.path().join("file#a%41 é&mode=memory");
    fs::write(&path, "").unwrap();
    write(&mut Sqlite::open(&path).unwrap(), &[("a", Some(b"1"))]);
    assert_eq!(values(&path).len(), 1);
    assert_eq!(files(&folder).len(), 1);

    assert_eq!(Sqlite::open(folder.path().join("missing/outbox.db")).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(Sqlite::open(folder.path()).unwrap_err().to_string().contains("it is not a file"));
    assert!(Sqlite::open("").is_err());
}

#[test]
fn a_crash_loses_nothing_even_in_the_middle_of_a_checkpoint() {
    let (folder, path) = place();
    let mut storage = Sqlite::open(&path).unwrap();
    fill(&mut storage);
    let ((_early, before_checkpoint), (_late, during_checkpoint)) =
        (as_after_a_crash(&folder), as_after_a_crash(&folder));
    drop(storage);
    // A checkpoint writes the first page first, whose header then counts more pages than the file has.
    fs::write(&during_checkpoint, &fs::read(&path).unwrap()[..3 * 4096]).unwrap();

    assert_eq!(values(&before_checkpoint).len(), 500);
    assert_eq!(values(&during_checkpoint).len(), 500);
}

#[test]
fn a_file_in_use_is_refused_until_it_is_closed() {
    let (folder, path) = place();
    // It is locked from the start, whether it is new or not.
    for _ in 0..2 {
        let mut storage = Sqlite::open(&path).unwrap();
        assert_refused_and_untouched(&folder, ErrorKind::ResourceBusy, "in use");
        fill(&mut storage);
        assert_refused_and_untouched(&folder, ErrorKind::ResourceBusy, "in use");
    }
    let viewer = Connection::open(&path).unwrap();
    viewer.query_row("SELECT count(*) FROM entries", [], |_| Ok(())).unwrap();
    assert_refused_and_untouched(&folder, ErrorKind::ResourceBusy, "in use");
    drop(viewer);
    assert_eq!(values(&path).len(), 500);
}

#[test]
fn another_programs_file_is_refused() {
    for content in ["x", "a shopping list\n", &"long ".repeat(5000)] {
        let (folder, path) = place();
        fs::write(path, content).unwrap();
        assert_refused_and_untouched(&folder, ErrorKind::InvalidData, "another program's");
    }
    for journal in ["WAL", "DELETE"] {
        let (folder, path) = place();
        let other = Connection::open(path).unwrap();
        other.pragma_update_and_check(None, "journal_mode", journal, |_| Ok(())).unwrap();
        // The small cache makes the open transaction spill into the file, so a crash leaves a journal to roll back.
        let unfinished = "PRAGMA user_version = 1; PRAGMA cache_size = 1; CREATE TABLE entries (name, value);
                          BEGIN; INSERT INTO entries VALUES ('a', zeroblob(200000))";
        other.execute_batch(unfinished).unwrap();
        let (crashed, _) = as_after_a_crash(&folder);
        assert!(files(&crashed).len() > 1);
        assert_refused_and_untouched(&crashed, ErrorKind::InvalidData, "another program's");
        drop(other);
        assert_refused_and_untouched(&folder, ErrorKind::InvalidData, "another program's");
    }
}

#[test]
fn a_newer_file_is_refused_even_if_only_its_log_says_so() {
    let (folder, path) = place();
    drop(Sqlite::open(&path).unwrap());
    let newer = Connection::open(&path).unwrap();
    newer.pragma_update(None, "user_version", 2).unwrap();
    assert_refused_and_untouched(&as_after_a_crash(&folder).0, ErrorKind::InvalidData, "it has version 2");
    drop(newer);
    assert_refused_and_untouched(&folder, ErrorKind::InvalidData, "it has version 2");
}

#[test]
fn a_damaged_file_is_refused() {
    let (folder, path) = place();
    fill(&mut Sqlite::open(&path).unwrap());
    let whole = fs::read(&path).unwrap();
    let assert_damaged = |content: &[u8]| {
        fs::write(&path, content).unwrap();
        assert_refused_and_untouched(&folder, ErrorKind::InvalidData, "damaged");
    };
    for page in 0..whole.len() / 4096 {
        let mut content = whole.clone();
        content[page * 4096..][..4096].fill(0);
        assert_damaged(&content);
        assert_damaged(&whole[..page * 4096 + 200]);
    }
    assert_damaged(&whole[..whole.len() - 1]);
    // The table and its index then disagree, so that the value could never be removed.
    let mut content = whole.clone();
    content[whole.windows(9).position(|bytes| bytes == b"name 450x").unwrap()] = b'N';
    assert_damaged(&content);

    fs::write(&path, &whole).unwrap();
    Connection::open(&path).unwrap().execute("DROP TABLE entries", []).unwrap();
    assert_refused_and_untouched(&folder, ErrorKind::InvalidData, "damaged");
}

#[test]
fn a_damaged_file_keeps_the_log_that_a_crash_left() {
    let (folder, path) = place();
    fill(&mut Sqlite::open(&path).unwrap());
    let mut storage = Sqlite::open(&path).unwrap();
    write(&mut storage, &[("last", Some(b"1"))]);
    let (crashed, path) = as_after_a_crash(&folder);
    let mut content = fs::read(&path).unwrap();
    content[8 * 4096..12 * 4096].fill(0);
    for content in [&content[..], &[]] {
        fs::write(&path, content).unwrap();
        assert_refused_and_untouched(&crashed, ErrorKind::InvalidData, "damaged");
    }
}

#[test]
fn a_read_only_file_is_refused() {
    let (folder, path) = place();
    drop(Sqlite::open(&path).unwrap());
    let mut permissions = fs::metadata(&path).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    assert_refused_and_untouched(&folder, ErrorKind::PermissionDenied, "read-only");
}
