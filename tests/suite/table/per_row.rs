//! A part of a graph for each row.

mod recursive_views;

use seltzer::table::Edit;

use crate::{
    support::{Log, graph, hear, panic_of, unlucky, with},
    table::mirror::keys,
};

/// Logs when it is dropped, which a row's closures are when its scope closes.
struct Closing(Log<String>, u32);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.push(format!("{} closed", self.1));
    }
}

#[test]
fn a_row_is_built_once_and_closes_after_the_listeners() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(1, 'a')]);
    let log = Log::new();
    let rows = table.per_row(with!(log => move |key, value| {
        let closing = Closing(log.clone(), *key);
        value.listen(move |value| closing.0.push(format!("{} is {value}", closing.1))).detach();
        value
    }));
    let _heard =
        rows.changes().listen(with!(log => move |changes| log.push(format!("{} touched", changes.iter().len()))));
    assert_eq!(log.take(), ["1 is a"]);

    edit.insert(1, 'b');
    assert_eq!(log.take(), ["1 is b"]);
    edit.insert(2, 'c');
    assert_eq!(log.take(), ["1 touched", "2 is c"]);
    edit.edit(|edit| edit.move_to(2, 0));
    assert_eq!((keys(&rows), log.take().len()), (vec![2, 1], 0));

    let first = rows.with(|rows| rows.get(&1).unwrap().clone());
    edit.remove(1);
    assert_eq!(log.take(), ["1 touched", "1 closed"]);
    edit.insert(1, 'z');
    assert_eq!(first.sample(), 'b');
}

#[test]
fn a_rows_cell_does_not_keep_the_rows_alive() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(1, 'a')]);
    let rows = table.per_row(|_, value| value);
    let cell = rows.sample().remove(0).1;
    drop(rows);
    edit.insert(1, 'b');
    assert_eq!(cell.sample(), 'a');
}

#[test]
fn a_window_that_jumps_builds_only_where_it_lands() {
    let graph = graph();
    let (_, table) = graph.table_sink((0..10_000).map(|n| (n, ())));
    let (scroll, positions) = graph.cell_sink(0..3);
    let built = Log::new();
    let _rows = table.window(&positions).per_row(with!(built => move |key, _| built.push(*key)));
    let nodes = graph.node_count();
    scroll.send(5000..5003);
    scroll.send(5001..5004);
    assert_eq!((built.take(), graph.node_count()), (vec![0, 1, 2, 5000, 5001, 5002, 5003], nodes));
}

#[test]
fn a_function_that_panics_half_way_leaves_no_row_behind() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(0, 0)]);
    let log = Log::new();
    let rows = table.per_row(with!(log => move |key, value| {
        let closing = Closing(log.clone(), *key);
        value.updates().listen(move |_| closing.0.push("heard".into())).detach();
        value.map(unlucky)
    }));
    let nodes = graph.node_count();

    assert_eq!(panic_of(|| edit.edit(|edit| edit.remove(0).insert(1, 1).insert(2, 13).insert(3, 3))), "unlucky");
    assert_eq!(log.take(), ["1 closed", "2 closed"]);
    assert_eq!((keys(&rows), graph.node_count()), (vec![0], nodes));
    edit.insert(0, 5);
    assert_eq!((rows.flatten().sample(), log.take()), (vec![(0, 5)], vec!["heard".to_string()]));
}

#[test]
fn a_row_that_has_gone_is_not_revived_by_a_child_instant() {
    let graph = graph();
    let (input, scripts) = graph.stream_sink::<Vec<Edit<u32, char>>>();
    let rows = scripts.split().to_table([(1, 'a')]).per_row(|_, value| value);
    let old = rows.sample().remove(0).1;
    input.send(vec![Edit::new().remove(1), Edit::new().insert(1, 'b'), Edit::new().insert(1, 'c')]);
    assert_eq!((old.sample(), rows.flatten().sample()), ('a', vec![(1, 'c')]));
}

#[test]
fn merged_rows_are_those_from_before_the_instant_in_their_order() {
    let graph = graph();
    let (tick, ticks) = graph.stream_sink::<u32>();
    let (edit, table) = graph.table_sink([(1, ()), (2, ())]);
    let heard = hear(&table.reverse().per_row(move |&key, _| ticks.map(move |n| n * key)).merge_rows());
    graph.transaction(|| {
        edit.edit(|edit| edit.remove(1).insert(3, ()));
        tick.send(10);
    });
    tick.send(1);
    assert_eq!(heard.take(), [[(2, 20), (1, 10)], [(3, 3), (2, 2)]]);
}

#[test]
fn each_section_can_have_a_table_of_its_own() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(1, 'a')]);
    let groups = table.group_by(|_, letter| *letter);
    let sections = groups.count().per_row(move |letter, _| groups.get(*letter).to_cell()).flatten();
    edit.edit(|edit| edit.insert(2, 'b').insert(1, 'b').insert(3, 'c'));
    assert_eq!(sections.sample(), [('b', [(1, 'b'), (2, 'b')].into()), ('c', [(3, 'c')].into())]);
}

#[test]
fn merged_rows_are_as_they_were_after_a_panic_and_whole_when_built_in_the_middle_of_an_instant() {
    let graph = graph();
    let ((tick, ticks), (edit, table), made) = (graph.stream_sink::<i32>(), graph.table_sink([(1, ())]), Log::new());
    let streams = table.per_row(move |&key, _| ticks.map(move |n| n * key));
    let early = hear(&streams.merge_rows().map(|rows| rows.iter().map(|(_, n)| unlucky(n)).collect::<Vec<_>>()));
    let _builder = streams.changes().map(with!(streams, made => move |_| made.push(hear(&streams.merge_rows()))));
    let swap_and_tick = |n| graph.transaction(|| (edit.edit(|edit| edit.remove(1).insert(2, ())), tick.send(n)));

    assert_eq!(panic_of(|| swap_and_tick(13)), "unlucky");
    made.take();
    swap_and_tick(5);
    tick.send(3);
    assert_eq!(early.take(), [[5], [6]]);
    assert_eq!(made.take()[0].take(), [[(1, 5)], [(2, 6)]]);
}
