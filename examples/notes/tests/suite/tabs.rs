//! Opening and closing notes, and what that leaves in the graph.

use std::time::Duration;

use notes::{
    model::{Command, Notice},
    store::Store,
};
use tempfile::TempDir;

use crate::bench::{A_WHILE, BROKEN, Bench, SLOW};

#[test]
fn closing_a_note_saves_it_without_the_pause() {
    let bench = Bench::new();
    let (first, second) = (bench.note("first"), bench.note("second"));
    bench.edit(second, "last words");
    bench.send(Command::Close(second));
    assert_eq!((bench.stored(second), bench.showing()), ("last words".into(), Some("first".into())));
    bench.send(Command::Close(first));
    assert_eq!(bench.showing(), None);
}

#[test]
fn a_reopened_note_shows_its_newest_text_wherever_the_write_has_got_to() {
    for (trouble, wait) in [(Command::SetOffline(true), A_WHILE), (BROKEN, A_WHILE), (SLOW, Duration::ZERO)] {
        let bench = Bench::new();
        let note = bench.note("old");
        bench.send(trouble);
        bench.edit(note, "new");
        bench.send(Command::Close(note));
        bench.time.advance(wait);
        bench.send(Command::Open(note));
        assert_eq!((bench.stored(note), bench.showing()), ("old".into(), Some("new".into())));
    }
}

#[test]
fn the_last_click_wins_and_no_note_opens_twice() {
    let bench = Bench::new();
    let (open, a, b) = (bench.note("open"), bench.note("a"), bench.note("b"));
    bench.send(Command::Close(a));
    bench.send(Command::Close(b));
    for (clicks, showing, tabs) in [([a, open], "open", 1), ([a, b], "b", 2), ([a, a], "a", 3)] {
        clicks.into_iter().for_each(|note| bench.notes.send(Command::Open(note)));
        bench.time.advance(A_WHILE);
        assert_eq!((bench.showing().unwrap().as_str(), bench.notes.tabs.sample().len()), (showing, tabs));
    }
}

#[test]
fn a_note_that_cannot_be_read_is_reported() {
    let bench = Bench::new();
    bench.send(Command::Open(bench.store.unused_id().unwrap()));
    assert!(matches!(bench.notes.notice.sample(), Some(Notice::Problem(text)) if text.starts_with("Could not open")));
}

#[test]
fn opening_and_closing_a_thousand_notes_leaves_no_node_behind() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("notes.db");
    drop(Store::open(&path).unwrap());
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
                INSERT INTO notes SELECT i, 'note ' || i FROM n";
    rusqlite::Connection::open(&path).unwrap().execute(fill, []).unwrap();
    let bench = Bench::at(&path);
    let before = bench.graph.node_count();

    for (index, (note, title)) in bench.store.titles().unwrap().into_iter().enumerate() {
        bench.send(Command::Open(note));
        assert_eq!(bench.showing(), Some(title));
        if index % 100 == 0 {
            bench.edit(note, "edited");
        }
        bench.send(Command::Close(note));
    }
    assert_eq!((bench.titles().len(), bench.graph.node_count()), (1_000, before));
}

#[test]
fn a_deleted_note_and_a_dropped_model_leave_no_node_behind() {
    let bench = Bench::new();
    let before = bench.graph.node_count();
    for _ in 0..10 {
        bench.send(Command::Delete(bench.note("brief")));
    }
    assert_eq!(bench.graph.node_count(), before);

    bench.note("still open");
    drop(bench.notes);
    bench.time.advance(A_WHILE);
    assert_eq!(bench.graph.node_count(), 0);
}
