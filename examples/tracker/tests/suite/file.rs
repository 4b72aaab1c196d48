//! Which files open, and which are left alone.

use std::{fs, path::Path};

use rusqlite::Connection;
use tempfile::TempDir;
use tracker::{
    store::{VERSION, Writer},
    write::Write,
};
use tracker_api::{Issue, Patch, Priority, Status};

use crate::support::{Running, tracker};

#[test]
fn a_file_of_version_1_opens_whole() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("issues.db");
    fs::write(&path, include_bytes!("../version-1.db")).unwrap();
    let mut writer = Writer::open(&path).unwrap();
    let mut reader = writer.reader().unwrap();

    let issue = reader.issue(1).unwrap().unwrap();
    let (title, description, assignee) = ("Café menu".into(), "Two\nlines".into(), "Web".into());
    let (status, priority) = (Status::Blocked, Priority::Urgent);
    assert_eq!(issue, Issue { id: 1, revision: 1, title, description, status, assignee, priority, ..issue });
    assert_eq!(reader.changes(0, 10).unwrap().deleted, [2]);
    assert_eq!(reader.search("cafe lines", 10).unwrap().len(), 1);
    let again = writer.commit(&[Write::Create { key: "first".into(), fields: Patch::default() }]).unwrap();
    assert_eq!(again.written, [Some(issue)]);
}

#[test]
fn the_search_index_agrees_with_any_mix_of_writes_in_a_transaction() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("issues.db");
    let mut writer = Writer::open(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut write = || {
        let (id, fields) =
            (random.i64(1..30), Patch { title: Some(format!("w{}", random.u8(..4))), ..Patch::default() });
        match random.u8(..8) {
            0 => Write::Delete(id),
            1 | 2 => Write::Create { key: id.to_string(), fields },
            _ => Write::Patch(id, fields),
        }
    };
    for _ in 0..5 {
        writer.commit(&Vec::from_iter((0..40).map(|_| write()))).unwrap();
        let check = "INSERT INTO words (words, rank) VALUES ('integrity-check', 1)";
        assert_eq!(Connection::open(&path).unwrap().execute_batch(check), Ok(()));
    }
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let before = fs::read(path).unwrap();
    let output = tracker(path).args(["--port", "0"]).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && errors.contains(cause), "{errors}");
    assert_eq!(fs::read(path).unwrap(), before);
}

#[test]
fn a_file_that_is_foreign_newer_or_in_use_is_refused_unchanged() {
    let (folder, _server) = Running::fresh(1);
    let path = |name| folder.path().join(name);
    assert_refused(&path("issues.db"), "another tracker");

    for text in ["x", "Some notes of mine\n"] {
        fs::write(path("text"), text).unwrap();
        assert_refused(&path("text"), "not a tracker's file");
    }
    Connection::open(path("other.db")).unwrap().execute_batch("CREATE TABLE t (x)").unwrap();
    assert_refused(&path("other.db"), "not a tracker's file");

    drop(Writer::open(&path("newer.db")).unwrap());
    Connection::open(path("newer.db")).unwrap().pragma_update(None, "user_version", VERSION + 1).unwrap();
    assert_refused(&path("newer.db"), &format!("format version {}", VERSION + 1));
}
