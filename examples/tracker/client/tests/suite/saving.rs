//! Edits show at once, and are saved, or kept until they can be.

use tracker_api::Field::{Description, Status, Title};
use tracker_client::model::{Choice, Connection, SaveState};

use crate::bench::{Bench, title};

#[test]
fn typing_shows_at_once_and_is_saved_in_one_request_after_a_pause() {
    let bench = Bench::new(&["a"]);
    for text in ["ab", "abc"] {
        bench.wait(100);
        bench.enter(Title, text);
        assert_eq!(bench.titles(), [text]);
    }
    let states = [399, 1, 100].map(|time| {
        bench.wait(time);
        (bench.selected().save_state, bench.unsaved())
    });
    assert_eq!(states, [(SaveState::Edited, 1), (SaveState::Saving, 1), (SaveState::Saved, 0)]);
    assert_eq!((bench.writes(), bench.server().titles()), (1, vec!["abc".into()]));
}

#[test]
fn an_answer_does_not_undo_what_was_typed_meanwhile() {
    let bench = Bench::new(&["a"]);
    bench.enter(Description, "one");
    bench.wait(420);
    bench.enter(Description, "one two");
    for _ in 0..100 {
        bench.wait(10);
        assert_eq!(bench.shown(Description), "one two");
    }
    assert_eq!((bench.server().issue(1).description, bench.unsaved()), ("one two".into(), 0));
}

#[test]
fn with_the_server_away_edits_outlive_the_page_and_then_go_through() {
    let bench = Bench::new(&["a", "b"]);
    bench.server().set_away(true);
    bench.enter(Title, "edited");
    bench.enter(Status, "done");
    bench.wait(100);
    assert_eq!(bench.selected().save_state, SaveState::Waiting);
    bench.select(2);
    bench.tracker.delete();
    bench.tracker.create();
    bench.enter(Title, "new");
    bench.enter(Description, "words");

    let bench = bench.reload();
    assert_eq!((bench.titles(), bench.unsaved()), (vec!["new".into(), "edited".into()], 3));
    assert_eq!((bench.shown(Description), bench.tracker.connection.sample()), ("words".into(), Connection::Connecting));
    bench.wait(3_600_000);
    bench.server().set_away(false);
    bench.settle();
    assert_eq!(bench.server().titles(), ["edited", "new"]);
    assert_eq!((bench.selected().row.id, bench.unsaved()), (Some(3), 0));
    assert!(!bench.server().log.iter().any(|request| request.contains("?after=")), "the list is not loaded again");
}

#[test]
fn a_new_issue_is_never_listed_twice_and_never_loses_its_description() {
    let bench = Bench::new(&[]);
    bench.tracker.create();
    bench.enter(Title, "new");
    bench.enter(Description, "words");
    for _ in 0..200 {
        assert_eq!((bench.titles(), bench.shown(Description)), (vec!["new".into()], "words".into()));
        bench.wait(10);
    }
    assert_eq!((bench.selected().row.id, bench.selected().save_state), (Some(1), SaveState::Saved));
}

#[test]
fn a_creation_whose_answer_is_lost_happens_once_and_later_changes_follow_it() {
    for deletes in [false, true] {
        let bench = Bench::new(&[]);
        bench.server().loses_answers = true;
        bench.tracker.create();
        bench.wait(510);
        bench.server().loses_answers = false;
        if deletes {
            bench.tracker.delete()
        } else {
            bench.enter(Title, "later")
        }
        bench.settle();
        let expected = if deletes { &[][..] } else { &["later"] };
        assert_eq!(bench.server().titles(), expected);
        assert_eq!(bench.titles(), expected);
    }
}

#[test]
fn a_retry_after_a_lost_answer_does_not_undo_a_later_edit() {
    let bench = Bench::new(&["a"]);
    bench.server().loses_answers = true;
    bench.enter(Title, "mine");
    bench.wait(510);
    bench.server().patch(1, title("theirs"));
    bench.server().loses_answers = false;
    bench.settle();
    assert_eq!(
        (bench.titles(), bench.server().titles(), bench.unsaved()),
        (vec!["theirs".into()], vec!["theirs".into()], 0)
    );
}

#[test]
fn what_a_proxy_answers_is_shown_and_tried_again() {
    for (status, reason) in [(408, "408"), (404, "404"), (502, "502"), (429, "busy")] {
        let bench = Bench::new(&["a"]);
        bench.server().proxy_status = Some(status);
        bench.enter(Title, "mine");
        bench.settle();
        let failure = bench.tracker.saving.sample().failure;
        assert!(failure.as_ref().is_some_and(|failure| failure.contains(reason)), "{failure:?}");
        bench.server().proxy_status = None;
        bench.settle();
        assert_eq!((bench.server().titles(), bench.tracker.saving.sample().failure), (vec!["mine".into()], None));
    }
}

#[test]
fn a_text_over_its_limit_stays_holds_back_no_other_field_and_is_saved_once_it_fits() {
    let (bench, too_long) = (Bench::new(&["a", "b"]), "x".repeat(201));
    bench.enter(Title, &too_long);
    bench.enter(Description, "fine");
    bench.settle();
    let bench = bench.reload();
    bench.settle();
    assert_eq!((bench.shown(Title), bench.selected().save_state), (too_long.clone(), SaveState::Refused));
    assert_eq!((bench.server().issue(1).description, bench.tracker.notices.sample()), ("fine".into(), vec![]));

    bench.select(2);
    assert!(bench.notice().message.contains("at most 200 characters") && bench.notice().mine == too_long);
    bench.tracker.choose(&bench.tracker.notices.sample()[0].0, Choice::Open);
    for length in [203, 202, 200] {
        bench.enter(Title, &"x".repeat(length));
        bench.wait(450);
    }
    bench.settle();
    assert_eq!((bench.server().issue(1).title.len(), bench.unsaved()), (200, 0));
}
