//! How much tables allocate, and that they give it back.

use std::cmp::Reverse;

use allocation_counter::measure;
use seltzer::{Graph, Listener, TableSink};

use crate::support::{graph, virtual_time};

/// With its key it is 40 bytes.
type Mail = [u64; 4];

fn mail(id: u64) -> (u64, Mail) {
    (id, [id.wrapping_mul(0x9e37_79b9_7f4a_7c15), id, 0, 0])
}

fn inbox(graph: &Graph, size: u64) -> (TableSink<u64, Mail>, Listener) {
    let (edit, mails) = graph.table_sink((0..size).map(mail));
    let sorted = mails.filter(|_, mail| mail[1] % 10 != 0).sort_by_key(|_, mail| Reverse(mail[0]));
    (edit, sorted.window(&graph.constant(0..50)).listen(|_| ()))
}

#[test]
fn a_row_of_40_bytes_takes_at_most_200_however_it_came() {
    let (graph, size, mut kept) = (graph(), 33_000, Vec::new());
    let at_once = measure(|| kept.push(inbox(&graph, size)));
    let one_by_one = measure(|| {
        kept.push(inbox(&graph, 0));
        (0..size).map(mail).for_each(|(id, mail)| kept[1].0.insert(id, mail));
    });
    for bytes in [at_once, one_by_one].map(|counts| counts.bytes_current / size as i64) {
        assert!(bytes <= 200, "{bytes} bytes a row");
    }
}

#[test]
fn an_edit_allocates_nothing_in_the_steady_state() {
    let graph = graph();
    let (edit, _shown) = inbox(&graph, 1000);
    let edits = |rounds: std::ops::Range<u64>| {
        for round in rounds {
            let (id, date) = (round * 7 % 1000, mail(round % 2000).1[0]);
            edit.update(id, move |mail| mail[0] = date);
            graph.transaction(|| {
                edit.remove(1000 + round % 500);
                edit.insert(1000 + (round + 100) % 500, mail(round % 2000).1);
            });
        }
    };
    edits(0..6000);
    assert_eq!(measure(|| edits(6000..8000)).count_total, 0);
}

#[test]
fn a_table_that_shrinks_gives_its_memory_back_whichever_rows_stay() {
    let graph = graph();
    let (edit, _shown) = inbox(&graph, 0);
    let groups = edit.table().map(|_, mail| mail[1]).group_by(|id, _| id / 2);
    let _views = (groups.count(), groups.get(0));
    let counts = measure(|| {
        edit.edit(|edit| edit.extend((0..40_000).map(mail)));
        (0..20_000).for_each(|id| edit.remove(id));
        edit.edit(|edit| edit.retain(|id, _| id % 1000 == 999));
    });
    assert!(counts.bytes_max > 4_000_000 && counts.bytes_current < 150_000, "{counts:?}");
}

#[test]
fn trees_and_combined_tables_give_their_memory_back() {
    let graph = graph();
    let (edit, mails) = graph.table_sink::<u64, Mail>([]);
    let tree = mails.tree(|id, _| (*id > 0).then_some(id / 10));
    let _trees = (tree.visible(&mails.map(|_, _| ())), tree.roll_up(|_, _| 1, |a, b| a + b), tree.detached());
    let _combined = (
        mails.union(&mails, |_, mail, _| *mail),
        mails.flat_map(|_, mail| vec![((), *mail)]),
        mails.overlay(&mails.map(|id, _| seltzer::table::Edit::new().remove(id + 1))),
        graph.table_sink([((), mails.clone())]).1.concat(),
        mails.reduce(|id, _| *id, |a, b| a + b),
    );
    let counts = measure(|| {
        edit.edit(|edit| edit.extend((0..20_000).map(mail)));
        edit.edit(|edit| edit.retain(|id, _| id % 1000 == 999));
    });
    assert!(counts.bytes_max > 10_000_000 && counts.bytes_current < 300_000, "{counts:?}");
}

#[test]
fn many_edits_that_move_no_row_leave_no_room_behind_in_a_sort() {
    let graph = graph();
    let (edit, mails) = graph.table_sink((0..20_000).map(mail));
    let _sorted = mails.sort_by_key(|id, _| id.to_string());
    let counts = measure(|| edit.edit(|edit| edit.extend((0..20_000).map(mail))));
    assert!(counts.bytes_current < 150_000, "{counts:?}");
}

#[test]
fn a_window_of_a_large_table_is_small_and_so_is_what_is_made_of_it() {
    let graph = graph();
    let (_, mails) = graph.table_sink((0..50_000).map(mail));
    let mut kept = None;
    let counts = measure(|| kept = Some(mails.window(&graph.constant(49_900..50_000)).map(|_, mail| *mail)));
    assert!(counts.bytes_current < 20_000, "{counts:?}");
}

#[test]
fn a_loop_that_does_not_run_has_little_stored_up_for_it() {
    let (main, graph) = virtual_time();
    let (edit, mails) = graph.table_sink((0..10).map(mail));
    let _shown = mails.listen_latest_on(&main, |_| ());
    let counts = measure(|| {
        for (id, mail) in (10..20_000).map(mail) {
            edit.edit(|edit| edit.insert(id, mail).remove(id - 10));
        }
    });
    assert!(counts.bytes_max < 100_000, "{counts:?}");
}

#[test]
fn a_burst_of_closed_tables_leaves_nothing_in_their_source() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(0, ())]);
    let counts = measure(|| {
        let scope = graph.scope();
        let closed: Vec<_> = scope.build(|| (0..20_000).map(|_| table.reverse()).collect());
        scope.close();
        edit.remove(0);
        drop(closed);
    });
    assert!(counts.bytes_current < 100_000, "{} bytes are left", counts.bytes_current);
}
