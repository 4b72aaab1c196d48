//! One graph on several threads, and several graphs.

use std::{
    sync::{Arc, Barrier},
    thread,
};

use seltzer::{Cell, CellSink, Graph, Listener, Router, Scope, Stream, StreamSink, Watch};

use crate::support::{Log, during_a_transaction, graph, hear, hear_cell, panic_of, unlucky, with};

const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(Graph, Scope, Listener, Stream<u8>, StreamSink<u8>, Cell<u8>, CellSink<u8>, Watch<u8>, Router<u8, u8>)>();
};

#[test]
fn no_update_is_lost_between_eight_threads() {
    let graph = graph();
    let (input, counter) = graph.cell_sink(0);
    let heard = hear_cell(&counter);
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| (0..10_000).for_each(|_| input.update(|n| *n += 1)));
        }
    });
    assert!(heard.take().into_iter().eq(0..=80_000));
}

#[test]
fn no_other_thread_comes_between_a_transaction_and_its_children_and_posts() {
    let graph = graph();
    let ((input, numbers), (echo, echoes)) = (graph.stream_sink(), graph.stream_sink());
    let _echo = numbers.listen(move |n| echo.send(*n));
    let heard = hear(&numbers.or_else(&numbers.defer()).or_else(&echoes));
    thread::scope(|threads| {
        for thread in 0..4 {
            threads.spawn(with!(input => move || (0..1_000).for_each(|_| input.send(thread))));
        }
    });
    let heard = heard.take();
    assert_eq!(heard.len(), 12_000);
    assert!(heard.chunks(3).all(|three| three == [three[0]; 3]));
}

#[test]
fn a_read_sees_one_state_while_another_thread_sends() {
    let graph = graph();
    let (input, number) = graph.cell_sink(0);
    let negative = number.map(|n| -n);
    thread::scope(|threads| {
        threads.spawn(|| (1..5_000).for_each(|n| input.send(n)));
        (0..5_000).for_each(|_| assert_eq!(graph.read(|| number.sample() + negative.sample()), 0));
    });
}

#[test]
fn dropping_loading_and_debugging_never_wait_for_a_transaction() {
    let graph = graph();
    let ((input, number), log, scope) = (graph.cell_sink(1), Log::new(), graph.scope());
    let (watch, mapped, listener) = (number.watch(), number.map(|n| n * 2), number.updates().listen(log.writer()));
    let scoped = scope.build(|| number.map(|n| n * 3));
    let work = || {
        assert_eq!(*watch.load(), 1);
        assert!(!graph.in_transaction());
        assert!(format!("{mapped:?} {:?}", *graph).contains("Cell"));
        drop((mapped.clone(), mapped, listener, scope));
    };
    during_a_transaction(&graph, || input.send(2), work);
    let last = scoped.sample();
    input.send(3);
    assert_eq!((log.take(), scoped.sample()), (vec![], last));
}

#[test]
fn a_handle_dropped_during_another_threads_transaction_is_freed_when_that_ends() {
    let graph = graph();
    let token = Arc::new(());
    let cell = graph.constant(token.clone());
    during_a_transaction(&graph, || (), || drop(cell));
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn graphs_share_no_lock() {
    let (busy, free) = (graph(), graph());
    let (input, number) = free.cell_sink(1);
    during_a_transaction(&busy, || (), || input.send(2));
    assert_eq!(number.sample(), 2);
}

#[test]
fn a_send_into_another_graph_waits_until_this_one_is_left() {
    let (here, there) = (graph(), graph());
    let ((input, numbers), (relay, relayed), log) = (here.stream_sink::<i32>(), there.stream_sink(), Log::new());
    let _relay = numbers.listen(move |n| (relay.send(n * 10), relay.send(n * 100)).0);
    let _listeners = [numbers.defer().listen(log.writer()), relayed.listen(log.writer())];
    input.send(1);
    assert_eq!(log.take(), [1, 10, 100]);
}

#[test]
fn a_panic_in_the_other_graph_reaches_the_first_sender() {
    let (here, there) = (graph(), graph());
    let ((input, numbers), (relay, relayed)) = (here.stream_sink(), there.stream_sink());
    let _relay = numbers.listen(move |n| (relay.send(*n), relay.send(n + 1)).0);
    let heard = hear(&relayed.map(unlucky));
    assert_eq!(panic_of(|| input.send(13)), "unlucky");
    assert_eq!(heard.take(), [14]);
}

#[test]
fn two_graphs_that_send_to_each_other_from_two_threads_do_not_deadlock() {
    let graphs = [graph(), graph()];
    let sinks = graphs.each_ref().map(|graph| graph.stream_sink::<bool>().0);
    let both_inside = Arc::new(Barrier::new(2));
    let _relays = [0, 1].map(|n| {
        let (other, both_inside) = (sinks[1 - n].clone(), both_inside.clone());
        sinks[n].stream().filter(|first| *first).listen(move |_| {
            both_inside.wait();
            other.send(false);
        })
    });
    let heard = sinks.each_ref().map(|sink| hear(&sink.stream()));
    thread::scope(|threads| {
        for sink in &sinks {
            threads.spawn(|| sink.send(true));
        }
    });
    assert_eq!(heard.map(|heard| heard.take()), [[true, false]; 2]);
}

#[test]
fn a_callback_reads_another_graph_through_a_watch_and_drops_its_handles() {
    let (here, there) = (graph(), graph());
    let ((input, numbers), foreign) = (here.stream_sink(), Log::new());
    let watch = there.constant(10).watch();
    foreign.push(there.constant(0));
    let heard = hear(&numbers.map(move |n| {
        drop(foreign.take());
        n + *watch.load()
    }));
    input.send(1);
    assert_eq!(heard.take(), [11]);
}
