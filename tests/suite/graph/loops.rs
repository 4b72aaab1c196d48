//! Forward references and feedback.

use crate::support::{graph, hear, hear_cell, ms, virtual_time, with};

#[test]
fn a_cell_feeds_back_through_a_snapshot() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let total = graph.loop_cell(|total| numbers.snapshot(total, |n, total| n + total).hold(0));
    let heard = hear_cell(&total);
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [0, 1, 3, 6]);
}

#[test]
fn a_stream_feeds_back_through_a_gate() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&graph.loop_stream(|passed| numbers.gate(&passed.map(|n| *n < 2).hold(true))));
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [1, 2]);
}

#[test]
fn a_stream_feeds_back_through_defer_and_split() {
    let graph = graph();
    let (input, starts) = graph.stream_sink::<u32>();
    let countdown = hear(&graph.loop_stream::<u32>(|n| starts.or_else(&n.filter_map(|n| n.checked_sub(1)).defer())));
    let tree = hear(&graph.loop_stream(|n| starts.or_else(&n.map(|&n| (0..n).collect::<Vec<_>>()).split())));
    input.send(3);
    assert_eq!(countdown.take(), [3, 2, 1, 0]);
    assert_eq!(tree.take(), [3, 0, 1, 0, 2, 0, 1, 0]);
}

#[test]
fn a_stream_feeds_back_through_a_time_operator() {
    let (main, graph) = virtual_time();
    let (input, starts) = graph.stream_sink();
    let heard = hear(&graph.loop_stream(|n| starts.or_else(&n.map(|n| n + 1).delay(ms(10)))));
    input.send(0);
    main.advance(ms(35));
    assert_eq!(heard.take(), [0, 1, 2, 3]);
}

#[test]
fn everything_but_sampling_works_on_an_open_loop() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let heard = graph.transaction(|| {
        let (close, forward) = graph.forward_cell::<i32>();
        let tens = forward.map(|n| n * 10);
        let lifted = tens.lift(&forward, |a, b| a + b).dedup();
        let switched = forward.map(with!(tens => move |_| tens.clone())).switch();
        let streams = forward.map(with!(tens => move |_| tens.updates())).switch();
        let heard =
            [hear_cell(&forward), hear(&tens.values()), hear_cell(&lifted), hear_cell(&switched), hear(&streams)];
        close.close(&number);
        heard
    });
    input.send(2);
    assert_eq!(heard.map(|heard| heard.take()), [vec![1, 2], vec![10, 20], vec![11, 22], vec![10, 20], vec![20]]);
}

#[test]
fn a_closed_loop_can_be_sampled_in_the_same_transaction() {
    let graph = graph();
    graph.transaction(|| {
        let ((close_a, a), (close_b, b)) = (graph.forward_cell::<i32>(), graph.forward_cell::<i32>());
        let shown = a.map(|a| a + 1);
        close_a.close(&b.map(|b| b * 10));
        close_b.close(&graph.constant(4));
        assert_eq!((shown.sample(), a.sample(), b.sample()), (41, 40, 4));
    });
}

#[test]
fn two_cells_are_defined_in_terms_of_each_other() {
    let graph = graph();
    let (tick, ticks) = graph.stream_sink();
    let heard = graph.transaction(|| {
        let ((close_a, a), (close_b, b)) = (graph.forward_cell(), graph.forward_cell());
        close_a.close(&ticks.snapshot(&b, |(), b| *b).hold(0));
        close_b.close(&ticks.snapshot2(&a, &b, |(), a, b| a + b).hold(1));
        hear_cell(&a)
    });
    (0..6).for_each(|_| tick.send(()));
    assert_eq!(heard.take(), [0, 1, 1, 2, 3, 5, 8]);
}

#[test]
fn a_forward_stream_fires_in_the_transaction_that_closes_it() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = graph.transaction(|| {
        input.send(1);
        let (close, forward) = graph.forward_stream();
        let heard = hear(&forward.merge(&numbers, |l, r| l + r));
        close.close(&numbers.merge(&numbers, |l, r| l * 10 + r * 100));
        heard
    });
    assert_eq!(heard.take(), [111]);
}

#[test]
fn loops_built_inside_a_switch_go_on_with_only_the_sinks_and_the_listener_kept() {
    let graph = graph();
    let ((click, clicks), (restart, start)) = (graph.stream_sink(), graph.cell_sink(0));
    let counters = start
        .map(move |&start| clicks.graph().loop_cell(|count| clicks.snapshot(count, |(), count| count + 1).hold(start)));
    let heard = hear_cell(&counters.switch());
    drop((start, counters));
    for start in [10, 20] {
        graph.node_count();
        click.send(());
        restart.send(start);
    }
    click.send(());
    assert_eq!(heard.take(), [0, 1, 10, 11, 20, 21]);
}

#[test]
fn a_loop_built_by_a_function_takes_the_instant_that_built_it() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let totals = numbers.map(with!(numbers => move |_| {
        numbers.graph().loop_cell(|total| numbers.snapshot(total, |n, total| n + total).hold(100))
    }));
    let shown = totals.hold(graph.constant(0)).switch();
    input.send(5);
    assert_eq!(shown.sample(), 105);
}
