//! A program that would build nodes without end fails its transaction, and one that only builds many does not.

use seltzer::{Cell, Stream};

use crate::support::{graph, panic_of};

#[test]
fn a_cell_whose_first_value_needs_a_copy_of_itself() {
    fn nest(cell: &Cell<u32>) -> Cell<u32> {
        let same = cell.clone();
        cell.map(move |_| nest(&same)).switch()
    }

    let graph = graph();
    assert!(panic_of(|| nest(&graph.constant(0))).contains("builds nodes without end"));
}

/// At each firing it builds `copies` of itself, which hear that same firing.
fn spawn(events: &Stream<()>, copies: usize) -> Stream<()> {
    let same = events.clone();
    events.map(move |()| (0..copies).for_each(|_| drop(spawn(&same, copies))))
}

#[test]
fn a_stream_that_builds_a_copy_of_itself_at_each_firing() {
    let graph = graph();
    let (input, events) = graph.stream_sink();
    let _spawner = spawn(&events, 1);

    assert!(panic_of(|| input.send(())).contains("limit of 10000 levels"));
    assert_eq!(graph.node_count(), 2);
}

#[test]
#[ignore = "builds two million nodes"]
fn a_stream_that_builds_many_copies_of_itself() {
    let graph = graph();
    let (input, events) = graph.stream_sink();
    let _spawner = spawn(&events, 10);

    assert!(panic_of(|| input.send(())).contains("limit of 2000000 nodes"));
}

#[test]
#[ignore = "builds two million nodes"]
fn children_that_keep_what_they_build() {
    let graph = graph();
    let (input, events) = graph.stream_sink();
    let again = graph.loop_stream(|again| events.or_else(&again.defer()));
    let _chain = again.fold(graph.constant(0), |chain, ()| (0..100).fold(chain.clone(), |chain, _| chain.map(|n| *n)));

    assert!(panic_of(|| input.send(())).contains("limit of 2000000 nodes"));
}

#[test]
#[ignore = "builds two million nodes"]
fn building_that_is_not_recursive_has_no_limit() {
    let graph = graph();
    let ((input, counts), one) = (graph.stream_sink(), graph.constant(1));
    let built = counts.map(move |count| (0..*count).map(|_| one.map(|n| *n)).collect::<Vec<_>>().len()).hold(0);

    input.send(2_100_000);
    assert_eq!(built.sample(), 2_100_000);
}
