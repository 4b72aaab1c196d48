//! Misuse, panics and rollback.

use std::panic::{AssertUnwindSafe, catch_unwind};

use seltzer::Cell;

use crate::{
    engine::cycle_messages::nodes_in,
    support::{Log, graph, panic_of, unlucky, with},
};

#[test]
fn a_read_that_bypasses_the_reader_is_misuse() {
    let graph = graph();
    let ((set, number), (_, table)) = (graph.cell_sink(0), graph.table_sink([(1, 1)]));
    assert!(panic_of(|| graph.compute(with!(number => move |_| number.sample()))).contains("`Reader`"));
    assert!(panic_of(|| graph.compute(move |_| table.with(|rows| rows.len()))).contains("`Reader`"));

    let _later = graph.compute(with!(number => move |r| r.get(&number) > 0 && number.with(|n| *n > 0)));
    assert!(panic_of(|| set.send(1)).contains("`Reader`"));
    assert_eq!(number.sample(), 0);
}

#[test]
fn a_function_that_runs_inside_a_read_may_sample() {
    let graph = graph();
    let (set, number) = graph.cell_sink(0);
    let old = number.lift(&number, |n, _| *n).lift(&number, with!(number => move |_, _| number.sample()));
    let both = graph.compute(move |r| (r.get(&number) > 1).then(|| r.get(&old)));

    set.send(1);
    set.send(2);
    assert_eq!(both.sample(), Some(1));
}

#[test]
fn a_cell_of_another_graph_is_refused() {
    let (graph, other) = (graph(), graph());
    let foreign = other.constant(1);
    assert!(panic_of(|| graph.compute(move |r| r.get(&foreign))).contains("two graphs"));
}

#[test]
fn a_failed_transaction_puts_back_what_was_read() {
    let (graph, runs) = (graph(), Log::new());
    let ((set_is_left, is_left), (set_left, left)) = (graph.cell_sink(true), graph.cell_sink(1));
    let (set_right, right) = graph.cell_sink(13);
    let chosen = graph.compute(with!(runs => move |r| {
        runs.push(());
        r.get(if r.get(&is_left) { &left } else { &right })
    }));
    let checked = chosen.map(unlucky);

    assert_eq!(panic_of(|| set_is_left.send(false)), "unlucky");
    runs.take();
    set_right.send(20);
    set_left.send(2);
    assert_eq!((checked.sample(), runs.take().len()), (2, 1));
}

#[test]
fn a_panic_inside_a_read_fails_the_transaction_even_if_it_is_caught() {
    let graph = graph();
    let (set, number) = graph.cell_sink(0);
    let checked = number.lift(&number, |n, _| *n).lift(&number, |n, _| unlucky(n));
    let careful = graph.compute(with!(number => move |r| {
        r.get(&number) > 0 && catch_unwind(AssertUnwindSafe(|| r.get(&checked))).is_ok()
    }));

    assert!(panic_of(|| set.send(13)).contains("caught the panic"));
    assert_eq!(number.sample(), 0);
    set.send(1);
    assert!(careful.sample());
}

#[test]
fn a_cell_that_comes_to_read_itself_fails_as_a_cycle() {
    let graph = graph();
    let (point, target) = graph.cell_sink(graph.constant(0));
    let first = graph.compute(move |r| r.get(&r.get(&target))).named("first");
    let doubled = first.map(|n| 2 * n);
    let second: Cell<i32> = graph.compute(move |r| r.get(&doubled)).named("second");

    assert_eq!(nodes_in(&panic_of(|| point.send(first.clone()))), ["compute \"first\""]);
    assert_eq!(nodes_in(&panic_of(|| point.send(second.clone()))), ["compute \"first\"", "map", "compute \"second\""]);
    point.send(graph.constant(4));
    assert_eq!(second.sample(), 8);
}
