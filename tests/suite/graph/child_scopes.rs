//! `Scope::child` and `Scope::on_close`.

use std::{sync::Arc, thread};

use seltzer::Graph;

use crate::support::{Checked, Log, graph, on_small_stack, with};

#[test]
fn a_child_closes_with_its_parent_before_any_other_work() {
    let graph = graph();
    let ((input, numbers), parent) = (graph.stream_sink(), graph.scope());
    let child = parent.child();
    let grandchild = child.child();
    let last = grandchild.build(|| numbers.hold(0));
    input.send(1);
    graph.read(|| {
        parent.close();
        input.send(2);
    });
    assert_eq!(last.sample(), 1);
}

#[test]
fn a_child_closes_with_its_last_clone_and_leaves_its_parent_open() {
    let graph = graph();
    let ((input, numbers), parent) = (graph.stream_sink(), graph.scope());
    let child = parent.child();
    let lasts = [&parent, &child].map(|scope| scope.build(|| numbers.hold(0)));
    drop(child);
    input.send(1);
    assert_eq!(lasts.map(|last| last.sample()), [1, 0]);
}

#[test]
fn the_child_of_a_closed_scope_is_closed() {
    let graph = graph();
    let ((input, numbers), log) = (graph.stream_sink(), Log::new());
    let child = graph.scope().child();
    let late = child.child();
    late.on_close(with!(log => move || log.push("closed")));
    assert_eq!(log.take(), ["closed"]);
    let last = late.build(|| numbers.hold(0));
    input.send(1);
    assert_eq!(last.sample(), 0);
}

#[test]
fn functions_are_called_once_in_order_with_the_graph_unlocked() {
    let graph = graph();
    let (parent, log, cell) = (graph.scope(), Log::new(), graph.constant(7));
    let child = parent.child();
    for (scope, name) in [(&parent, "first"), (&child, "child"), (&parent, "second")] {
        scope.on_close(
            with!(log, cell => move || log.push((name, thread::spawn(move || cell.sample()).join().unwrap()))),
        );
    }
    graph.transaction(|| parent.close());
    assert_eq!(log.take(), [("child", 7), ("first", 7), ("second", 7)]);
    parent.close();
    drop((parent, child));
    assert_eq!(log.take(), []);
}

#[test]
fn a_panic_in_one_function_is_reported_and_spares_the_rest() {
    let log = Log::new();
    let graph = Checked(Graph::builder().on_panic(with!(log => move |panic| log.push(panic.to_string()))).build());
    let (scope, kept) = (graph.scope(), Arc::new(()));
    scope.on_close(|| panic!("first"));
    scope.on_close(with!(log, kept => move || log.push(format!("second {kept:?}"))));
    scope.close();
    assert_eq!(log.take(), ["first", "second ()"]);
    assert_eq!(Arc::strong_count(&kept), 1);
}

#[test]
fn a_long_line_of_children_closes_without_recursion() {
    on_small_stack(|| {
        let graph = graph();
        let scopes =
            Vec::from_iter(std::iter::successors(Some(graph.scope()), |scope| Some(scope.child())).take(20_000));
        let log = Log::new();
        scopes[scopes.len() - 1].on_close(with!(log => move || log.push(())));
        scopes[0].close();
        assert_eq!(log.take().len(), 1);
    });
}

#[test]
fn closed_children_leave_nothing_in_their_parent() {
    let graph = graph();
    let parent = graph.scope();
    drop(parent.child());
    let heap = allocation_counter::measure(|| drop(Vec::from_iter((0..10_000).map(|_| parent.child()))));
    assert!(heap.bytes_current < 4096, "{heap:?}");
}
