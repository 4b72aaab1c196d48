//! `Cell::listen_latest_on`.

use std::{
    cell::Cell,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use seltzer::{EventLoop, Graph};

use crate::support::{Checked, Log, during_a_transaction, virtual_time, with};

#[test]
fn overtaken_values_are_neither_shown_nor_stored() {
    let (ui, graph) = virtual_time();
    let counted = Arc::new(());
    let (input, cell) = graph.cell_sink((0, counted.clone()));
    let shown = Log::new();
    let _listener = cell.listen_latest_on(&ui, with!(shown => move |(number, _)| shown.push(*number)));
    ui.run_until_stalled();
    assert_eq!(shown.take(), [0]);

    (1..=1000).for_each(|number| input.send((number, counted.clone())));
    assert_eq!(Arc::strong_count(&counted), 3, "ours, the cell's and the listener's");
    ui.run_until_stalled();
    assert_eq!(shown.take(), [1000]);
    assert_eq!(Arc::strong_count(&counted), 2);
}

#[test]
fn one_job_calls_every_listener_that_has_something_new() {
    let (ui, graph) = virtual_time();
    let cells = [0, 10, 20].map(|first| graph.cell_sink(first));
    let shown = Log::new();
    let _listeners = cells.each_ref().map(|(_, cell)| cell.listen_latest_on(&ui, shown.writer()));
    ui.run_until_stalled();
    assert_eq!(shown.take(), [0, 10, 20]);

    cells[0].0.send(1);
    cells[2].0.send(21);
    ui.turn(Duration::ZERO);
    assert_eq!(shown.take(), [1, 21]);
}

#[test]
fn a_turn_ends_by_showing_what_is_new_ahead_of_the_jobs_that_it_had_no_time_for() {
    let (ui, graph) = virtual_time();
    let (input, cell) = graph.cell_sink("first");
    let log = Log::new();
    let _listener = cell.listen_latest_on(&ui, log.writer());
    ui.run_until_stalled();

    ui.handle().post(move || input.send("second"));
    ui.handle().post(with!(log => move || log.push("a job")));
    assert!(ui.turn(Duration::ZERO).is_some());
    assert_eq!(log.take(), ["first", "second"]);
    ui.run_until_stalled();
    assert_eq!(log.take(), ["a job"]);
}

#[test]
fn a_turn_ends_although_each_call_makes_something_new_to_show() {
    let (ui, graph) = virtual_time();
    let (input, cell) = graph.cell_sink(0);
    let listener = cell.listen_latest_on(&ui, move |number| input.send(number + 1));
    assert!(ui.turn(Duration::ZERO).is_some());
    assert_eq!(cell.sample(), 2, "one job, and the end of the turn");
    drop(listener);
    ui.run_until_stalled();
}

#[test]
fn a_send_from_one_call_does_not_change_what_the_others_of_that_job_show() {
    let (ui, graph) = virtual_time();
    let (input, cell) = graph.cell_sink(0);
    let shown = Log::new();
    let first = cell.listen_latest_on(&ui, move |number| {
        if *number == 0 {
            input.send(1);
        }
    });
    let _second = cell.listen_latest_on(&ui, shown.writer());
    ui.run_until_stalled();
    assert_eq!(shown.take(), [0, 1]);
    drop(first);
    ui.run_until_stalled();
}

#[test]
fn a_dropped_or_disconnected_listener_shows_nothing_more() {
    let (ui, graph) = virtual_time();
    let (cell, scope, shown) = (graph.constant(1), graph.scope(), Log::new());
    drop(cell.listen_latest_on(&ui, shown.writer()));
    scope.build(|| cell.listen_latest_on(&ui, shown.writer()).detach());
    scope.close();
    ui.run_until_stalled();
    assert!(shown.take().is_empty());
}

#[test]
fn a_panic_in_one_call_is_reported_and_spares_the_rest() {
    let (ui, panics) = (EventLoop::new(), Log::new());
    let graph =
        Checked(Graph::builder().on_panic(with!(panics => move |panic| panics.push(panic.to_string()))).build());
    let (cell, shown) = (graph.constant(1), Log::new());
    let _listeners = [cell.listen_latest_on(&ui, |_| panic!("no widget")), cell.listen_latest_on(&ui, shown.writer())];
    ui.run_until_stalled();
    assert_eq!((panics.take(), shown.take()), (vec!["no widget".into()], vec![1]));
}

#[test]
fn the_loop_does_not_wait_for_another_threads_transaction() {
    let (ui, graph) = virtual_time();
    let (input, cell) = graph.cell_sink(0);
    let shown = Log::new();
    let _listener = cell.listen_latest_on(&ui, shown.writer());
    during_a_transaction(&graph, || input.send(1), || ui.run_until_stalled());
    ui.run_until_stalled();
    assert_eq!(shown.take(), [0, 1]);
}

#[test]
fn a_job_that_comes_between_two_listeners_of_an_instant_shows_neither_until_it_can_show_both() {
    let (ui, graph) = virtual_time();
    let (input, cell) = graph.cell_sink(0);
    let (shown, (entered, has_entered), (go_on, may_go_on)) = (Log::new(), mpsc::channel(), mpsc::channel());
    let _first = cell.listen_latest_on(&ui, shown.writer());
    let _pause = cell.listen(move |number| {
        if *number == 1 {
            entered.send(()).unwrap();
            may_go_on.recv().unwrap()
        }
    });
    let _second = cell.listen_latest_on(&ui, shown.writer());

    let sender = thread::spawn(move || input.send(1));
    has_entered.recv().unwrap();
    ui.run_until_stalled();
    let meanwhile = shown.take();
    go_on.send(()).unwrap();
    sender.join().unwrap();
    ui.run_until_stalled();
    assert_eq!((meanwhile, shown.take()), (vec![], vec![1, 1]));
}

#[test]
fn listeners_agree_after_every_job_while_another_thread_sends_without_a_pause() {
    let (ui, graph) = virtual_time();
    let (input, cell) = graph.cell_sink(0_u64);
    let labels = [(); 3].map(|()| Rc::new(Cell::new(0)));
    let _listeners = labels.clone().map(|label| cell.map(|n| *n).listen_latest_on(&ui, move |n| label.set(*n)));
    let done = Arc::new(AtomicBool::new(false));
    let sender =
        thread::spawn(with!(done => move || (1..).take_while(|_| !done.load(SeqCst)).for_each(|n| input.send(n))));

    while labels[0].get() < 20_000 {
        ui.turn(Duration::ZERO);
        assert!(labels.iter().all(|label| *label == labels[0]), "{labels:?}");
    }
    done.store(true, SeqCst);
    sender.join().unwrap();
    ui.run_until_stalled();
    assert_eq!(labels.map(|label| label.get()), [cell.sample(); 3]);
}
