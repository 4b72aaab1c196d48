//! When changes are written, and what the badges say.

use std::sync::{Arc, Mutex};

use notes::model::{AUTOSAVE_AFTER, AUTOSAVE_WITHIN, Badge, Command, Notice, WRITES_AT_ONCE};

use crate::bench::{A_WHILE, BROKEN, Bench, MENDED, SLOW, WRITE_TIME};

#[test]
fn a_note_is_saved_after_its_own_pause() {
    let bench = Bench::new();
    let (left, busy) = (bench.note("left"), bench.note("busy"));
    bench.edit(left, "left alone");
    for text in ["b", "bu", "bus"] {
        bench.edit(busy, text);
        bench.time.advance(AUTOSAVE_AFTER / 2);
    }
    assert_eq!((bench.stored(left), bench.badge(left)), ("left alone".into(), Badge::Saved));
    assert_eq!((bench.stored(busy), bench.badge(busy)), ("busy".into(), Badge::Edited));
    bench.time.advance(AUTOSAVE_AFTER);
    assert_eq!((bench.stored(busy), bench.badge(busy)), ("bus".into(), Badge::Saved));
}

#[test]
fn typing_that_never_pauses_is_still_saved() {
    let (bench, gap) = (Bench::new(), AUTOSAVE_AFTER / 2);
    let (note, keys) = (bench.note("old"), AUTOSAVE_WITHIN.div_duration_f64(gap) as usize);
    for typed in 1..=keys {
        assert_eq!(bench.stored(note), "old");
        bench.edit(note, &"x".repeat(typed));
        bench.time.advance(gap);
    }
    assert_eq!(bench.stored(note), "x".repeat(keys));
}

#[test]
fn only_the_newest_text_waits_behind_a_running_write() {
    let bench = Bench::new();
    let note = bench.note("zero");
    bench.send(SLOW);
    for text in ["one", "two", "three"] {
        bench.edit(note, text);
        bench.time.advance(AUTOSAVE_AFTER);
    }
    assert_eq!((bench.queue(), bench.badge(note)), (vec!["one".into(), "three".into()], Badge::Waiting));
    assert_eq!(bench.notes.queue.sample().running(), 1);

    bench.time.advance(WRITE_TIME);
    assert_eq!((bench.stored(note), bench.badge(note)), ("one".into(), Badge::Saving));
    bench.time.advance(WRITE_TIME);
    assert_eq!((bench.stored(note), bench.badge(note)), ("three".into(), Badge::Saved));
}

#[test]
fn the_success_of_an_older_text_does_not_mark_the_note_saved() {
    let bench = Bench::new();
    let note = bench.note("zero");
    bench.send(SLOW);
    bench.edit(note, "one");
    bench.time.advance(AUTOSAVE_AFTER / 2 + WRITE_TIME);
    bench.edit(note, "two");
    bench.time.advance(AUTOSAVE_AFTER * 3 / 4);
    assert_eq!((bench.stored(note), bench.badge(note)), ("one".into(), Badge::Edited));
    assert_eq!(bench.notes.unsaved.sample().len(), 1);
}

#[test]
fn notes_are_written_side_by_side_up_to_the_limit() {
    let bench = Bench::new();
    let notes: Vec<_> = (0..=WRITES_AT_ONCE).map(|_| bench.note("old")).collect();
    bench.send(SLOW);
    notes.iter().for_each(|note| bench.edit(*note, "new"));
    let written = || notes.iter().filter(|note| bench.stored(**note) == "new").count();
    bench.time.advance(AUTOSAVE_AFTER + WRITE_TIME);
    assert_eq!(written(), WRITES_AT_ONCE);
    bench.time.advance(WRITE_TIME);
    assert_eq!(written(), WRITES_AT_ONCE + 1);
}

#[test]
fn a_write_that_keeps_failing_waits_for_the_retry_button() {
    let bench = Bench::new();
    let note = bench.note("old");
    let badges = Arc::new(Mutex::new(Vec::new()));
    let log = badges.clone();
    let shown = bench.badge_changes(note).map(|row| row.badge).filter(|badge| *badge != Badge::Waiting);
    let _listener = shown.listen(move |badge| log.lock().unwrap().push(*badge));

    bench.send(BROKEN);
    bench.edit(note, "new");
    bench.time.advance(A_WHILE);
    assert_eq!(bench.notes.notice.sample(), Some(Notice::Problem("Could not save: the storage is flaky".into())));
    bench.send(MENDED);
    assert_eq!(bench.stored(note), "old");
    bench.send(Command::Retry(note));

    assert_eq!((bench.stored(note), bench.notes.notice.sample()), ("new".into(), None));
    use Badge::{Edited, Failed, Retrying, Saved, Saving};
    assert_eq!(*badges.lock().unwrap(), [Edited, Saving, Retrying, Failed, Saving, Saved]);
}

