//! Cancellation is synchronous, and reaches the whole chain.

use std::{future::pending, sync::mpsc};

use futures::executor::block_on;
use seltzer::{
    Deferred, Error, EventLoop, Promise,
    promise::{all, all_settled, race},
};

use crate::support::tasks::*;

const CANCELED: &str = "Err(Canceled(Requested))";

/// A pending chain that logs `name` when it is canceled.
fn watched(main: &EventLoop, log: &Log, name: &'static str) -> (Promise<i32, String>, Deferred<i32, String>) {
    let (promise, deferred) = promise(main);
    promise.on_cancel(log.call(name));
    (promise, deferred)
}

#[test]
fn the_hook_then_each_callback_has_run_and_captures_are_gone_when_cancel_returns() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (promise, deferred) = watched(&main, &log, "hook");
    let capture = log.on_drop("capture dropped");
    deferred
        .map(move |_| -> i32 { unreachable!("{:p}", &capture) })
        .then(|_| Ok::<_, Error<String>>("recovered"))
        .or_else(|_| unreachable!())
        .inspect(log.end())
        .finally(log.call("finally"))
        .cancel();
    assert_eq!(log.take(), ["hook", "capture dropped", CANCELED, "finally"]);
    assert!(promise.is_canceled());

    promise.on_cancel(log.call("late hook"));
    promise.resolve(1);
    main.run_until_stalled();
    assert_eq!(log.take(), ["late hook"]);
}

#[test]
fn cancel_after_resolve_still_stops_callbacks_that_have_not_run() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (promise, deferred) = watched(&main, &log, "hook");
    let handle = deferred.cancel_handle();
    let chain = deferred.inspect(log.end());
    promise.resolve(1);
    handle.cancel();
    assert_eq!(log.take(), [CANCELED]);
    assert_eq!(main.block_on(chain), canceled());
}

#[test]
fn a_hook_is_dropped_uncalled_when_the_promise_settles() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (promise, _deferred) = promise(&main);
    let capture = log.on_drop("dropped");
    promise.on_cancel(move || unreachable!("{:p}", &capture));
    promise.resolve(1);
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn cancel_reaches_the_promise_that_and_then_waits_for() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (_inner, waited) = watched(&main, &log, "inner hook");
    let waited = waited.finally(log.call("inner finally"));
    let chain = resolved(&main.executor(), 1).and_then(|_| waited).finally(log.call("outer finally"));
    main.run_until_stalled();
    chain.cancel();
    assert_eq!(log.take(), ["inner hook", "inner finally", "outer finally"]);
}

#[test]
fn cancel_reaches_through_race_all_and_timeout() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    let executor = main.executor();
    let (_promises, mut members): (Vec<_>, Vec<_>) =
        ["a", "b", "c"].map(|name| watched(&main, &log, name)).into_iter().unzip();
    let last = all_settled(&executor, members.pop()).map(drop).widen();
    let first_two = all(&executor, members).map(drop);
    race(&executor, [first_two, last]).timeout(&main.clock(), SECOND).inspect(log.end()).cancel();
    assert_eq!(log.take(), ["a", "b", "c", CANCELED]);
    assert_eq!(main.turn(SECOND), None);
}

#[test]
fn a_handle_taken_early_cancels_what_was_built_on_its_chain() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    let ((_first, a), (_second, b)) = (watched(&main, &log, "a"), watched(&main, &log, "b"));
    let handle = a.cancel_handle();
    all(&main.executor(), [a.timeout(&main.clock(), SECOND), b]).inspect(log.end());
    handle.cancel();
    assert_eq!(log.take(), ["a", "b", CANCELED]);
    assert_eq!(main.turn(SECOND), None);
}

#[test]
fn the_losers_of_a_race_are_canceled_with_it_even_before_its_turn() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (_loser, slow) = watched(&main, &log, "loser");
    race(&main.executor(), [slow, resolved(&main.executor(), 1)]).inspect(log.end()).cancel();
    assert_eq!(log.take(), ["loser", CANCELED]);
}

#[test]
fn a_callback_running_on_another_thread_finishes_and_the_rest_are_canceled_there() {
    let log = Log::default();
    let ((entered, has_entered), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel());
    let (inner, waited) = Promise::<i32, String>::new(&thread_pool());
    inner.on_cancel(log.call("inner hook"));
    let chain = resolved(&thread_pool(), 1)
        .and_then(move |_| {
            entered.send(()).unwrap();
            may_go_on.recv().unwrap();
            waited
        })
        .inspect(log.end());
    has_entered.recv().unwrap();
    chain.cancel_handle().cancel();
    assert!(log.take().is_empty());
    go_on.send(()).unwrap();
    assert_eq!(block_on(chain), canceled());
    assert_eq!(log.take(), ["inner hook", CANCELED]);
}

#[test]
fn a_callback_may_cancel_its_own_chain() {
    let main = EventLoop::new();
    let first = resolved(&main.executor(), 1);
    let handle = first.cancel_handle();
    let chain = first.finally(move || handle.cancel()).map(|_| -> i32 { unreachable!() });
    assert_eq!(main.block_on(chain), canceled());
}

#[test]
fn panics_in_a_hook_a_callback_and_a_drop_do_not_stop_a_cancellation() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (promise, deferred) = promise(&main);
    promise.on_cancel(|| panic!("hook"));
    promise.on_cancel(log.call("second hook"));
    let bomb = OnDrop::new(|| panic!("drop"));
    deferred.map(move |_| drop(bomb)).finally(|| panic!("callback")).inspect(log.end()).cancel();
    assert_eq!(log.take(), ["second hook", CANCELED]);
}

#[test]
fn a_hook_may_settle_its_own_promise_to_no_effect() {
    let main = EventLoop::new();
    let (promise, deferred) = promise(&main);
    let (give, take) = mpsc::channel::<Promise<i32, String>>();
    promise.on_cancel(move || take.recv().unwrap().resolve(1));
    give.send(promise).unwrap();
    deferred.cancel_handle().cancel();
    assert_eq!(main.block_on(deferred), canceled());
}

#[test]
fn cancel_on_drop_follows_the_chain_and_the_races_it_joins() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (_promise, deferred) = watched(&main, &log, "hook");
    let chain = race(&main.executor(), [deferred.cancel_on_drop().map(|n| n + 1).timeout(&main.clock(), 99 * SECOND)]);
    assert!(log.take().is_empty());
    drop(chain);
    assert_eq!(log.take(), ["hook"]);
}

#[test]
fn canceling_a_spawned_future_has_its_executor_drop_it() {
    let (main, log) = (EventLoop::new(), Log::default());
    let capture = log.on_drop("future dropped");
    let chain = Deferred::<()>::spawn(&main.executor(), async move {
        let _capture = capture;
        pending().await
    });
    main.run_until_stalled();
    chain.cancel();
    main.run_until_stalled();
    assert_eq!(log.take(), ["future dropped"]);
}
