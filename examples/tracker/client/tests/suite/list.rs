//! Loading, sorting, filtering, counting, scrolling and selecting.

use std::sync::mpsc;

use seltzer::table::Diff;
use tracker_api::{Patch, Status};
use tracker_client::model::{Column, Content, Filter};

use crate::bench::{Bench, title};

const FRUIT: [&str; 6] = ["pear", "Apple pie", "fig", "apple", "Quince", "date"];

fn filter(bench: &Bench, text: &str) {
    bench.tracker.filter.send(Filter { text: text.into(), ..Filter::default() });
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
    bench.tracker.list.sort_by(Column::Title);
    bench.tracker.list.sort_by(Column::Title);
    assert_eq!(bench.titles(), ["pear", "Apple pie", "apple"]);
    filter(&bench, "pie APP");
    bench.tracker.list.sort_by(Column::Id);
    assert_eq!(bench.titles(), ["Apple pie"]);
    filter(&bench, "#3");
    assert_eq!(bench.titles(), ["fig"]);
    filter(&bench, "plum");
    assert_eq!(bench.tracker.content.sample(), Content::NoMatches);
}

#[test]
fn counts_and_order_follow_an_edit_at_once() {
    let bench = Bench::new(&FRUIT);
    bench.tracker.list.sort_by(Column::Assignee);
    bench.tracker.select_id(3);
    bench.tracker.edit(Patch { status: Some(Status::Done), assignee: Some("Web".into()), ..Patch::default() });
    assert_eq!(bench.tracker.by_status.sample(), [5, 0, 0, 1]);
    assert_eq!(bench.tracker.by_assignee.sample(), [("Web".into(), 1), (String::new(), 5)]);
    assert_eq!(bench.titles()[0], "fig");
    bench.tracker.filter.send(Filter {
        status: Some(Status::Open),
        assignee: Some(String::new()),
        ..Filter::default()
    });
    assert_eq!(bench.tracker.content.sample(), Content::Rows { shown: 5, total: 6 });
}

#[test]
fn only_the_rows_on_screen_are_kept_and_an_edit_is_one_diff() {
    let bench = Bench::new(&FRUIT);
    bench.tracker.list.scroll_to(1..3);
    assert_eq!(bench.titles(), ["Quince", "apple"]);
    let (send, steps) = mpsc::channel();
    let _listener = bench.tracker.lines.listen(move |diffs| send.send(diffs.to_vec()).unwrap());
    bench.server().patch(1, title("off the screen"));
    bench.server().patch(4, title("on it"));
    bench.settle();
    let steps = Vec::from_iter(steps.try_iter().skip(1).flatten());
    assert!(matches!(steps[..], [Diff::Update { at: 1, .. }]), "{steps:?}");

    bench.tracker.list.scroll_to(50..52);
    assert_eq!(
        (bench.tracker.list.first.sample(), bench.titles()),
        (4, vec!["Apple pie".into(), "off the screen".into()])
    );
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
    let Bench { tracker, time, graph, .. } = Bench::new(&FRUIT);
    drop(tracker);
    time.run_until_stalled();
    assert_eq!(graph.node_count(), 0);
}
