//! Nothing is lost: under failing writes, and when the process is killed.

use std::{
    collections::BTreeMap,
    env,
    io::{BufRead, BufReader},
    path::Path,
    process::{self, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use notes::{
    model::{Badge, Command, Phase, Trouble},
    note::{NoteId, Query},
    store::Store,
};
use tempfile::TempDir;

use crate::bench::{A_WHILE, Bench};

/// Opens `count` new notes on storage where a fifth of the writes fail.
fn flaky_notes(bench: &Bench, count: usize) -> Vec<NoteId> {
    bench.send(Command::SetTrouble(Some(Trouble { delay: Duration::from_millis(50), failure_rate: 0.2 })));
    (0..count).for_each(|_| bench.send(Command::Create));
    bench.notes.tabs.sample().into_iter().map(|(note, _)| note).collect()
}

#[test]
fn ten_thousand_edits_survive_a_fifth_of_the_writes_failing() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("notes.db");
    let bench = Bench::at(&path);
    let notes = flaky_notes(&bench, 100);
    let retried = Arc::new(AtomicUsize::new(0));
    let _listeners = Vec::from_iter(notes.iter().map(|note| {
        let (retrying, retried) =
            (bench.badge_changes(*note).filter(|row| row.badge == Badge::Retrying), retried.clone());
        retrying.listen(move |_| _ = retried.fetch_add(1, Ordering::Relaxed))
    }));

    let (mut random, mut last) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    for edit in 0..10_000 {
        let (note, text) = (notes[random.usize(..notes.len())], format!("edit {edit}."));
        bench.edit(note, &text);
        last.insert(note, text);
        if random.u8(..50) == 0 {
            bench.send(Command::Close(note));
            bench.send(Command::Open(note));
            assert_eq!(bench.showing().as_ref(), last.get(&note));
        }
        bench.time.advance(Duration::from_millis(random.u64(..8)));
        // Quitting saves everything, so it would hide what autosave had lost.
        if edit % 1_000 == 500 {
            bench.time.advance(A_WHILE);
            for (&note, text) in &last {
                let written = bench.store.read(note).is_ok_and(|stored| stored == *text);
                assert_eq!(bench.badge(note), if written { Badge::Saved } else { Badge::Failed });
            }
        }
    }
    assert!(!bench.notes.unsaved.sample().is_empty(), "the quit has work to do");
    let closed = (0..5).any(|_| {
        bench.send(Command::Quit);
        bench.time.advance(A_WHILE);
        bench.notes.phase.sample() == Phase::Closed
    });
    assert!(closed && retried.load(Ordering::Relaxed) > 100, "closed: {closed}, retried: {retried:?}");
    drop(bench);

    let store = Store::open(&path).unwrap();
    assert_eq!(last.len(), 100);
    assert_eq!(BTreeMap::from_iter(store.titles().unwrap()), last);
    assert!(last.iter().all(|(note, text)| store.search(&Query::new(text)).unwrap().contains(note)));
}

/// Set for the copy of this test that is to be killed.
const VICTIM_FILE: &str = "NOTES_TEST_VICTIM_FILE";

#[test]
fn a_killed_process_has_kept_all_that_it_showed_as_saved() {
    if let Some(path) = env::var_os(VICTIM_FILE) {
        edit_until_killed(path.as_ref());
    }
    for kill_after in [15, 60, 150] {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("notes.db");
        let mut victim = process::Command::new(env::current_exe().unwrap())
            .args(["a_killed_process_has_kept", "--nocapture"])
            .env(VICTIM_FILE, &path)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut reports = Vec::new();
        for report in lines.filter_map(|line| parse(line.split_once("saved ")?.1)) {
            reports.push(report);
            if reports.len() == kill_after {
                victim.kill().unwrap();
            }
        }
        assert!(!victim.wait().unwrap().success() && reports.len() >= kill_after);

        let titles = Store::open(&path).unwrap().titles().unwrap();
        let stored = BTreeMap::from_iter(titles.iter().filter_map(|(_, title)| parse(title)));
        for (note, edit) in reports {
            assert!(stored[&note] >= edit, "note {note} was shown as saved at edit {edit}, and has {}", stored[&note]);
        }
        let connection = rusqlite::Connection::open(&path).unwrap();
        assert_eq!(connection.query_one("PRAGMA integrity_check", [], |row| row.get(0)), Ok(String::from("ok")));
    }
}

/// Reads the text `NOTE/EDIT`.
fn parse(text: &str) -> Option<(usize, u64)> {
    let (note, edit) = text.split_once('/')?;
    Some((note.parse().ok()?, edit.parse().ok()?))
}

/// Prints a note's text whenever its badge says that it is saved.
fn edit_until_killed(path: &Path) -> ! {
    let bench = Bench::at(path);
    let notes = flaky_notes(&bench, 10);
    for note in &notes {
        let saved = bench.badge_changes(*note).filter(|row| row.badge == Badge::Saved);
        saved.listen(|row| println!("saved {}", row.title)).detach();
    }
    let mut random = fastrand::Rng::with_seed(2);
    for edit in 0..100_000 {
        let index = random.usize(..notes.len());
        bench.edit(notes[index], &format!("{index}/{edit}"));
        bench.time.advance(Duration::from_millis(random.u64(..150)));
    }
    process::exit(0);
}
