//! Loading, sorting, filtering, counting, scrolling and selecting.

use std::sync::mpsc;

use seltzer::table::Diff;
use tracker_api::{Field, Patch, Status};
use tracker_client::model::{Address, Column, Content};

use crate::bench::{Bench, title};

const FRUIT: [&str; 6] = ["pear", "Apple pie", "fig", "apple", "Quince", "date"];

fn filter(bench: &Bench, text: &str) {
    bench.tracker.find(text.into());
}

fn sort_by(bench: &Bench, column: Column) {
    bench.go(move |address| address.sort = address.sort.by(column));
}

#[test]
fn loading_shows_its_progress_and_its_failures_and_misses_no_change() {
    let bench = Bench::unloaded(&FRUIT);
    bench.server().set_away(true);
    bench.wait(50);
    assert_eq!(bench.tracker.content.sample(), Content::CannotLoad("the server does not answer".into()));
    bench.server().set_away(false);
    bench.wait(1100);
    assert_eq!(bench.tracker.content.sample(), Content::Loading { done: 4, total: 6 });
    bench.server().delete(1);
    bench.wait(100);
    assert_eq!(bench.tracker.content.sample(), Content::Rows { shown: 5, total: 5 });
    assert_eq!(Bench::new(&[]).tracker.content.sample(), Content::NoIssues);
}

#[test]
fn the_filter_holds_through_every_change_of_order() {
    let bench = Bench::new(&FRUIT);
    filter(&bench, "P");
    assert_eq!(bench.titles(), ["apple", "Apple pie", "pear"]);
    sort_by(&bench, Column::Title);
    sort_by(&bench, Column::Title);
    assert_eq!(bench.titles(), ["pear", "Apple pie", "apple"]);
    filter(&bench, "pie APP");
    sort_by(&bench, Column::Id);
    assert_eq!(bench.titles(), ["Apple pie"]);
    filter(&bench, "#3");
    assert_eq!(bench.titles(), ["fig"]);
    filter(&bench, "plum");
    assert_eq!(bench.tracker.content.sample(), Content::NoMatches);
}

#[test]
fn counts_and_order_follow_an_edit_at_once() {
    let bench = Bench::new(&FRUIT);
    sort_by(&bench, Column::Assignee);
    bench.select(3);
    bench.enter(Field::Status, "done");
    bench.enter(Field::Assignee, "Web");
    assert_eq!(bench.tracker.by_status.sample(), [5, 0, 0, 1]);
    assert_eq!(bench.tracker.by_assignee.sample(), [("Web".into(), 1), (String::new(), 5)]);
    assert_eq!(bench.titles()[0], "fig");
    bench.go(|address| (address.filter.status, address.filter.assignee) = (Some(Status::Open), Some(String::new())));
    assert_eq!(bench.tracker.content.sample(), Content::Rows { shown: 5, total: 6 });
}

#[test]
fn the_filter_and_the_sort_ignore_accents_case_and_the_shape_of_quotes() {
    let bench = Bench::new(&["Zebra", "Éclair", "Café", "Łódź", "Ελλάδα", "yesterday's", "see #2"]);
    for (text, found) in
        [("cafe", "Café"), ("LODZ", "Łódź"), ("ελλαδα", "Ελλάδα"), ("yesterday’s", "yesterday's"), ("#2", "Éclair")]
    {
        filter(&bench, text);
        assert_eq!(bench.titles(), [found]);
    }
    filter(&bench, "");
    sort_by(&bench, Column::Title);
    assert_eq!(bench.titles(), ["Café", "Éclair", "Łódź", "see #2", "yesterday's", "Zebra", "Ελλάδα"]);
}

#[test]
fn titles_that_begin_alike_are_sorted_by_the_rest() {
    let sorted =
        ["Checkout", "Checkout flickers", "Checkout freezes at midnight", "Checkout freezes offline", "Checkouts"];
    let bench = Bench::new(&[3, 0, 4, 2, 1].map(|index| sorted[index]));
    sort_by(&bench, Column::Title);
    assert_eq!(bench.titles(), sorted);
}

#[test]
fn the_chosen_assignee_stays_listed_with_no_issues() {
    let bench = Bench::new(&["a"]);
    bench.enter(Field::Assignee, "Web");
    bench.go(|address| address.filter.assignee = Some("Web".into()));
    bench.enter(Field::Assignee, "Docs");
    assert_eq!(bench.tracker.by_assignee.sample(), [("Docs".into(), 1), ("Web".into(), 0)]);
}

