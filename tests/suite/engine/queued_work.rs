//! Work that has to wait its turn: what comes first, and who hears of its panic.

use std::sync::{Arc, Mutex};

use seltzer::{Graph, Panic};

use crate::support::tasks::OnDrop;
use crate::support::{Checked, Log, during_a_transaction, graph, hear, panic_of, virtual_time, with};

#[test]
fn a_post_to_another_graph_runs_once_the_thread_has_left_this_one() {
    let (here, there, log) = (graph(), graph(), Log::new());
    here.transaction(|| {
        there.post(with!(log => move || log.push("posted")));
        log.push("body");
    });
    assert_eq!(log.take(), ["body", "posted"]);
}

#[test]
fn the_panic_of_a_body_goes_before_that_of_what_it_posted() {
    let graph = graph();
    let fail_twice = || {
        graph.post(|| panic!("second"));
        panic!("first")
    };
    assert_eq!(panic_of(|| graph.transaction(fail_twice)), "first");
}

#[test]
fn a_listeners_transaction_keeps_its_sends_if_it_catches_the_panic_of_a_nested_one() {
    let graph = graph();
    let ((start, starts), (input, numbers)) = (graph.stream_sink(), graph.stream_sink());
    let (heard, same) = (hear(&numbers), graph.0.clone());
    let _listener = starts.listen(move |()| {
        same.transaction(|| {
            input.send(1);
            panic_of(|| same.transaction(|| panic!("nested")));
        });
    });
    start.send(());
    assert_eq!(heard.take(), [1]);
}

#[test]
fn a_drop_that_was_left_to_another_thread_panics_to_on_panic() {
    let panics = Log::new();
    let report = with!(panics => move |panic: &Panic| panics.push(panic.message().to_owned()));
    let graph = Checked(Graph::builder().on_panic(report).build());
    let cell = graph.constant(Arc::new(Mutex::new(OnDrop::new(|| panic!("bad drop")))));
    during_a_transaction(&graph, || (), || drop(cell));
    assert_eq!(panics.take(), ["bad drop"]);
}

#[test]
fn calls_of_listen_on_keep_their_places_among_the_other_jobs_of_the_loop() {
    let ((main, graph), log) = (virtual_time(), Log::new());
    let (input, numbers) = graph.stream_sink();
    let _listener = numbers.listen_on(&main, log.writer());
    input.send(1);
    main.handle().post(with!(log => move || log.push(2)));
    input.send(3);
    main.run_until_stalled();
    assert_eq!(log.take(), [1, 2, 3]);
}
