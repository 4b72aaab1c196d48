//! Sorts, windows, joins and groups, in the cases that are easy to get wrong.

use std::{
    cmp::Ordering,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use seltzer::table::{Diff, Edit};

use crate::{
    support::{graph, hear},
    table::mirror::{keys, later_calls},
};

#[test]
fn ties_follow_the_order_of_the_input_as_it_is_now() {
    let graph = graph();
    let (edit, table) = graph.table_sink([('a', 1), ('b', 0), ('c', 1), ('d', 1)]);
    let sorted = table.sort_by_key(|_, rank| *rank);
    assert_eq!(keys(&sorted), ['b', 'a', 'c', 'd']);
    edit.insert('b', 1);
    assert_eq!(keys(&sorted), ['a', 'b', 'c', 'd']);
    edit.edit(|edit| edit.move_to('d', 0));
    assert_eq!(keys(&sorted), ['d', 'a', 'b', 'c']);
}

#[test]
fn a_second_sort_breaks_ties_by_the_first() {
    let graph = graph();
    let (edit, table) = graph.table_sink([('a', (0, 2)), ('b', (0, 1)), ('c', (1, 0))]);
    let sorted = table.sort_by_key(|_, pair| pair.1).sort_by_key(|_, pair| pair.0);
    edit.insert('b', (0, 3));
    assert_eq!(keys(&sorted), ['a', 'b', 'c']);
}

#[test]
fn an_order_with_nan_loses_no_row() {
    let graph = graph();
    let number = |n: u32| if n.is_multiple_of(5) { f64::NAN } else { f64::from(n * 37 % 101) };
    let (edit, table) = graph.table_sink([]);
    let sorted = table.sort_by(|a: (&u32, &f64), b| a.1.partial_cmp(b.1).unwrap_or(Ordering::Equal));
    let shown = sorted.filter(|_, _| true).window(&graph.constant(0..usize::MAX));
    for n in 0..600 {
        // Such an order may fail the instant.
        let _ = catch_unwind(AssertUnwindSafe(|| match n % 7 {
            0 => edit.remove(n * 3 % 200),
            1 if n % 5 == 0 => edit.edit(|edit| edit.extend((0..50).map(|step| (n % 200 + step, number(n + step))))),
            _ => edit.insert(n * 11 % 200, number(n)),
        }));
        let (mut expected, mut found) = (keys(&table), keys(&shown));
        expected.sort();
        found.sort();
        assert_eq!(found, expected);
    }
    assert!(table.count().sample() > 100);
}

#[test]
fn a_reorder_is_not_lost_behind_a_map_and_a_dedup() {
    let graph = graph();
    let (edit, table) = graph.table_sink([('a', 1), ('b', 2)]);
    let names = table.sort_by_key(|_, rank| *rank).map(|name, _| name.to_ascii_uppercase()).dedup();
    let (calls, changes) = (later_calls(&names), hear(&names.changes()));
    edit.insert('a', 3);
    assert_eq!(calls.take(), [[Diff::Move { from: 0, to: 1, key: 'a' }]]);
    assert!(changes.nothing());
}

#[test]
fn a_window_refills_lies_past_the_end_and_jumps() {
    let graph = graph();
    let (edit, table) = graph.table_sink((0..1000).map(|n| (n, ())));
    let (scroll, positions) = graph.cell_sink(0..3);
    let shown = table.window(&positions);

    edit.edit(|edit| edit.remove(0).remove(2));
    assert_eq!(keys(&shown), [1, 3, 4]);
    scroll.send(996..1001);
    assert_eq!(keys(&shown), [998, 999]);
    scroll.send(999..usize::MAX);
    assert!(keys(&shown).is_empty());
    edit.edit(|edit| edit.insert(1000, ()).insert(1001, ()));
    assert_eq!(keys(&shown), [1001]);
    scroll.send(Range { start: 5, end: 2 });
    assert!(keys(&shown).is_empty());
}

#[test]
fn a_window_of_a_reversed_window_follows_scrolling_and_edits_in_one_transaction() {
    let graph = graph();
    let (edit, table) = graph.table_sink((0..400).map(|n| (n, n * 37 % 400)));
    let (scroll, positions) = graph.cell_sink(0..100);
    let sorted = table.sort_by_key(|_, rank| *rank);
    let inner = sorted.window(&positions).reverse().window(&graph.constant(10..70));
    let (calls, mut list) = (later_calls(&inner), inner.sample());
    for round in 0..200 {
        let start = round * 13 % 45 + round / 50 * 100;
        graph.transaction(|| {
            (0..round % 7 * (1 + round % 10 / 9 * 20))
                .for_each(|n| edit.insert((round * 31 + n * 17) % 420, start + n * 19));
            edit.remove(round * 7 % 400);
            scroll.send(start..start + 100);
        });
        calls.take().iter().flatten().for_each(|diff| diff.apply(&mut list));
        let outer = Vec::from_iter(sorted.sample().into_iter().skip(start).take(100));
        let expected = Vec::from_iter(outer.into_iter().rev().skip(10).take(60));
        assert_eq!((&inner.sample(), &list), (&expected, &expected), "round {round}");
    }
}

#[test]
fn a_join_follows_a_changed_foreign_key() {
    let graph = graph();
    let (edit_people, people) = graph.table_sink([(1, "Ada"), (2, "Grace")]);
    let (edit_mails, mails) = graph.table_sink([("hello", 1)]);
    let senders = mails.join(&people, |_, sender| Some(*sender), |_, _, name| name.copied());
    let changes = hear(&senders.changes());

    graph.transaction(|| {
        edit_mails.insert("hello", 2);
        edit_people.insert(2, "Grace H.");
    });
    assert_eq!((senders.sample(), changes.take().len()), (vec![("hello", Some("Grace H."))], 1));
    edit_people.insert(1, "Ada L.");
    assert!(changes.nothing());
    edit_people.remove(2);
    assert_eq!(senders.sample(), [("hello", None)]);
}

#[test]
fn a_group_that_empties_leaves_and_can_come_back() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(1, "work"), (2, "home")]);
    let groups = table.group_by(|_, folder| *folder);
    let ids = groups.fold(0, |sum, id, _| *sum += id, |sum, id, _| *sum -= id);
    let (sizes, home) = (groups.count(), groups.get("home"));

    edit.insert(2, "work");
    assert_eq!((sizes.sample(), ids.sample(), keys(&home)), (vec![("work", 2)], vec![("work", 3)], vec![]));
    edit.insert(5, "home");
    assert_eq!((ids.sample(), keys(&home)), (vec![("home", 5), ("work", 3)], vec![5]));
}