/// Sixty issues, whose titles are their ids, and so in descending order.
fn long_list() -> Bench {
    let titles = Vec::from_iter((1..=60).map(|id| id.to_string()));
    let bench = Bench::new(&Vec::from_iter(titles.iter().map(String::as_str)));
    bench.tracker.list.scroll_to(20..23);
    bench
}

#[test]
fn each_key_shows_its_own_hits_whether_it_narrows_or_widens_the_filter() {
    let bench = long_list();
    let keys = [("1", 15), ("1 2", 2), ("12", 1), ("1", 15), ("#", 60), ("#1", 1), ("#12", 1), ("#12x", 0), ("2", 15)];
    for (text, hits) in keys {
        filter(&bench, text);
        assert_eq!(bench.tracker.list.count.sample(), hits, "{text}");
    }
    for (status, hits) in [(Some(Status::Done), 0), (Some(Status::Open), 15), (Some(Status::Done), 0), (None, 15)] {
        bench.go(move |address| address.filter.status = status);
        assert_eq!(bench.tracker.list.count.sample(), hits, "{status:?}");
    }
}

#[test]
fn only_the_rows_near_the_screen_are_kept_and_an_edit_is_one_diff() {
    let bench = long_list();
    assert_eq!((bench.tracker.list.first.sample(), bench.titles().len(), &*bench.titles()[6]), (14, 15, "40"));
    let (send, steps) = mpsc::channel();
    let _listener = bench.tracker.lines.listen(move |diffs| send.send(diffs.to_vec()).unwrap());
    bench.server().patch(1, title("off the screen"));
    bench.server().patch(40, title("on it"));
    bench.settle();
    let steps = Vec::from_iter(steps.try_iter().skip(1).flatten());
    assert!(matches!(steps[..], [Diff::Update { at: 6, .. }]), "{steps:?}");

    bench.tracker.list.scroll_to(500..503);
    assert_eq!((bench.tracker.list.first.sample(), &*bench.titles()[14]), (45, "off the screen"));
}

#[test]
fn rows_stay_where_they_are_while_others_come_and_go_above_them() {
    let bench = long_list();
    sort_by(&bench, Column::Updated);
    let before = bench.titles();
    (0..3).for_each(|_| drop(bench.server().create(title("new"))));
    bench.server().delete(60);
    bench.server().patch(1, Patch::of(Field::Status, "done"));
    bench.settle();
    assert_eq!((bench.titles(), bench.tracker.list.drift.sample()), (before, 3));

    bench.server().patch(39, Patch::of(Field::Status, "done"));
    bench.settle();
    assert_eq!(bench.tracker.list.drift.sample(), 3, "the list does not follow one row that leaves the screen");
}

#[test]
fn with_nothing_selected_the_keys_start_from_the_screen() {
    let bench = long_list();
    for (by, title) in [(1, "40"), (3, "38"), (-1, "38")] {
        bench.tracker.select(None);
        bench.tracker.move_selection(by);
        assert_eq!(bench.selected().row.title, title);
    }
}

#[test]
fn an_address_comes_back_from_its_query_and_names_a_new_issue_by_its_id_once_it_has_one() {
    let query = "q=a+%26+b&status=done&assignee=&in=text&sort=-title&issue=7";
    assert_eq!(Address::parse(&format!("?{query}")).query(), query);
    assert_eq!(Address::parse("?sort=size&issue=x&status=%ff&other").query(), "");

    let bench = Bench::new(&[]);
    bench.tracker.create();
    assert_eq!(bench.tracker.link.sample().query(), "key=page-0");
    bench.settle();
    assert_eq!(bench.tracker.link.sample().query(), "issue=1");
}

#[test]
fn the_selection_moves_within_the_list_and_goes_to_a_neighbour_after_a_deletion() {
    let bench = Bench::new(&FRUIT);
    bench.tracker.select(None);
    let go = |by| {
        bench.tracker.move_selection(by);
        bench.selected().row.title.clone()
    };
    assert_eq!([1, 2, -1, isize::MIN, isize::MAX, 1].map(go), ["date", "apple", "Quince", "date", "pear", "pear"]);
    bench.tracker.delete();
    assert_eq!((&*bench.selected().row.title, bench.tracker.list.selected_position.sample()), ("Apple pie", Some(4)));
    assert_eq!(bench.tracker.lines.sample().iter().filter(|(_, line)| line.is_selected).count(), 1);
}

#[test]
fn dropping_the_model_frees_its_graph() {
    let Bench { tracker, time, .. } = Bench::new(&FRUIT);
    let graph = tracker.total.graph();
    drop(tracker);
    time.run_until_stalled();
    assert_eq!(graph.node_count(), 0);
}
