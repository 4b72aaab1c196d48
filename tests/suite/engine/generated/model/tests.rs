//! The model against answers worked out from the semantics.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    rc::Rc,
};

use super::{Graph, Listener, Stream, StreamSink, Value};

fn sink<T: Value>(graph: &Graph) -> (StreamSink<T>, Stream<T>) {
    graph.stream_sink_with(|_, later| later)
}

fn record<T: Value>(stream: &Stream<T>) -> (Rc<RefCell<Vec<T>>>, Listener) {
    let heard = Rc::new(RefCell::new(Vec::new()));
    (heard.clone(), stream.listen(move |value| heard.borrow_mut().push(value.clone())))
}

#[test]
fn a_snapshot_sees_the_old_value_and_a_lift_the_new_ones() {
    let graph = Graph::new();
    let (input, numbers) = sink(&graph);
    let last = numbers.hold(0);
    let (old, _old) = record(&numbers.snapshot(&last, |_, last| *last));
    let (new, _new) = record(&last.lift(&last.map(|n| n * 10), |a, b| a + b).updates());
    input.send(1);
    input.send(2);
    assert_eq!((old.take(), new.take()), (vec![0, 1], vec![11, 22]));
}

#[test]
fn a_stream_switch_is_late_and_a_cell_switch_is_prompt() {
    let graph = Graph::new();
    let (input, numbers) = sink(&graph);
    let tens = numbers.map(|n| n * 10);
    let (streams, _streams) = record(&numbers.map_to(tens.clone()).hold(numbers.clone()).switch());
    let (cells, _cells) = record(&numbers.map_to(tens.hold(0)).hold(graph.constant(0)).switch().updates());
    input.send(1);
    input.send(2);
    assert_eq!((streams.take(), cells.take()), (vec![1, 20], vec![10, 20]));
}

#[test]
fn children_run_depth_first_and_equal_times_are_simultaneous() {
    let graph = Graph::new();
    let (input, lists) = sink::<Vec<i32>>(&graph);
    let items = lists.split();
    let hundreds = lists.map_to(100).defer();
    let (heard, _heard) = record(&items.merge(&hundreds, |a, b| a + b).or_else(&items.map(|n| -n).defer()));
    input.send(vec![1, 2]);
    assert_eq!(heard.take(), [101, -1, 2, -2]);
}

#[test]
fn a_node_built_by_a_function_takes_the_firing_that_built_it() {
    let graph = Graph::new();
    let (input, numbers) = sink(&graph);
    let source = numbers.clone();
    let shown = numbers.map(move |_| source.hold(0)).hold(graph.constant(0)).switch();
    input.send(1);
    assert_eq!(shown.sample(), 1);
}

#[test]
fn a_failed_instant_changes_nothing_and_discards_its_posts() {
    let graph = Graph::new();
    let (input, numbers) = sink(&graph);
    let total = numbers.fold(0, |total, n| total + n);
    let _fragile = numbers.map(|&n| if n == 13 { resume_unwind(Box::new(())) } else { n });
    let again = input.clone();
    let failing = || {
        input.send(13);
        graph.post(move || again.send(100));
    };
    assert!(catch_unwind(AssertUnwindSafe(|| graph.transaction(failing))).is_err());
    input.send(1);
    assert_eq!(total.sample(), 1);
}

#[test]
fn a_loop_lives_while_any_part_is_needed() {
    let graph = Graph::new();
    let (input, clicks) = sink(&graph);
    let mut doubled = None;
    graph.loop_cell(|count| {
        doubled = Some(count.map(|n| n * 2));
        clicks.snapshot(count, |(), n| n + 1).hold(0)
    });
    assert_eq!(graph.live_nodes().len(), 5);
    input.send(());
    assert_eq!(doubled.take().map(|cell| cell.sample()), Some(2));
    assert_eq!(graph.live_nodes(), [("stream sink", 1)].into());
}

#[test]
fn only_a_scope_frees_a_loop_that_a_closure_holds() {
    let graph = Graph::new();
    let scope = graph.scope();
    scope.build(|| {
        graph.loop_cell(|count| {
            let count = count.clone();
            graph.never().map(move |()| count.sample()).hold(0)
        })
    });
    assert_eq!(graph.live_nodes().len(), 4);
    scope.close();
    assert_eq!(graph.live_nodes().len(), 0);
}
