//! What listeners are told.

use seltzer::table::Diff::{self, Insert, Move, Remove, Reset, Update};

use crate::{
    support::{Log, graph, virtual_time, with},
    table::mirror::{all_calls, later_calls},
};

#[test]
fn the_first_call_is_a_reset_even_of_no_rows() {
    let (main, graph) = virtual_time();
    let (_, table) = graph.table_sink::<u32, u32>([]);
    assert_eq!(all_calls(&table).take(), [[Reset(vec![])]]);

    let log = Log::new();
    let _shown = table.listen_latest_on(&main, with!(log => move |diffs| log.push(diffs.to_vec())));
    main.run_until_stalled();
    assert_eq!(log.take(), [[Reset(vec![])]]);
}

#[test]
fn a_row_that_moves_is_not_removed_and_inserted() {
    let graph = graph();
    let (edit, table) = graph.table_sink((0..100).map(|n| (n, 10 * n)));
    let calls = later_calls(&table.sort_by_key(|_, rank| *rank).window(&graph.constant(10..30)));
    edit.insert(12, 255);
    assert_eq!(calls.take(), [[Move { from: 2, to: 15, key: 12 }, Update { at: 15, key: 12, value: 255 }]]);
}

#[test]
fn many_rows_that_pass_one_are_one_move_of_that() {
    let graph = graph();
    let (edit, table) = graph.table_sink((0..10).map(|n| (n, ())));
    let calls = later_calls(&table);
    edit.edit(|edit| (3..8).fold(edit, |edit, key| edit.move_before(key, Some(2))));
    assert_eq!(calls.take(), [[Move { from: 2, to: 7, key: 2 }]]);
    edit.edit(|edit| edit.move_to(0, 5).move_to(0, 0));
    assert!(calls.take().is_empty());
}

#[test]
fn several_removals_of_one_instant_have_positions_that_hold_in_turn() {
    let graph = graph();
    let (edit, table) = graph.table_sink((0..6).map(|n| (n, ())));
    let calls = later_calls(&table);
    edit.edit(|edit| edit.remove(1).remove(4).remove(2));
    assert_eq!(calls.take(), [[Remove { at: 4, key: 4 }, Remove { at: 2, key: 2 }, Remove { at: 1, key: 1 }]]);
}

#[test]
fn a_reset_stands_in_only_for_diffs_that_outnumber_a_thousand_and_half_the_rows() {
    let graph = graph();
    for (rows, touched, resets) in [(1000, 1000, false), (1001, 1001, true), (4000, 2000, false), (4000, 2001, true)] {
        let (edit, table) = graph.table_sink((0..rows).map(|n| (n, 0)));
        let (mut list, calls) = (table.sample(), later_calls(&table));
        edit.edit(|edit| edit.extend((0..touched).map(|n| (n, 1))));
        let diffs = calls.take().concat();
        assert_eq!(diffs.len(), if resets { 1 } else { touched });
        diffs.iter().for_each(|diff| diff.apply(&mut list));
        assert_eq!(list, table.sample());
    }
}

#[test]
fn a_sort_that_turns_round_is_a_reset_and_one_that_changes_nothing_is_no_call() {
    let graph = graph();
    let (_, table) = graph.table_sink((0..3000).map(|n| (n, ())));
    let (set_descending, descending) = graph.cell_sink(false);
    let sorted = table.sort_with(&descending, |descending, a, b| if *descending { b.0.cmp(a.0) } else { a.0.cmp(b.0) });
    let calls = later_calls(&sorted);
    set_descending.send(true);
    assert_eq!(calls.take(), [[Reset(sorted.sample())]]);
    set_descending.send(true);
    assert!(calls.take().is_empty());
}

#[test]
fn a_late_loop_gets_only_the_net_effect_of_any_number_of_steps() {
    let (main, graph) = virtual_time();
    let (edit, table) = graph.table_sink([(0, 0), (1, 0), (2, 0)]);
    let log = Log::<Vec<Diff<u32, u32>>>::new();
    let _shown = table.listen_latest_on(&main, with!(log => move |diffs| log.push(diffs.to_vec())));
    main.run_until_stalled();
    log.take();

    let come_and_go = || {
        for key in 10..2000 {
            edit.insert(key, 0);
            edit.remove(key);
        }
    };
    come_and_go();
    main.run_until_stalled();
    assert!(log.take().is_empty());

    edit.insert(1, 7);
    edit.insert(3, 0);
    come_and_go();
    edit.remove(0);
    main.run_until_stalled();
    assert_eq!(
        log.take(),
        [[Remove { at: 0, key: 0 }, Insert { at: 2, key: 3, value: 0 }, Update { at: 0, key: 1, value: 7 }]]
    );
}

#[test]
fn a_table_and_a_cell_are_shown_in_one_job_and_a_dropped_listener_is_not() {
    let (main, graph) = virtual_time();
    let (edit, table) = graph.table_sink([]);
    let log = Log::new();
    let rows = table.listen_latest_on(
        &main,
        with!(log, edit => move |diffs| {
            log.push(format!("{diffs:?}"));
            edit.insert('b', ());
        }),
    );
    let _count = table.count().listen_latest_on(&main, with!(log => move |count| log.push(count.to_string())));
    edit.insert('a', ());
    main.handle().post(move || drop(rows));
    main.run_until_stalled();
    assert_eq!(log.take(), ["[Reset([('a', ())])]", "1", "2"]);
}
