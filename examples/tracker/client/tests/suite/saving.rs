//! Edits show at once, and are saved, kept waiting, or taken back.

use tracker_api::{Patch, Status};
use tracker_client::model::SaveState;

use crate::bench::{Bench, description, title};

#[test]
fn typing_shows_at_once_and_is_saved_in_one_request_after_a_pause() {
    let bench = Bench::new(&["a"]);
    for text in ["ab", "abc"] {
        bench.wait(100);
        bench.tracker.edit(title(text));
        assert_eq!(bench.titles(), [text]);
    }
    let states = [399, 1, 100].map(|time| {
        bench.wait(time);
        (bench.selected().save_state, bench.tracker.unsaved.sample())
    });
    assert_eq!(states, [(SaveState::Edited, 1), (SaveState::Saving, 1), (SaveState::Saved, 0)]);
    assert_eq!(bench.writes(), [r#"PATCH /api/issues/1 {"title":"abc"}"#]);
}

#[test]
fn an_answer_does_not_undo_what_was_typed_meanwhile() {
    let bench = Bench::new(&["a"]);
    bench.tracker.edit(description("one"));
    bench.wait(420);
    bench.tracker.edit(description("one two"));
    for _ in 0..100 {
        bench.wait(10);
        bench.assert_description("one two");
    }
    assert_eq!((&*bench.server().issues[&1].description, bench.tracker.unsaved.sample()), ("one two", 0));
}

#[test]
fn with_the_server_away_edits_wait_and_then_go_through() {
    let bench = Bench::new(&["a", "b"]);
    bench.server().set_away(true);
    bench.tracker.edit(Patch { status: Some(Status::Done), ..title("edited") });
    bench.wait(100);
    assert_eq!(bench.selected().save_state, SaveState::Waiting);
    bench.tracker.select_id(2);
    bench.tracker.delete();
    bench.tracker.create();
    bench.tracker.edit(title("new"));
    bench.wait(3_600_000);
    assert_eq!((bench.titles(), bench.tracker.unsaved.sample()), (vec!["new".into(), "edited".into()], 3));

    bench.server().set_away(false);
    bench.settle();
    assert_eq!(Vec::from_iter(bench.server().issues.values().map(|issue| &issue.title)), ["edited", "new"]);
    assert_eq!((bench.selected().row.id, bench.tracker.unsaved.sample(), bench.writes().len()), (Some(3), 0, 3));
}

#[test]
fn a_new_issue_is_never_listed_twice_and_never_loses_its_description() {
    let bench = Bench::new(&[]);
    bench.tracker.create();
    bench.tracker.edit(title("new"));
    for _ in 0..100 {
        assert_eq!(bench.titles(), ["new"]);
        bench.assert_description("");
        bench.wait(10);
    }
    assert_eq!((bench.selected().row.id, bench.selected().save_state), (Some(1), SaveState::Saved));
}

#[test]
fn a_creation_whose_answer_is_lost_happens_once_and_later_edits_follow_it() {
    for (deletes, hears_events) in [(false, false), (true, false), (false, true), (true, true)] {
        let bench = Bench::new(&[]);
        if !hears_events {
            bench.server().cut_off_events();
        }
        bench.server().loses_answers = true;
        bench.tracker.create();
        bench.wait(510);
        bench.server().loses_answers = false;
        if deletes {
            bench.tracker.delete()
        } else {
            bench.tracker.edit(Patch { status: Some(Status::Done), ..title("later") })
        }
        bench.settle();
        let expected = if deletes { &[][..] } else { &["later"] };
        assert_eq!(Vec::from_iter(bench.server().issues.values().map(|issue| &issue.title)), expected);
        assert_eq!(bench.titles(), expected);
        // An event tells of the creation too. Without one, the page has to ask again.
        let creations = bench.writes().iter().filter(|request| request.starts_with("POST")).count();
        assert_eq!(creations, if hears_events { 1 } else { 2 });
    }
}

#[test]
fn a_refusal_takes_back_only_the_field_to_blame_and_keeps_its_text() {
    let (bench, too_long) = (Bench::new(&["a"]), "x".repeat(201));
    bench.tracker.edit(title(&too_long).then(description("fine")));
    bench.settle();
    assert_eq!((&*bench.selected().row.title, bench.selected().save_state), ("a", SaveState::Refused));
    assert_eq!(bench.server().issues[&1].description, "fine");
    let [(number, notice)] = &bench.tracker.notices.sample()[..] else { panic!("one notice") };
    assert_eq!(
        notice.message,
        "Your change to #1 was taken back: a title has at most 200 characters, and this one has 201."
    );
    assert_eq!(notice.text, too_long);
    bench.tracker.dismiss(*number);
    assert_eq!(bench.selected().save_state, SaveState::Saved);
}

#[test]
fn an_edit_of_an_issue_that_was_deleted_elsewhere_is_explained() {
    let bench = Bench::new(&["a"]);
    bench.tracker.edit(description("my words"));
    bench.server().delete(1);
    bench.settle();
    let (_, notice) = bench.tracker.notices.sample().remove(0);
    assert!(notice.message.contains("deleted") && notice.text == "my words", "{notice:?}");
    assert_eq!((bench.tracker.selected.sample(), bench.tracker.unsaved.sample()), (None, 0));
}
