//! Changes that are made elsewhere.

use tracker_api::{Field, Patch, Status};
use tracker_client::model::{Connection, Description};

use crate::bench::{Bench, description, title};

#[test]
fn they_appear_but_not_in_a_field_that_is_being_typed() {
    let bench = Bench::new(&["a"]);
    bench.enter(Field::Title, "mine");
    bench.server().patch(1, Patch { status: Some(Status::Done), ..title("theirs").then(description("news")) });
    bench.wait(200);
    assert_eq!(
        [Field::Title, Field::Status, Field::Description].map(|field| bench.shown(field)),
        ["mine", "done", "news"]
    );
}

#[test]
fn an_answer_that_comes_after_newer_news_is_ignored() {
    for deletes in [false, true] {
        let bench = Bench::new(&["a"]);
        bench.enter(Field::Title, "mine");
        bench.wait(460);
        bench.server().patch(1, if deletes { Patch::deletion() } else { title("theirs").then(description("newer")) });
        bench.settle();
        assert_eq!(bench.titles(), if deletes { &[][..] } else { &["theirs"] });
        assert!(deletes || bench.shown(Field::Description) == "newer");
    }
}

#[test]
fn a_description_is_fetched_once_for_each_revision_and_is_there_offline() {
    let bench = Bench::new(&["a", "b"]);
    bench.select(2);
    assert_eq!(bench.tracker.editor.description.sample(), Description::Loading);
    bench.settle();
    bench.select(1);
    bench.server().patch(2, description("changed"));
    bench.settle();
    assert_eq!(bench.server().log, ["GET /api/issues/~server-2"]);

    bench.select(2);
    bench.settle();
    bench.server().set_away(true);
    assert_eq!(bench.reload().shown(Field::Description), "changed");
}

#[test]
fn the_page_catches_up_after_a_lost_connection() {
    let bench = Bench::new(&["a", "b", "c"]);
    bench.server().set_away(true);
    bench.select(2);
    bench.server().delete(1);
    bench.server().patch(3, title("c2"));
    bench.server().create(title("d"));
    bench.settle();
    assert_eq!(bench.tracker.connection.sample(), Connection::Offline);
    assert!(matches!(bench.tracker.editor.description.sample(), Description::Failed(_)));

    bench.server().set_away(false);
    bench.wait(1100);
    assert_eq!(bench.tracker.connection.sample(), Connection::Live);
    assert_eq!(
        (bench.titles(), bench.shown(Field::Description)),
        (["d", "c2", "b"].map(String::from).into(), "about b".into())
    );
}

#[test]
fn a_deleted_issue_is_forgotten_at_the_next_visit() {
    let bench = Bench::new(&["a"]);
    bench.server().delete(1);
    bench.settle();
    assert!(bench.selected().row.is_deleted);
    let bench = bench.reload();
    bench.settle();
    assert_eq!((bench.tracker.selected.sample(), bench.tracker.not_found.sample()), (None, Some(1)));
}