#[test]
fn a_key_that_goes_and_comes_back_goes_last_and_one_that_comes_and_goes_was_never_there() {
    let graph = graph();
    let (edit, table) = graph.table_sink([('a', 1), ('b', 2)]);
    let changes = hear(&table.changes().map(|changes| format!("{changes:?}")));
    edit.send(Edit::new().remove('a').insert('c', 3).insert('a', 1).remove('c'));
    assert_eq!((keys(&table), changes.take()), (vec!['b', 'a'], vec!["[('a', Some(1), Some(1))]".to_string()]));
}

#[test]
fn a_snapshot_has_the_rows_from_before_the_instant_and_can_close_a_loop() {
    let graph = graph();
    let (add, names) = graph.stream_sink::<&str>();
    let numbered = graph.transaction(|| {
        let (edits_loop, edits) = graph.forward_stream();
        let table = edits.to_table([]);
        edits_loop.close(&names.snapshot_table(&table, |name, rows| Edit::new().insert(name.to_string(), rows.len())));
        table
    });
    add.send("Ada");
    add.send("Grace");
    assert_eq!(numbered.with(|rows| (rows.get("Grace").copied(), rows.position("Ada"))), (Some(1), Some(0)));
}

#[test]
fn a_window_can_be_set_by_a_cell_of_a_loop_that_is_still_open() {
    let graph = graph();
    let (next_page, pages) = graph.stream_sink::<()>();
    let (_, table) = graph.table_sink((0..5).map(|n| (n, ())));
    let shown = graph.transaction(|| {
        let (positions_loop, positions) = graph.forward_cell();
        let shown = table.window(&positions).filter(|_, _| true);
        let (count, _first) = (shown.count(), shown.get(0));
        positions_loop.close(
            &pages.snapshot2(&positions, &count, |(), now, count| now.start + count..now.end + count).hold(0..2),
        );
        shown
    });
    assert_eq!(keys(&shown), [0, 1]);
    next_page.send(());
    assert_eq!(keys(&shown), [2, 3]);
}

#[test]
fn a_switch_takes_a_table_that_its_selector_builds_in_the_instant_of_an_edit() {
    let graph = graph();
    let ((edit, table), (set_least, least)) = (graph.table_sink([(1, 1), (2, 2), (3, 3)]), graph.cell_sink(0));
    let shown = least.map(move |&least| table.filter(move |_, n| *n >= least).sort_by_key(|_, n| -n)).switch();
    graph.transaction(|| {
        edit.edit(|edit| edit.remove(3).insert(1, 5).insert(4, 1));
        set_least.send(2);
    });
    assert_eq!(shown.sample(), [(1, 5), (2, 2)]);
    edit.insert(4, 3);
    assert_eq!(shown.sample(), [(1, 5), (4, 3), (2, 2)]);
}

#[test]
fn rows_and_changes_can_be_looped_over() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(1, 'a'), (2, 'b')]);
    let touched = table.changes().map(|changes| Vec::from_iter(changes).iter().map(|row| *row.0).collect());
    let touched = touched.hold(Vec::new());
    edit.insert(3, 'c');
    assert_eq!(touched.sample(), [3]);
    table.reverse().with(|rows| {
        assert_eq!(Vec::from_iter(rows), [(&3, &'c'), (&2, &'b'), (&1, &'a')]);
        assert_eq!(Vec::from_iter(&rows), Vec::from_iter(rows.range(0..9)));
        assert_eq!((rows.range(1..9).len(), rows.into_iter().next_back()), (2, Some((&1, &'a'))));
    });
}
