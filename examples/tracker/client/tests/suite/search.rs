//! The full-text search.

use tracker_api::{Field, Patch, Status};
use tracker_client::model::Content;

use crate::bench::{Bench, description};

fn search(bench: &Bench, text: &str) -> Content {
    bench.go(|address| address.is_full_text = true);
    bench.tracker.find(text.into());
    bench.tracker.content.sample()
}

fn ids(bench: &Bench) -> Vec<i64> {
    bench.tracker.search.hits.sample().into_iter().map(|(_, hit)| hit.id).collect()
}

#[test]
fn it_asks_once_after_a_pause_and_goes_through_its_states() {
    let bench = Bench::new(&["fig", "date", "figs"]);
    assert_eq!(
        ["", "f", "fi"].map(|text| search(&bench, text)),
        [Content::NothingToSearch, Content::Searching, Content::Searching]
    );
    bench.settle();
    assert_eq!(bench.server().log, ["GET /api/hits?q=fi&skip=0"]);
    assert_eq!(search(&bench, "a&b"), Content::Searching, "the last hits go at once");
    bench.settle();
    assert_eq!(
        (bench.tracker.content.sample(), &*bench.server().log[1]),
        (Content::NoHits, "GET /api/hits?q=a%26b&skip=0")
    );

    bench.server().set_away(true);
    search(&bench, "date");
    bench.settle();
    assert!(matches!(bench.tracker.content.sample(), Content::SearchFailed(_)));
    bench.server().set_away(false);
    bench.tracker.search.reload();
    bench.settle();
    assert_eq!(bench.tracker.content.sample(), Content::Hits(1));
}

#[test]
fn it_says_nothing_while_the_list_loads() {
    assert!(matches!(search(&Bench::unloaded(&["fig"]), "fig"), Content::Loading { .. }));
}

#[test]
fn hits_can_be_selected_and_follow_edits_and_deletions() {
    let bench = Bench::new(&["fig", "date", "figs", "fig jam"]);
    search(&bench, "fig");
    bench.settle();
    bench.tracker.move_selection(2);
    bench.enter(Field::Title, "renamed");
    bench.server().delete(1);
    bench.wait(0);
    assert_eq!((ids(&bench), &*bench.tracker.search.hits.sample()[0].1.title), (vec![3, 4], "renamed"));

    bench.server().patch(4, description("plums"));
    bench.server().patch(2, description("figs too"));
    bench.settle();
    assert_eq!(ids(&bench), [2, 3]);
}

#[test]
fn it_counts_all_hits_fetches_them_in_parts_and_follows_the_filters() {
    let bench = Bench::new(&["fig"; 10]);
    search(&bench, "fig");
    bench.settle();
    assert_eq!((bench.tracker.content.sample(), ids(&bench).len()), (Content::Hits(10), 4));
    bench.tracker.search.load_more();
    bench.settle();
    assert_eq!((bench.tracker.content.sample(), ids(&bench).len()), (Content::Hits(10), 8));

    bench.server().patch(9, Patch::of(Field::Status, "done"));
    bench.go(|address| address.filter.status = Some(Status::Done));
    bench.settle();
    assert_eq!(ids(&bench), [9]);
}