#[test]
fn offline_holds_one_write_for_each_note() {
    let bench = Bench::new();
    bench.send(Command::SetOffline(true));
    let note = bench.note("one");
    bench.edit(note, "two");
    bench.time.advance(A_WHILE);
    assert_eq!((bench.queue(), bench.badge(note)), (vec!["two".into()], Badge::Waiting));
    assert_eq!(bench.store.titles().unwrap(), []);
    bench.send(Command::SetOffline(false));
    assert_eq!((bench.stored(note), bench.badge(note)), ("two".into(), Badge::Saved));
}

#[test]
fn save_all_takes_fresh_and_failed_changes_and_answers_when_they_are_written() {
    let bench = Bench::new();
    let (failed, fresh, _untouched) = (bench.note("a"), bench.note("b"), bench.note("c"));
    bench.send(BROKEN);
    bench.edit(failed, "A");
    bench.time.advance(A_WHILE);
    bench.send(SLOW);
    bench.edit(fresh, "B");

    bench.send(Command::SaveAll);
    bench.time.advance(WRITE_TIME / 2);
    assert_eq!((bench.queue(), bench.notes.notice.sample()), (vec!["A".into(), "B".into()], None));
    bench.time.advance(WRITE_TIME / 2);
    assert_eq!(bench.notes.notice.sample(), Some(Notice::Done("Saved 2 notes".into())));
    assert_eq!((bench.stored(failed), bench.stored(fresh)), ("A".into(), "B".into()));
}

#[test]
fn a_needless_second_write_that_fails_leaves_the_note_saved() {
    let bench = Bench::new();
    let note = bench.note("old");
    bench.send(SLOW);
    bench.edit(note, "new");
    bench.time.advance(AUTOSAVE_AFTER);
    bench.send(Command::SaveAll);
    bench.send(BROKEN);
    bench.time.advance(A_WHILE);
    assert_eq!(
        (bench.stored(note), bench.badge(note), bench.notes.notice.sample()),
        ("new".into(), Badge::Saved, None)
    );
}

#[test]
fn no_late_save_brings_a_deleted_note_back() {
    let bench = Bench::new();
    let note = bench.note("doomed");
    bench.send(SLOW);
    for text in ["running", "waiting"] {
        bench.edit(note, text);
        bench.time.advance(AUTOSAVE_AFTER);
    }
    bench.edit(note, "not due yet");
    bench.send(Command::Delete(note));
    bench.edit(note, "too late");
    bench.send(Command::Open(note));
    assert_eq!((bench.queue(), bench.showing()), (vec!["running".into(), "(deletion)".into()], None));

    bench.time.advance(A_WHILE);
    bench.send(Command::SaveAll);
    bench.time.advance(A_WHILE);
    assert_eq!((bench.titles(), bench.store.titles().unwrap()), (vec![], vec![]));
}

#[test]
fn a_deletion_that_fails_keeps_its_row_and_can_be_retried() {
    let bench = Bench::new();
    let note = bench.note("doomed");
    bench.send(BROKEN);
    bench.send(Command::Delete(note));
    bench.time.advance(A_WHILE);
    assert_eq!(bench.badge(note), Badge::Failed);
    bench.send(MENDED);
    bench.send(Command::Retry(note));
    assert_eq!((bench.titles(), bench.store.titles().unwrap()), (vec![], vec![]));
}

#[test]
fn search_follows_the_query_and_unsaved_text() {
    let bench = Bench::new();
    let (figs, plums, _) = (bench.note("Figs"), bench.note("Plums"), bench.note("Dried figs"));
    bench.send(Command::Search("fig".into()));
    bench.time.advance(A_WHILE);
    assert_eq!(bench.titles(), ["Dried figs", "Figs"]);

    bench.send(Command::SetOffline(true));
    bench.edit(figs, "Dates");
    bench.edit(plums, "Plums\nand a fig");
    bench.time.advance(A_WHILE);
    assert_eq!(bench.titles(), ["Dried figs", "Plums"]);

    bench.send(Command::Search("dates".into()));
    bench.send(Command::Search(" ".into()));
    assert_eq!(bench.titles().len(), 3);
    bench.time.advance(A_WHILE);
    assert_eq!(bench.titles().len(), 3);
}
