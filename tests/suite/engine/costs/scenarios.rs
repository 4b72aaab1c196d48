//! Each takes a size, checks its own answer, and leaves no node.

mod rewiring;

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::Duration,
};

use seltzer::{Cell, EventLoop, Graph, Scope, Stream, strategy::Queue};

use self::rewiring::*;

type Scenario = fn(usize);

macro_rules! scenarios {
    ($($name:ident,)+) => {
        pub const SCENARIOS: &[(&str, Scenario)] = &[$((stringify!($name), |size| {
            let main = EventLoop::with_virtual_time();
            let graph = Graph::on(&main);
            $name(&graph, size);
            assert_eq!(graph.node_count(), 0);
        })),+];
    };
}

scenarios! {
    rows_of_one_loop_close_in_order,
    rows_of_one_loop_close_in_reverse,
    rows_with_loops_of_their_own_close,
    rows_that_leave_a_loop_behind_close,
    rows_joined_by_a_chain_close,
    rows_between_two_hubs_close,
    forward_references_close_in_order,
    forward_references_close_in_reverse,
    forward_cells_of_one_lift_close,
    separate_loops_are_dropped,
    scopes_close_in_order,
    a_closed_scope_builds_again_and_again,
    listeners_are_dropped_in_order,
    named_and_selected_streams_are_dropped,
    timers_are_dropped,
    switches_move_together,
    cell_switches_each_follow_the_next,
    cell_switches_in_a_chain_turn_around,
    stream_switches_each_follow_the_next,
    stream_switches_follow_the_next_one_by_one,
    a_chain_of_switches_is_put_back,
    a_chain_of_switches_feeds_a_large_view,
    a_flatten_takes_ever_deeper_cells,
    a_switch_takes_ever_deeper_streams,
    forward_references_each_close_with_the_next,
    a_loop_of_many_throttles_closes,
    computed_cells_in_a_chain_turn_around,
    computed_cells_in_a_loop_each_read_the_next,
    a_computed_cell_reads_ever_deeper_cells,
    computed_cells_come_to_read_one_large_total,
    loops_of_pipelines_are_dropped_while_work_waits,
    a_large_transaction_fails,
    a_listener_builds_and_sends_much,
}

fn sum(graph: &Graph, streams: Vec<Stream<usize>>) -> Stream<usize> {
    graph.merge_all(streams, |left, right| left + right)
}

/// A count of the rows that are open, which every row reads. `row` fires 1 for a click.
fn close_rows(
    graph: &Graph,
    size: usize,
    in_reverse: bool,
    row: impl Fn(&Scope, &Stream<()>, &Cell<usize>) -> Stream<usize>,
    join: impl Fn(&Graph, Vec<Stream<usize>>) -> Stream<usize>,
) {
    let (click, clicks) = graph.stream_sink();
    let mut scopes: Vec<_> = (0..size).map(|_| graph.scope()).collect();
    let open =
        graph.loop_cell(|open| join(graph, scopes.iter().map(|scope| row(scope, &clicks, open)).collect()).hold(0));
    if in_reverse {
        scopes.reverse();
    }
    scopes.drain(..size - 3).for_each(drop);
    click.send(());
    assert_eq!(open.sample(), 3);
}

fn plain_row(scope: &Scope, clicks: &Stream<()>, open: &Cell<usize>) -> Stream<usize> {
    scope.build(|| clicks.snapshot(open, |(), _| 0).map(|zero| zero + 1))
}

fn counting_row(clicks: &Stream<()>, open: &Cell<usize>) -> Stream<usize> {
    clicks.graph().loop_cell(|own| clicks.snapshot2(own, open, |(), own, _| own + 1).hold(0)).updates()
}

fn rows_of_one_loop_close_in_order(graph: &Graph, size: usize) {
    close_rows(graph, size, false, plain_row, sum);
}

fn rows_of_one_loop_close_in_reverse(graph: &Graph, size: usize) {
    close_rows(graph, size, true, plain_row, sum);
}

fn rows_with_loops_of_their_own_close(graph: &Graph, size: usize) {
    close_rows(graph, size, false, |scope, clicks, open| scope.build(|| counting_row(clicks, open)), sum);
}

fn rows_that_leave_a_loop_behind_close(graph: &Graph, size: usize) {
    let row = |scope: &Scope, clicks: &_, open: &_| {
        let outside = counting_row(clicks, open);
        scope.build(|| outside.map(|count| *count))
    };
    close_rows(graph, size, false, row, sum);
}

fn rows_joined_by_a_chain_close(graph: &Graph, size: usize) {
    let chain = |graph: &Graph, rows: Vec<Stream<usize>>| {
        rows.iter().fold(graph.never(), |chain, row| chain.merge(row, |left, right| left + right))
    };
    close_rows(graph, size, false, plain_row, chain);
    close_rows(graph, size, true, plain_row, chain);
}

/// Each row reads both hubs, and both read each row.
fn rows_between_two_hubs_close(graph: &Graph, size: usize) {
    let (click, clicks) = graph.stream_sink();
    let mut scopes: Vec<_> = (0..size).map(|_| graph.scope()).collect();
    let open = graph.transaction(|| {
        let ((close_a, a), (close_b, b)) = (graph.forward_cell::<usize>(), graph.forward_cell::<usize>());
        let rows: Vec<_> = scopes.iter().map(|scope| scope.build(|| clicks.snapshot2(&a, &b, |(), _, _| 1))).collect();
        close_a.close(&sum(graph, rows.clone()).hold(0));
        close_b.close(&sum(graph, rows).hold(0));
        b
    });
    scopes.drain(..size - 3).for_each(drop);
    click.send(());
    assert_eq!(open.sample(), 3);
}

