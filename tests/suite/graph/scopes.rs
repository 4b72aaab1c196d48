//! What closing a scope ends, and what it leaves alone.

use std::{convert::Infallible, future::pending, sync::Arc};

use seltzer::{Promise, fiber::Fiber};

use crate::support::{Log, graph, hear, hear_cell, ms, panic_of, unlucky, virtual_time, with};

#[test]
fn after_closing_streams_are_silent_and_cells_keep_their_last_value() {
    let graph = graph();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let (doubled, last, inside) = scope.build(|| (numbers.map(|n| n * 2), numbers.hold(0), hear(&numbers)));
    let (outside, unrelated, watch) = (hear(&doubled), hear(&numbers), last.watch());
    input.send(1);
    scope.close();
    input.send(2);
    assert_eq!((inside.take(), outside.take(), unrelated.take()), (vec![1], vec![2], vec![1, 2]));
    assert_eq!((last.sample(), *watch.load()), (1, 1));
}

#[test]
fn nothing_panics_on_what_a_closed_scope_built() {
    let graph = graph();
    let scope = graph.scope();
    let ((input, numbers), (setter, number)) = scope.build(|| (graph.stream_sink::<i32>(), graph.cell_sink(1)));
    let router = scope.build(|| numbers.route(|n| *n));
    scope.close();
    scope.close();
    let (firings, values) = (hear(&numbers.or_else(&router.select(2))), hear_cell(&number.map(|n| n * 10)));
    input.send(2);
    setter.send(2);
    setter.update(|n| *n += 1);
    assert_eq!((firings.take(), values.take(), number.sample()), (vec![], vec![10], 1));
}

#[test]
fn what_a_closed_scope_builds_or_keeps_ends_at_once() {
    let graph = graph();
    let ((input, numbers), scope, log) = (graph.stream_sink(), graph.scope(), Log::new());
    scope.close();
    let last = scope.build(|| numbers.hold(0));
    scope.keep(numbers.listen(log.writer()));
    input.send(1);
    assert_eq!((last.sample(), log.take()), (0, vec![]));
}

#[test]
fn dropping_the_last_clone_closes() {
    let graph = graph();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let (last, clone) = (scope.build(|| numbers.hold(0)), scope.clone());
    drop(scope);
    input.send(1);
    drop(clone);
    input.send(2);
    assert_eq!(last.sample(), 1);
}

#[test]
fn a_scope_takes_what_its_functions_build_later() {
    let graph = graph();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let holds = hear(&scope.build(|| numbers.map(with!(numbers => move |_| numbers.hold(0)))));
    let unscoped = hear(&numbers.map(with!(numbers => move |_| numbers.hold(0))));
    input.send(1);
    scope.close();
    input.send(2);
    assert_eq!((holds.take()[0].sample(), unscoped.take()[0].sample()), (1, 2));
}

#[test]
fn closing_in_a_transaction_lets_that_instant_finish() {
    let graph = graph();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let last = scope.build(|| numbers.hold(0));
    graph.transaction(|| (scope.close(), input.send(1)));
    input.send(2);
    assert_eq!(last.sample(), 1);
}

#[test]
fn a_close_is_not_lost_with_a_failed_transaction() {
    let graph = graph();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let (last, _fragile) = (scope.build(|| numbers.hold(0)), numbers.map(unlucky));
    panic_of(|| graph.transaction(|| (scope.close(), input.send(13))));
    input.send(2);
    assert_eq!(last.sample(), 0);
}

#[test]
fn a_scope_frees_a_loop_whose_closure_holds_it() {
    let graph = graph();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let before = graph.node_count();
    let total =
        scope.build(|| graph.loop_cell(|total| numbers.map(with!(total => move |n| n + total.sample())).hold(0)));
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(total.sample(), 6);
    drop(total);
    assert!(graph.node_count() > before);
    scope.close();
    assert_eq!(graph.node_count(), before);
}

#[test]
fn a_scope_stored_in_its_own_node_can_close_itself() {
    let graph = graph();
    let ((input, numbers), scope, log) = (graph.stream_sink(), graph.scope(), Log::new());
    let last = with!(scope, log => move |n: &i32| (log.push(*n), scope.close()).0);
    scope.build(|| numbers.listen(last).detach());
    drop(scope);
    (1..=2).for_each(|n| input.send(n));
    assert_eq!(log.take(), [1]);
}

#[test]
fn a_selected_stream_belongs_to_the_routers_scope() {
    let graph = graph();
    let ((input, numbers), owner, caller) = (graph.stream_sink(), graph.scope(), graph.scope());
    let router = owner.build(|| numbers.route(|n| n % 2));
    let heard = hear(&caller.build(|| router.select(1)));
    caller.close();
    input.send(1);
    owner.close();
    input.send(3);
    assert_eq!(heard.take(), [1]);
}

#[test]
fn closing_stops_timers() {
    let (main, graph) = virtual_time();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let timed = scope.build(|| graph.interval(ms(10)).map_to(0).or_else(&numbers.delay(ms(5))));
    let heard = hear(&timed);
    input.send(1);
    scope.close();
    main.run_until_stalled();
    assert_eq!(main.turn(ms(1)), None);
    main.advance(ms(50));
    assert!(heard.nothing());
}

#[test]
fn closing_ends_kept_listeners_and_scopes() {
    let graph = graph();
    let ((input, numbers), outer, inner, log) = (graph.stream_sink(), graph.scope(), graph.scope(), Log::new());
    let last = inner.build(|| numbers.hold(0));
    outer.keep(numbers.listen(log.writer()));
    outer.keep(inner.clone());
    input.send(1);
    outer.close();
    input.send(2);
    assert_eq!((log.take(), last.sample()), (vec![1], 1));
}

#[test]
fn closing_cancels_kept_chains() {
    let (main, graph) = virtual_time();
    let (scope, log) = (graph.scope(), Log::new());
    let [(first, kept), (second, by_handle)] = ["deferred", "handle"].map(|name| {
        let (promise, deferred) = Promise::<(), Infallible>::new(&main.executor());
        promise.on_cancel(with!(log => move || log.push(name)));
        (promise, deferred)
    });
    scope.keep(kept);
    scope.keep(by_handle.cancel_handle());
    main.run_until_stalled();
    assert!(!first.is_canceled() && !second.is_canceled());
    scope.close();
    let mut canceled = log.take();
    canceled.sort();
    assert_eq!(canceled, ["deferred", "handle"]);
}

#[test]
fn a_kept_chain_leaves_the_scope_when_it_settles() {
    let (main, graph) = virtual_time();
    let (scope, value) = (graph.scope(), Arc::new(()));
    let (promise, deferred) = Promise::<_, Infallible>::new(&main.executor());
    scope.keep(deferred);
    promise.resolve(value.clone());
    main.run_until_stalled();
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn closing_cancels_kept_tasks_and_fibers() {
    let (main, graph) = virtual_time();
    let (scope, token) = (graph.scope(), Arc::new(()));
    let forever = |token: Arc<()>| async move {
        pending::<()>().await;
        drop(token);
    };
    scope.keep(main.executor().execute(forever(token.clone())));
    let mut fiber = Fiber::new(&main.executor(), with!(token => move |_| forever(token)));
    fiber.start();
    scope.keep(fiber);
    main.run_until_stalled();
    assert_eq!(Arc::strong_count(&token), 3);
    scope.close();
    main.run_until_stalled();
    assert_eq!(Arc::strong_count(&token), 1);
}
