//! What keeps a node alive, and when it is freed.

use std::sync::Arc;

use seltzer::Graph;

use crate::support::{Log, graph, hear, hear_cell, ms, virtual_time, with};

/// A function that holds `token` for as long as its node lives.
fn holding(token: &Arc<()>) -> impl Fn(&i32) -> i32 + Send + use<> {
    with!(token => move |n| {
        let _held = &token;
        *n
    })
}

fn is_held(token: &Arc<()>) -> bool {
    Arc::strong_count(token) > 1
}

#[test]
fn a_listener_keeps_what_it_reads_and_dropping_it_frees_that_at_once() {
    let graph = graph();
    let ((input, numbers), token) = (graph.stream_sink(), Arc::new(()));
    let heard = hear_cell(&numbers.map(holding(&token)).hold(0).map(|n| n * 2));
    input.send(1);
    assert_eq!(heard.take(), [0, 2]);
    drop(heard);
    assert!(!is_held(&token));
}

#[test]
fn a_snapshot_keeps_its_cell_running() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.snapshot(&numbers.fold(0, |sum, n| sum + n), |_, sum| *sum));
    graph.node_count();
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [0, 1, 3]);
}

#[test]
fn a_watch_and_a_captured_handle_keep_their_cells_running() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let (watch, captured) = (numbers.hold(0).watch(), numbers.hold(0));
    let heard = hear(&numbers.map(move |_| captured.sample()));
    graph.node_count();
    (1..=2).for_each(|n| input.send(n));
    assert_eq!((*watch.load(), heard.take()), (2, vec![0, 1]));
}

#[test]
fn dropping_the_graph_stops_nothing() {
    let (input, numbers) = Graph::new().stream_sink();
    let token = Arc::new(());
    let heard = hear(&numbers.map(holding(&token)));
    drop(numbers);
    input.send(1);
    assert_eq!(heard.take(), [1]);
    drop((input, heard));
    assert!(!is_held(&token));
}

#[test]
fn a_loop_goes_with_the_last_handle_of_its_graph() {
    let token = Arc::new(());
    let (input, numbers) = Graph::new().stream_sink();
    let total = numbers.graph().loop_cell(|total| numbers.map(holding(&token)).snapshot(total, |n, t| n + t).hold(0));
    drop((total, input, numbers));
    assert!(!is_held(&token));
}

#[test]
fn a_handle_dropped_in_a_transaction_is_freed_when_that_ends() {
    let graph = graph();
    let ((input, numbers), token) = (graph.stream_sink(), Arc::new(()));
    let mapped = numbers.map(holding(&token));
    graph.transaction(|| (input.send(1), drop(mapped)));
    assert!(!is_held(&token));
}

#[test]
fn no_firing_and_no_old_value_outlives_its_transaction() {
    let graph = graph();
    let ((input, tokens), first, second) = (graph.stream_sink(), Arc::new(()), Arc::new(()));
    let passed = tokens.map(Arc::clone).or_else(&tokens).defer().route(|_| ()).select(());
    let last = passed.hold(Arc::new(())).map(Arc::clone);
    input.send(first.clone());
    input.send(second.clone());
    assert!(!is_held(&first));
    drop(last);
    assert!(!is_held(&second));
}

#[test]
fn a_switch_lets_go_of_the_branch_that_it_left() {
    let graph = graph();
    let ((_input, numbers), token) = (graph.stream_sink(), Arc::new(()));
    let (choose, chosen) = graph.cell_sink(numbers.map(holding(&token)));
    let _heard = hear(&chosen.switch());
    assert!(is_held(&token));
    choose.send(numbers);
    assert!(!is_held(&token));
}

#[test]
fn an_accumulator_built_with_a_loop_is_freed() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear_cell(&graph.loop_cell(|total| numbers.snapshot(total, |n, total| n + total).hold(0)));
    input.send(1);
    assert_eq!(heard.take(), [0, 1]);
    drop((input, numbers, heard));
    assert_eq!(graph.node_count(), 0);
}

#[test]
fn a_stream_derived_from_a_forward_reference_outlives_the_defining_handle() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let mut derived = None;
    _ = graph.loop_stream(|totals| {
        derived = Some(totals.map(|total| total * 10));
        numbers.snapshot(&totals.hold(0), |n, total| n + total)
    });
    graph.node_count();
    let heard = hear(&derived.take().unwrap());
    graph.node_count();
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [10, 30, 60]);
}

#[test]
fn a_loop_that_only_another_loop_reads_goes_with_it() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let before = graph.node_count();
    let sum = |numbers: seltzer::Stream<i32>| graph.loop_stream(|sums| numbers.snapshot(&sums.hold(0), |n, s| n + s));
    let heard = hear(&sum(sum(numbers.clone())));
    graph.node_count();
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [1, 4, 10]);
    drop(heard);
    assert_eq!(graph.node_count(), before);
}

#[test]
fn abandoned_loops_are_freed_without_being_counted() {
    let graph = graph();
    let ((input, numbers), token) = (graph.stream_sink(), Arc::new(()));
    for n in 0..5_000 {
        _ = graph.loop_cell(|total| numbers.snapshot(total, |n, _| *n).map(holding(&token)).hold(0));
        input.send(n);
    }
    assert!(Arc::strong_count(&token) < 500, "{} loops are left", Arc::strong_count(&token));
}

#[test]
fn an_abandoned_loop_with_a_timer_stops_at_once() {
    let (main, graph) = virtual_time();
    let ((input, starts), calls) = (graph.stream_sink(), Log::new());
    let beat = graph.loop_stream(|beat| starts.or_else(&beat.delay(ms(10)).map(calls.writer())));
    input.send(());
    main.advance(ms(20));
    assert_eq!(calls.take().len(), 2);
    drop(beat);
    main.advance(ms(100));
    assert_eq!((calls.take().len(), main.turn(ms(1))), (0, None));
}
