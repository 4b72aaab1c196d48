//! The full-text search.

use tracker_client::model::Content;

use crate::bench::{Bench, title};

fn search(bench: &Bench, text: &str) -> Content {
    bench.tracker.search_text.send(Some(text.into()));
    bench.tracker.content.sample()
}

#[test]
fn it_asks_once_after_a_pause_and_goes_through_its_states() {
    let bench = Bench::new(&["fig", "date", "figs"]);
    assert_eq!(
        ["", "f", "fi"].map(|text| search(&bench, text)),
        [Content::NothingToSearch, Content::Searching, Content::Searching]
    );
    bench.settle();
    assert_eq!(bench.server().log, ["GET /api/search?q=fi"]);
    assert_eq!(search(&bench, "a&b"), Content::Hits(2), "the last hits stay meanwhile");
    bench.settle();
    assert_eq!((bench.tracker.content.sample(), &*bench.server().log[1]), (Content::NoHits, "GET /api/search?q=a%26b"));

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
fn hits_can_be_selected_and_follow_edits_and_deletions() {
    let bench = Bench::new(&["fig", "date", "figs"]);
    search(&bench, "fig");
    bench.settle();
    bench.tracker.move_selection(1);
    bench.tracker.edit(title("renamed"));
    bench.server().delete(1);
    bench.wait(0);
    assert_eq!(
        Vec::from_iter(bench.tracker.hits.sample().into_iter().map(|(id, hit)| (id, hit.title))),
        [(3, "renamed".into())]
    );
}
