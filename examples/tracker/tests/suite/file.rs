//! Which files open, and which are left alone.

use std::{fs, path::Path};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;
use tracker::{
    store::{Search, VERSION, Writer},
    write::{Name, Write},
};
use tracker_api::{Issue, Patch, Priority, Status};

use crate::support::{Running, tracker};

fn words(text: &str) -> Search {
    Search { q: text.into(), ..Search::default() }
}

#[test]
fn a_file_of_version_1_opens_whole() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("issues.db");
    fs::write(&path, include_bytes!("../version-1.db")).unwrap();
    let mut writer = Writer::open(&path).unwrap();
    let mut reader = writer.reader().unwrap();

    let issue = reader.issue(&Name::Id(1)).unwrap().unwrap();
    let (title, description, assignee) = ("Café menu".into(), "Two\nlines".into(), "Web".into());
    let (status, priority) = (Status::Blocked, Priority::Urgent);
    assert_eq!(issue, Issue { id: 1, revision: 1, title, description, status, assignee, priority, ..issue });
    assert_eq!(reader.changes(0, 10).unwrap().deleted, [2]);
    assert_eq!(reader.search(&words("cafe lines"), 10).unwrap().total, 1);
    let again = writer.commit(&[Write::Create { key: "first".into(), fields: Patch::default() }]).unwrap();
    assert_eq!(again.written, [Ok(issue)]);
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
            0 => Write::patch(id, Patch { deleted: Some(random.bool()), ..Patch::default() }),
            1 | 2 => Write::Create { key: id.to_string(), fields },
            _ => Write::patch(id, fields),
        }
    };
    for _ in 0..5 {
        writer.commit(&Vec::from_iter((0..40).map(|_| write()))).unwrap();
        let mut reader = writer.reader().unwrap();
        let issues = reader.page(0, 100).unwrap().issues;
        for word in ["w0", "w1", "w2", "w3"] {
            let found = reader.search(&words(word), 100).unwrap().hits.into_iter().map(|hit| hit.id);
            let expected = issues.iter().rev().filter(|issue| issue.title == word).map(|issue| issue.id);
            assert_eq!(Vec::from_iter(found), Vec::from_iter(expected));
        }
    }
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let files = || fs::read_dir(path.parent().unwrap()).unwrap().count();
    let before = (fs::read(path).unwrap(), files());
    let output = tracker(path).args(["--port", "0"]).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && errors.contains(cause), "{errors}");
    assert_eq!((fs::read(path).unwrap(), files()), before);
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
    Connection::open(path("other.db")).unwrap().execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (x)").unwrap();
    assert_refused(&path("other.db"), "not a tracker's file");

    drop(Writer::open(&path("newer.db")).unwrap());
    Connection::open(path("newer.db")).unwrap().pragma_update(None, "user_version", VERSION + 1).unwrap();
    assert_refused(&path("newer.db"), &format!("format version {}", VERSION + 1));
}

#[test]
fn a_file_of_version_2_opens_whole() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("issues.db");
    fs::write(&path, include_bytes!("../version-2.db")).unwrap();
    let mut writer = Writer::open(&path).unwrap();

    let patch = Patch { title: Some("Never applied".into()), ..Patch::default() };
    let repeated = Write::Patch { key: Some("rename".into()), issue: Name::Key("first".into()), patch };
    let restore = Write::patch(2, Patch { deleted: Some(false), ..Patch::default() });
    let written = writer.commit(&[repeated, restore]).unwrap().written;
    assert_eq!(Vec::from_iter(written.into_iter().map(|issue| issue.unwrap().title)), ["Łódź office", ""]);
    assert_eq!(writer.reader().unwrap().search(&words("lodz"), 10).unwrap().total, 1);
}

#[test]
fn a_deleted_issue_loses_its_text_after_thirty_days() {
    let (folder, server) = Running::fresh(2);
    let (client, file) = (&server.client, Connection::open(folder.path().join("issues.db")).unwrap());
    for (id, days) in [(1, 29), (2, 31)] {
        client.send("DELETE", &format!("/api/issues/{id}"), Value::Null);
        file.execute("UPDATE issues SET updated = updated - ? WHERE id = ?", [days * 24 * 3600, id]).unwrap();
    }
    client.send("POST", "/api/issues", json!({}));
    let restore = |id| client.send("PATCH", &format!("/api/issues/{id}"), json!({"deleted": false})).json::<Issue>();
    assert_eq!([1, 2].map(|id| restore(id).description.is_empty()), [false, true]);
}
