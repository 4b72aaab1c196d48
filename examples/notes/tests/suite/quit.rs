//! Closing the app.

use notes::model::{AUTOSAVE_AFTER, Command, Phase};

use crate::bench::{A_WHILE, BROKEN, Bench, MENDED, SLOW, WRITE_TIME};

#[test]
fn quitting_waits_for_the_last_keystroke_behind_a_running_write() {
    let bench = Bench::new();
    let note = bench.note("old");
    bench.send(SLOW);
    bench.edit(note, "running");
    bench.time.advance(AUTOSAVE_AFTER);
    bench.edit(note, "last");
    bench.send(Command::Quit);
    bench.time.advance(WRITE_TIME);
    assert_eq!((bench.notes.phase.sample(), bench.stored(note)), (Phase::Saving, "running".into()));
    bench.time.advance(WRITE_TIME);
    assert_eq!((bench.notes.phase.sample(), bench.stored(note)), (Phase::Closed, "last".into()));
}

#[test]
fn with_nothing_unsaved_even_an_offline_app_closes_at_once() {
    let bench = Bench::new();
    bench.note("saved");
    bench.send(Command::SetOffline(true));
    bench.send(Command::Quit);
    assert_eq!(bench.notes.phase.sample(), Phase::Closed);
}

#[test]
fn quitting_offline_writes_nothing_until_the_user_goes_online() {
    let bench = Bench::new();
    let note = bench.note("old");
    bench.send(Command::SetOffline(true));
    bench.edit(note, "new");
    bench.send(Command::Quit);
    bench.time.advance(A_WHILE);
    assert_eq!((bench.notes.phase.sample(), bench.stored(note)), (Phase::Saving, "old".into()));
    bench.send(Command::SetOffline(false));
    assert_eq!((bench.notes.phase.sample(), bench.stored(note)), (Phase::Closed, "new".into()));
}

#[test]
fn a_failed_last_save_keeps_the_app_open_for_another_try() {
    let bench = Bench::new();
    let note = bench.note("old");
    bench.send(BROKEN);
    bench.edit(note, "new");
    bench.send(Command::Quit);
    bench.time.advance(A_WHILE);
    assert_eq!(bench.notes.phase.sample(), Phase::Failed("the storage is flaky".into()));
    bench.send(MENDED);
    bench.send(Command::Quit);
    assert_eq!((bench.notes.phase.sample(), bench.stored(note)), (Phase::Closed, "new".into()));
}

#[test]
fn after_a_quit_is_called_off_the_app_goes_on_saving() {
    for (trouble, mend) in [(BROKEN, MENDED), (Command::SetOffline(true), Command::SetOffline(false))] {
        let bench = Bench::new();
        let note = bench.note("old");
        bench.send(trouble);
        bench.edit(note, "new");
        bench.send(Command::Quit);
        bench.time.advance(A_WHILE);
        bench.send(Command::Stay);
        bench.send(mend);
        bench.edit(note, "newer");
        bench.time.advance(A_WHILE);
        assert_eq!((bench.notes.phase.sample(), bench.stored(note)), (Phase::Working, "newer".into()));
    }
}

#[test]
fn quitting_waits_for_a_write_that_took_the_place_of_its_own() {
    let bench = Bench::new();
    let note = bench.note("old");
    bench.send(Command::SetOffline(true));
    bench.edit(note, "new");
    for command in [Command::Quit, Command::SaveAll, Command::Retry(note), Command::Quit] {
        bench.send(command);
        assert_eq!(bench.notes.phase.sample(), Phase::Saving);
    }
    bench.send(Command::SetOffline(false));
    assert_eq!((bench.notes.phase.sample(), bench.stored(note)), (Phase::Closed, "new".into()));
}

#[test]
fn no_edit_is_taken_that_could_no_longer_be_saved() {
    let bench = Bench::new();
    let note = bench.note("final");
    bench.send(Command::Quit);
    bench.send(Command::Stay);
    bench.edit(note, "too late");
    assert_eq!((bench.notes.phase.sample(), bench.showing()), (Phase::Closed, Some("final".into())));
}

#[test]
fn an_end_without_asking_saves_fresh_and_failed_changes_even_offline() {
    let bench = Bench::new();
    let (failed, fresh) = (bench.note("a"), bench.note("b"));
    bench.send(BROKEN);
    bench.edit(failed, "A");
    bench.time.advance(A_WHILE);
    bench.send(Command::SetOffline(true));
    bench.edit(fresh, "B");
    assert_eq!(bench.time.block_on(bench.notes.shut_down(A_WHILE)), Ok(()));
    assert_eq!((bench.stored(failed), bench.stored(fresh)), ("A".into(), "B".into()));
}

#[test]
fn an_end_without_asking_saves_a_backlog_that_a_quit_was_waiting_for_offline() {
    let bench = Bench::new();
    let notes = ["a", "b", "c", "d", "e", "f"].map(|text| bench.note(text));
    bench.send(Command::SetOffline(true));
    for note in notes {
        bench.edit(note, "new");
    }
    bench.send(Command::Quit);
    bench.time.advance(A_WHILE);
    assert_eq!(bench.time.block_on(bench.notes.shut_down(A_WHILE)), Ok(()));
    assert_eq!(notes.map(|note| bench.stored(note)), ["new"; 6]);
}

#[test]
fn an_end_without_asking_says_when_it_could_not_save() {
    let bench = Bench::new();
    let note = bench.note("old");
    bench.send(SLOW);
    bench.edit(note, "new");
    bench.time.advance(AUTOSAVE_AFTER);
    assert_eq!(bench.time.block_on(bench.notes.shut_down(WRITE_TIME / 2)), Err("the time ran out".into()));
}

#[test]
fn what_the_user_gave_up_is_not_written_at_the_end() {
    let bench = Bench::new();
    let note = bench.note("old");
    bench.send(Command::SetOffline(true));
    bench.edit(note, "new");
    bench.send(Command::QuitWithoutSaving);
    assert_eq!(bench.time.block_on(bench.notes.shut_down(A_WHILE)), Ok(()));
    bench.time.advance(A_WHILE);
    assert_eq!(bench.stored(note), "old");
}