fn close_references(graph: &Graph, size: usize, in_reverse: bool) -> Vec<Cell<usize>> {
    graph.transaction(|| {
        let (mut closers, cells): (Vec<_>, Vec<_>) = (0..size).map(|_| graph.forward_cell()).unzip();
        if in_reverse {
            closers.reverse();
        }
        closers.into_iter().for_each(|closer| closer.close(&graph.constant(1)));
        cells
    })
}

fn forward_references_close_in_order(graph: &Graph, size: usize) {
    assert_eq!(close_references(graph, size, false).iter().map(Cell::sample).sum::<usize>(), size);
}

fn forward_references_close_in_reverse(graph: &Graph, size: usize) {
    assert_eq!(close_references(graph, size, true).iter().map(Cell::sample).sum::<usize>(), size);
}

fn forward_cells_of_one_lift_close(graph: &Graph, size: usize) {
    let total = graph.transaction(|| {
        let (closers, cells): (Vec<_>, Vec<_>) = (0..size).map(|_| graph.forward_cell()).unzip();
        let total = graph.lift_all(cells, |all| all.iter().sum::<usize>());
        closers.into_iter().for_each(|closer| closer.close(&graph.constant(1)));
        total
    });
    assert_eq!(total.sample(), size);
}

fn separate_loops_are_dropped(graph: &Graph, size: usize) {
    let ((click, clicks), zero) = (graph.stream_sink(), graph.constant(0));
    let counts: Vec<_> = graph.transaction(|| (0..size).map(|_| counting_row(&clicks, &zero).hold(0)).collect());
    click.send(());
    assert_eq!(counts.into_iter().map(|count| count.sample()).sum::<usize>(), size);
}

fn scopes_close_in_order(graph: &Graph, size: usize) {
    let (input, number) = graph.cell_sink(1);
    let scopes: Vec<_> = (0..size).map(|_| graph.scope()).collect();
    let copies: Vec<_> = scopes.iter().map(|scope| scope.build(|| number.map(|number| *number))).collect();
    drop(scopes);
    input.send(2);
    assert_eq!(copies.into_iter().map(|copy| copy.sample()).sum::<usize>(), size);
}

fn a_closed_scope_builds_again_and_again(graph: &Graph, size: usize) {
    let ((input, number), scope) = (graph.cell_sink(1), graph.scope());
    scope.close();
    let copies: Vec<_> = (0..size).map(|_| scope.build(|| number.map(|number| *number))).collect();
    input.send(2);
    assert_eq!(copies.iter().map(Cell::sample).sum::<usize>(), size);
}

fn listeners_are_dropped_in_order(graph: &Graph, size: usize) {
    let number = graph.constant(1);
    let listeners: Vec<_> = (0..size).map(|_| number.map(|number| *number).listen(|_| ())).collect();
    assert_eq!(graph.node_count(), 1 + 2 * listeners.len());
}

fn named_and_selected_streams_are_dropped(graph: &Graph, size: usize) {
    let (input, numbers) = graph.stream_sink();
    let router = numbers.route(|number| *number);
    let lasts: Vec<_> = (0..size).map(|key| router.select(key).named("selected").hold(0)).collect();
    (0..size).for_each(|number| input.send(number));
    assert!(lasts.into_iter().map(|last| last.sample()).eq(0..size));
}

fn timers_are_dropped(graph: &Graph, size: usize) {
    let (input, numbers) = graph.stream_sink();
    let quiet: Vec<_> = (0..size).map(|_| numbers.debounce(Duration::from_secs(1))).collect();
    input.send(1);
    assert_eq!(graph.node_count(), 1 + quiet.len());
}

fn switches_move_together(graph: &Graph, size: usize) {
    let (one, (choose, chosen)) = (graph.constant(1), graph.cell_sink(graph.constant(0)));
    let total = graph.lift_all((0..size).map(|_| chosen.switch()), |all| all.iter().sum::<usize>());
    choose.send((0..5).fold(one.clone(), |deep, _| deep.lift(&one, |deep, _| *deep)));
    assert_eq!(total.sample(), size);
}

fn loops_of_pipelines_are_dropped_while_work_waits(graph: &Graph, size: usize) {
    let results =
        |inputs: &Stream<usize>| inputs.map_async(Queue::new(), |n, _| async move { Ok::<_, ()>(n) }).results();
    let build = || graph.loop_stream(|all| sum(graph, (0..size).map(|_| results(all)).collect()));
    let loops = (build(), build());
    graph.transaction(|| {
        graph.post(|| ());
        drop(loops);
    });
}

fn a_large_transaction_fails(graph: &Graph, size: usize) {
    let (clicks, zero, mut kept) = (graph.never(), graph.constant(0), Vec::new());
    let body = || {
        kept.extend((0..size).map(|_| counting_row(&clicks, &zero)));
        resume_unwind(Box::new(()))
    };
    assert!(catch_unwind(AssertUnwindSafe(|| graph.transaction(body))).is_err());
    assert_eq!(graph.node_count(), 2 + size);
}

fn a_listener_builds_and_sends_much(graph: &Graph, size: usize) {
    let ((start, starts), (input, total)) = (graph.stream_sink(), graph.cell_sink(0));
    let same = graph.clone();
    let _listener = starts.listen(move |()| {
        for _ in 0..size {
            drop(same.constant(0).listen(|_| ()));
            input.update(|total| *total += 1);
        }
    });
    start.send(());
    assert_eq!(total.sample(), size);
}
