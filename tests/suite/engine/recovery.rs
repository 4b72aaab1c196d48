//! A graph stays sound when a scope, a failure or a renumbering changes it under the nodes that remain.

use std::{
    panic::panic_any,
    sync::{Arc, Mutex},
};

use seltzer::{Cell, Stream, table::Edit};

use crate::support::tasks::OnDrop;
use crate::support::{Log, graph, hear, panic_of, unlucky, with};

fn bad_drop() -> OnDrop {
    OnDrop::new(|| panic!("bad drop"))
}

#[test]
fn what_is_left_of_a_loop_when_a_scope_closes_is_freed_though_it_is_still_a_loop() {
    let graph = graph();
    let scope = graph.scope();
    let inside = graph.transaction(|| {
        let (close, forward) = graph.forward_stream::<i32>();
        let inside = scope.build(|| forward.map(|n| n + 1));
        close.close(&forward.or_else(&inside).defer());
        inside
    });
    scope.close();
    assert_eq!(graph.node_count(), 1);
    drop(inside);
}

#[test]
fn joins_run_once_and_in_order_after_the_deep_part_of_a_graph_has_gone() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink::<u32>();
    let deep = (0..500).fold(numbers.clone(), |chain, _| chain.or_else(&numbers));
    let (choose, chosen) = graph.cell_sink(deep);
    let sum = (0..3).fold(chosen.switch(), |sum, _| sum.map(|n| n * 10).merge(&numbers, |l, r| l + r));
    let heard = hear(&sum);
    choose.send(numbers.clone());
    graph.check_invariants();
    input.send(1);
    assert_eq!(heard.take(), [1111]);
}

#[test]
fn a_cell_whose_first_value_panicked_never_runs_again_nor_does_a_switch_on_it() {
    let (graph, calls) = (graph(), Log::new());
    let (input, number) = graph.cell_sink(13);
    let sum = graph.transaction(|| {
        let (close, forward) = graph.forward_cell();
        let sum = forward.lift(&forward, with!(calls => move |n, _| (calls.push(*n), unlucky(n)).1));
        assert_eq!(panic_of(|| close.close(&number)), "unlucky");
        sum
    });
    let (choose, chosen) = graph.cell_sink(sum.clone());
    let shown = chosen.switch();
    input.send(1);
    choose.send(number.clone());
    input.send(2);
    assert_eq!(calls.take(), [13]);
    for cell in [sum, shown] {
        assert!(panic_of(|| cell.sample()).starts_with("this cell has no value"));
    }
}

#[test]
fn a_cell_switch_that_failed_to_start_takes_no_input_later() {
    let (graph, other) = (graph(), graph());
    let (choose, chosen) = graph.cell_sink(other.constant(1));
    let _switch = graph.transaction(|| {
        let (close, forward) = graph.forward_cell::<Cell<i32>>();
        let switch = forward.switch();
        assert!(panic_of(|| close.close(&chosen)).starts_with("handles of two graphs"));
        switch
    });
    choose.send(other.constant(2));
    choose.send(graph.constant(3));
}

#[test]
fn a_stream_switch_that_failed_to_start_takes_no_input_later() {
    let (graph, other) = (graph(), graph());
    let (choose, chosen) = graph.cell_sink(other.never());
    let _switch = graph.transaction(|| {
        let (close, forward) = graph.forward_cell::<Stream<i32>>();
        let switch = forward.switch();
        assert!(panic_of(|| close.close(&chosen)).starts_with("handles of two graphs"));
        switch
    });
    choose.send(other.never());
    choose.send(graph.never());
}

#[test]
fn an_edit_is_undone_though_its_transaction_fails_before_the_table_has_run() {
    let graph = graph();
    let (input, table) = graph.table_sink([("tea", 1)]);
    let body = || {
        input.send(Edit::new().insert("cola", 2));
        unlucky(&13)
    };
    assert_eq!(panic_of(|| graph.transaction(body)), "unlucky");
    input.send(Edit::new().insert("milk", 3));
    assert_eq!(table.sample(), [("tea", 1), ("milk", 3)]);
}

#[test]
fn a_switch_that_a_failed_instant_built_and_moved_stays_disconnected() {
    let graph = graph();
    let ((input, number), other) = (graph.cell_sink(1), graph.constant(13));
    let (choose, chosen) = graph.cell_sink(number);
    let mut kept = None;
    let body = || {
        kept = Some(chosen.switch().map(unlucky));
        choose.send(other.clone());
    };
    assert_eq!(panic_of(|| graph.transaction(body)), "unlucky");
    graph.check_invariants();
    input.send(2);
    assert_eq!(kept.unwrap().sample(), 1);
}

#[test]
fn a_send_that_is_replaced_is_dropped_after_the_commit() {
    let graph = graph();
    let (input, cell) = graph.cell_sink((0, None));
    let body = || {
        input.send((1, Some(Arc::new(Mutex::new(bad_drop())))));
        input.send((2, None));
    };
    assert_eq!(panic_of(|| graph.transaction(body)), "bad drop");
    assert_eq!(cell.sample().0, 2);
}

#[test]
fn a_second_panic_whose_payload_panics_as_it_is_dropped_stops_no_listener() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let _listeners = [numbers.listen(|_| panic!("first")), numbers.listen(|_| panic_any(bad_drop()))];
    let heard = hear(&numbers);
    assert_eq!(panic_of(|| input.send(1)), "first");
    assert_eq!(heard.take(), [1]);
}

#[test]
fn counting_nodes_in_a_transaction_frees_none_before_its_end() {
    let graph = graph();
    let cell = graph.constant(1);
    assert_eq!(graph.transaction(|| (drop(cell), graph.node_count()).1), 1);
    assert_eq!(graph.node_count(), 0);
}
