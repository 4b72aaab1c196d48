//! Changes that are made elsewhere.

use tracker_api::{Patch, Status};
use tracker_client::model::{Connection, Description};

use crate::bench::{Bench, description, title};

#[test]
fn they_appear_but_not_in_a_field_that_is_being_typed() {
    let bench = Bench::new(&["a"]);
    bench.tracker.edit(title("mine"));
    bench.server().patch(1, Patch { status: Some(Status::Done), ..title("theirs").then(description("news")) });
    bench.wait(200);
    assert_eq!((&*bench.selected().row.title, bench.selected().row.status), ("mine", Status::Done));
    bench.assert_description("news");
}

#[test]
fn an_answer_that_comes_after_newer_news_is_ignored() {
    for deletes in [false, true] {
        let bench = Bench::new(&["a"]);
        bench.tracker.edit(title("mine"));
        bench.wait(460);
        if deletes {
            bench.server().delete(1)
        } else {
            drop(bench.server().patch(1, title("theirs").then(description("newer"))))
        }
        bench.settle();
        assert_eq!(bench.titles(), if deletes { &[][..] } else { &["theirs"] });
        if !deletes {
            bench.assert_description("newer");
        }
    }
}

#[test]
fn a_description_is_fetched_once_and_is_never_shown_after_it_has_changed() {
    let bench = Bench::new(&["a", "b"]);
    bench.tracker.select_id(2);
    assert_eq!(bench.tracker.description.sample(), Description::Loading);
    bench.settle();
    bench.tracker.select_id(1);
    bench.assert_description("about a");
    bench.server().patch(2, description("changed"));
    bench.settle();
    assert_eq!(bench.server().log, ["GET /api/issues/2"]);

    bench.tracker.select_id(2);
    assert_eq!(bench.tracker.description.sample(), Description::Loading);
    bench.settle();
    bench.assert_description("changed");
}

#[test]
fn the_page_catches_up_after_a_lost_connection() {
    let bench = Bench::new(&["a", "b", "c"]);
    bench.server().set_away(true);
    bench.tracker.select_id(2);
    bench.server().delete(1);
    bench.server().patch(3, title("c2"));
    bench.server().create(title("d"), None);
    bench.settle();
    assert_eq!(bench.tracker.connection.sample(), Connection::Offline);
    assert!(matches!(bench.tracker.description.sample(), Description::Failed(_)));

    bench.server().set_away(false);
    bench.wait(1100);
    assert_eq!(bench.tracker.connection.sample(), Connection::Live);
    assert_eq!(bench.titles(), ["d", "c2", "b"]);
    bench.assert_description("about b");
}

#[test]
fn another_database_gets_none_of_this_pages_edits() {
    let bench = Bench::new(&["a"]);
    bench.server().database = "other".into();
    bench.server().set_away(false);
    bench.tracker.edit(title("mine"));
    bench.settle();
    assert_eq!(bench.tracker.connection.sample(), Connection::Replaced);
    assert_eq!((&*bench.server().issues[&1].title, &*bench.tracker.notices.sample()[0].1.text), ("a", "mine"));
}
