//! Tables and their rows while scopes close, and while other work waits its turn.

use std::future::pending;

use seltzer::{Cell, Load, Table, strategy::Parallel};

use crate::{
    support::{Log, graph, on_small_stack, virtual_time, with},
    table::mirror::keys,
};

#[test]
fn a_childs_table_keeps_its_last_rows_when_closing_the_parent_changes_the_source() {
    let (main, graph) = virtual_time();
    let ((input, inputs), parent) = (graph.stream_sink::<u32>(), graph.scope());
    let work = parent.build(|| inputs.map_async(Parallel::new(), |_, _| pending::<Result<(), ()>>()));
    let (items, child) = (work.table(), parent.child());
    let shown = child.build(|| items.map(|_, item| *item.input()).filter(|_, input| *input > 1));
    (1..=3).for_each(|n| input.send(n));
    main.run_until_stalled();
    let last = shown.sample();

    parent.close();
    main.run_until_stalled();
    assert_eq!((items.sample().len(), last.len()), (0, 2));
    assert_eq!(shown.sample(), last);
}

#[test]
fn rows_do_not_hear_work_that_was_queued_behind_the_close_of_their_tables_scope() {
    let graph = graph();
    let ((tick, ticks), (_, table), scope) = (graph.stream_sink::<()>(), graph.table_sink([(1, ())]), graph.scope());
    let log = Log::new();
    let _rows = scope.build(|| table.per_row(with!(log => move |_, _| ticks.listen(log.writer()).detach())));
    graph.transaction(|| {
        scope.close();
        graph.post(move || tick.send(()));
    });
    assert_eq!(log.take(), []);
}

#[test]
fn closing_a_scope_ends_the_loading_of_rows_while_its_tables_still_follow_them() {
    let (main, graph) = virtual_time();
    let ((_, table), scope) = (graph.table_sink([(1, 1), (2, 2)]), graph.scope());
    let cache = graph.cache().run(|_: u32, _| pending::<Result<(), ()>>());
    let shown = scope.build(|| {
        let fetched = table.per_row(move |&key, value| match key {
            1 => cache.get(key),
            _ => value.resource(|_: u32, _| pending()).state(),
        });
        fetched.flatten().map(|_, load| Load::is_loading(load))
    });
    main.run_until_stalled();
    assert_eq!(shown.sample(), [(1, true), (2, true)]);

    scope.close();
    main.run_until_stalled();
    assert_eq!(shown.sample(), [(1, false), (2, false)]);
}

#[test]
fn a_rows_table_keeps_its_last_rows_when_the_close_goes_on_to_change_the_source() {
    let (main, graph) = virtual_time();
    let ((input, inputs), (edit, sections), scope) = (graph.stream_sink::<u32>(), graph.table_sink([]), graph.scope());
    let (rows, _work) = scope.build(|| {
        let rows = sections.per_row(|_: &(), items: Cell<Table<_, u32>>| items.sample().filter(|_, _| true));
        let work = inputs.map_async(Parallel::new(), |_, _| pending::<Result<(), ()>>());
        edit.insert((), work.table().map(|_, item| *item.input()));
        (rows, work)
    });
    input.send(7);
    main.run_until_stalled();
    let (shown, source) = (rows.sample().remove(0).1, sections.sample().remove(0).1);

    scope.close();
    main.run_until_stalled();
    assert_eq!((keys(&source).len(), shown.sample()[0].1), (0, 7));
}

#[test]
fn rows_within_rows_close_at_any_depth_on_a_threads_small_stack() {
    /// A level of a tree, whose one row comes when `depth` passes it, and holds the next level.
    fn level(depth: &Cell<u32>, number: u32, log: &Log<u32>) {
        let row = depth.to_table(move |depth| if *depth > number { vec![((), ())] } else { vec![] });
        depth.updates().listen(log.writer()).detach();
        row.per_row(with!(depth, log => move |(), _| level(&depth, number + 1, &log))).count().listen(|_| ()).detach();
    }

    on_small_stack(|| {
        let graph = graph();
        let ((grow, depth), scope, log) = (graph.cell_sink(0), graph.scope(), Log::new());
        scope.build(|| level(&depth, 0, &log));
        (1..300).for_each(|depth| grow.send(depth));
        log.take();
        graph.transaction(|| {
            scope.close();
            graph.post(move || grow.send(0));
        });
        assert!(log.take().is_empty());
    });
}
