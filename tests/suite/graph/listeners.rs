//! When listeners run, what they see, and when they stop.

use std::{cell::RefCell, rc::Rc, thread};

use crate::support::{Log, graph, hear, hear_cell, virtual_time, with};

#[test]
fn a_listener_samples_the_new_values_of_every_cell() {
    let graph = graph();
    let ((input, numbers), log) = (graph.stream_sink(), Log::new());
    let last = numbers.hold(0);
    let deep = last.lift(&last.map(|n| n * 10), |a, b| a + b);
    let _listener = numbers.listen(with!(log => move |_| log.push((last.sample(), deep.sample()))));
    input.send(2);
    assert_eq!(log.take(), [(2, 22)]);
}

#[test]
fn listeners_of_one_stream_keep_their_order_as_others_come_and_go() {
    let graph = graph();
    let ((input, inputs), log) = (graph.stream_sink(), Log::new());
    let listen = |n| inputs.listen(with!(log => move |()| log.push(n)));
    let mut listeners: Vec<_> = (0..6).map(listen).collect();
    drop((listeners.remove(3), listeners.remove(0)));
    listeners.push(listen(6));
    input.send(());
    assert_eq!(log.take(), [1, 2, 4, 5, 6]);
}

#[test]
fn the_whole_order_is_the_same_in_every_run() {
    let run = || {
        let graph = graph();
        let ((input, numbers), log) = (graph.stream_sink::<u32>(), Log::new());
        let router = numbers.route(|n| *n);
        let branch =
            |n: u32| if n.is_multiple_of(3) { numbers.clone() } else { router.select(n % 2).or_else(&numbers) };
        let _listeners: Vec<_> = (0..30).map(|n| branch(n).map_to(n).listen(log.writer())).collect();
        input.send(1);
        log.take()
    };
    let first = run();
    assert_eq!(first.len(), 30);
    (0..5).for_each(|_| assert_eq!(run(), first));
}

#[test]
fn a_listener_dropped_by_an_earlier_one_is_not_called() {
    let graph = graph();
    let ((input, inputs), slot, log) = (graph.stream_sink(), Log::new(), Log::new());
    let _first = inputs.listen(with!(slot => move |_| drop(slot.take())));
    slot.push(inputs.listen(log.writer()));
    input.send(1);
    assert!(log.take().is_empty());
}

#[test]
fn a_listener_dropped_in_the_body_is_not_called() {
    let graph = graph();
    let ((input, inputs), log) = (graph.stream_sink(), Log::new());
    let listener = inputs.listen(log.writer());
    graph.transaction(|| {
        input.send(1);
        drop(listener);
    });
    assert!(log.take().is_empty());
}

#[test]
fn a_listener_drops_itself_and_finishes_its_call() {
    let graph = graph();
    let ((input, lists), slot, log) = (graph.stream_sink::<Vec<i32>>(), Log::new(), Log::new());
    slot.push(lists.split().listen(with!(slot, log => move |n| {
        drop(slot.take());
        log.push(*n);
    })));
    input.send(vec![1, 2]);
    assert_eq!(log.take(), [1]);
}

#[test]
fn what_a_listener_builds_takes_nothing_of_the_instant_being_reported() {
    let graph = graph();
    let ((input, numbers), built) = (graph.stream_sink(), Log::new());
    let last = numbers.hold(0);
    let _builder = numbers.once().listen(with!(numbers, built => move |_| {
        built.push((numbers.fold(0, |sum, n| sum + n), last.map(|n| n * 10), hear(&numbers), hear_cell(&last)));
    }));
    input.send(1);
    let (sum, tens, firings, values) = built.take().remove(0);
    assert_eq!((sum.sample(), tens.sample(), firings.take(), values.take()), (0, 10, vec![], vec![1]));
    input.send(2);
    assert_eq!((sum.sample(), tens.sample(), firings.take(), values.take()), (2, 20, vec![2], vec![2]));
}

#[test]
fn a_listener_added_by_a_function_hears_that_instant() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let added = Log::new();
    let _adder = numbers.once().map(with!(numbers, added => move |_| added.push(hear(&numbers))));
    input.send(1);
    assert_eq!(added.take()[0].take(), [1]);
}

#[test]
fn a_detached_listener_goes_on_without_its_handle() {
    let graph = graph();
    let ((input, numbers), log, scope) = (graph.stream_sink(), Log::new(), graph.scope());
    scope.build(|| numbers.map(|n| n * 2).listen(log.writer()).detach());
    graph.node_count();
    input.send(1);
    assert_eq!(log.take(), [2]);
}

#[test]
fn listen_on_calls_on_the_loops_thread_in_order() {
    let (main, graph) = virtual_time();
    let (input, number) = graph.cell_sink(0);
    let seen = Rc::new(RefCell::new(Vec::new()));
    let _listener =
        number.listen_on(&main, with!(seen => move |n| seen.borrow_mut().push((*n, thread::current().id()))));
    thread::spawn(move || (1..=2).for_each(|n| input.send(n))).join().unwrap();
    assert!(seen.borrow().is_empty());
    main.run_until_stalled();
    assert_eq!(seen.take(), [0, 1, 2].map(|n| (n, thread::current().id())));
}

#[test]
fn the_listen_on_calls_of_one_transaction_arrive_in_one_job() {
    let (main, graph) = virtual_time();
    let ((input, inputs), log) = (graph.stream_sink(), Log::new());
    let _first = inputs.listen_on(&main, with!(log => move |()| log.push("call")));
    let handle = main.handle();
    let _between = inputs.listen(with!(log => move |()| handle.post(with!(log => move || log.push("job")))));
    let _second = inputs.listen_on(&main, with!(log => move |()| log.push("call")));
    input.send(());
    main.run_until_stalled();
    let order = log.take();
    assert!(order == ["call", "call", "job"] || order == ["job", "call", "call"], "{order:?}");
}

#[test]
fn dropping_a_listen_on_stops_calls_that_are_already_queued() {
    let (main, graph) = virtual_time();
    let ((input, numbers), log) = (graph.stream_sink(), Log::new());
    let listener = numbers.listen_on(&main, log.writer());
    input.send(1);
    main.run_until_stalled();
    input.send(2);
    drop(listener);
    main.run_until_stalled();
    assert_eq!(log.take(), [1]);
}

#[test]
fn a_listen_on_closure_is_dropped_on_its_own_thread() {
    struct Local(Log<thread::ThreadId>, Rc<()>);
    impl Drop for Local {
        fn drop(&mut self) {
            self.0.push(thread::current().id());
        }
    }
    let (main, graph) = virtual_time();
    let drops = Log::new();
    let local = Local(drops.clone(), Rc::new(()));
    let listener = graph.never().listen_on(&main, move |()| drop((local.0.clone(), local.1.clone())));
    thread::spawn(move || drop(listener)).join().unwrap();
    main.run_until_stalled();
    assert_eq!(drops.take(), [thread::current().id()]);
}
