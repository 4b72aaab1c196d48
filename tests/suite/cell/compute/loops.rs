//! Computed cells in loops, and beside them.

use seltzer::Cell;

use crate::{
    engine::cycle_messages::nodes_in,
    support::{graph, hear, ms, panic_of, virtual_time, with},
};

#[test]
fn one_may_read_its_loop_and_a_scope_frees_that() {
    let graph = graph();
    let ((click, clicks), scope) = (graph.stream_sink(), graph.scope());
    let count = scope.build(|| {
        graph.loop_cell(|count: &Cell<u32>| {
            let next = graph.compute(with!(count => move |r| r.get(&count) + 1));
            clicks.snapshot(&next, |(), next| *next).hold(0)
        })
    });

    (0..3).for_each(|_| click.send(()));
    assert_eq!(count.sample(), 3);
}

#[test]
fn one_has_no_value_until_every_loop_is_closed() {
    let graph = graph();
    graph.transaction(|| {
        let ((close_a, _a), (close_b, _b)) = (graph.forward_stream::<()>(), graph.forward_stream::<()>());
        let one = graph.compute(|_| 1);
        close_a.close(&graph.never());
        assert!(panic_of(|| one.sample()).contains("has no value"));
        close_b.close(&graph.never());
        assert_eq!(one.sample(), 1);
    });
}

#[test]
fn those_in_a_loop_start_in_the_order_of_their_reads() {
    let graph = graph();
    let (set, number) = graph.cell_sink(1);
    let (first, doubled) = graph.transaction(|| {
        let (close, later) = graph.forward_cell::<u32>();
        let first = graph.compute(with!(later => move |r| r.get(&later) + 1));
        let last = graph.compute(move |r| 10 * r.get(&number));
        let selector = graph.compute(move |_| last.clone());
        close.close(&selector.switch().map(|n| n + 100));
        set.send(2);
        (first, later.map(|n| 2 * n))
    });
    assert_eq!((first.sample(), doubled.sample()), (121, 240));
}

#[test]
fn a_read_is_not_a_delay() {
    let graph = graph();
    let message = panic_of(|| {
        graph.loop_cell(|own: &Cell<u32>| {
            let second = graph.compute(with!(own => move |r| r.get(&own))).named("second");
            graph.compute(move |r| r.get(&second)).named("first")
        })
    });
    assert_eq!(nodes_in(&message), ["compute \"first\"", "loop", "compute \"second\""]);
}

#[test]
fn a_function_may_read_while_a_loop_of_its_own_is_open() {
    let graph = graph();
    let (set, number) = graph.cell_sink(0);
    let (same, deep) = (graph.clone(), number.lift(&number, |a, b| a + b).lift(&number, |a, b| a + b));
    let computed =
        graph.compute(move |r| (r.get(&number) > 0).then(|| r.get(&same.loop_cell(|_| same.constant(r.get(&deep))))));

    set.send(2);
    assert_eq!(computed.sample(), Some(6));
}

#[test]
fn a_throttle_still_delays_a_loop_that_a_switch_closes_through_one() {
    let (main, graph) = virtual_time();
    let ((choose, chosen), scope) = (graph.cell_sink(graph.constant(0)), graph.scope());
    let shown = scope.build(|| chosen.switch());
    let next = graph.compute(with!(shown => move |r| (r.get(&shown) + 1).min(7)));
    let (heard, echo) = (hear(&shown.updates()), next.updates().throttle(ms(10)).hold(5));

    choose.send(echo);
    main.advance(ms(100));
    assert_eq!(heard.take(), [5, 6, 7]);
    choose.send(graph.constant(0));
}
