//! Settling and chaining. A number is the clause of Promises/A+ that the test restates.

use std::{
    sync::{Arc, Mutex, mpsc},
    thread,
};

use seltzer::{Deferred, Error, EventLoop, Promise};

use crate::support::tasks::*;

/// 2.1.1, 2.2.2.2, 2.2.3.2
#[test]
fn no_callback_runs_while_the_promise_is_pending() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (promise, deferred) = promise(&main);
    deferred.inspect(log.end());
    main.run_until_stalled();
    assert!(log.take().is_empty());
    promise.resolve(1);
    main.run_until_stalled();
    assert_eq!(log.take(), ["Ok(1)"]);
}

/// 2.1.2, 2.1.3. Settling takes the promise by value, so only a cancellation can come second.
#[test]
fn a_settled_promise_keeps_its_value_or_its_reason() {
    let main = EventLoop::new();
    for end in [Ok(1), Err(Error::Failed("no".to_string()))] {
        let (promise, deferred) = promise(&main);
        promise.settle(end.clone());
        deferred.cancel_handle().cancel();
        assert_eq!(main.block_on(deferred), end);
    }
}

/// 2.2.2, 2.2.7.4
#[test]
fn a_value_goes_once_to_the_callbacks_for_values_and_past_those_for_errors() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (promise, deferred) = promise(&main);
    let seen = log.clone();
    let chain = deferred.or_else(|_| unreachable!()).map_err(|_| unreachable!()).map(move |value| seen.push(value));
    promise.resolve(7);
    assert_eq!(main.block_on(chain), Ok::<_, Error<()>>(()));
    assert_eq!(log.take(), ["7"]);
}

/// 2.2.3, 2.2.7.3
#[test]
fn an_error_goes_once_to_the_callbacks_for_errors_and_past_those_for_values() {
    let main = EventLoop::new();
    let (promise, deferred) = promise(&main);
    let chain = deferred.map(|_| -> u8 { unreachable!() }).and_then::<u8>(|_| unreachable!()).map_err(|why| why.len());
    promise.reject("four".into());
    assert_eq!(main.block_on(chain), Err(Error::Failed(4)));
}

/// 2.2.4
#[test]
fn callbacks_never_run_inside_resolve_reject_or_then() {
    let (main, log) = (EventLoop::new(), Log::default());
    let ((first, a), (second, b)) = (promise(&main), promise(&main));
    let after_resolve = log.call("a resolved b");
    a.finally(move || {
        second.reject("no".into());
        after_resolve();
    });
    b.finally(log.call("b"));
    first.resolve(1);
    resolved(&main.executor(), 2).finally(log.call("already settled"));
    assert!(log.take().is_empty());
    main.run_until_stalled();
    assert_eq!(log.take(), ["a resolved b", "already settled", "b"]);
}

/// 2.2.6
#[test]
fn callbacks_run_in_the_order_added_even_after_the_chain_has_settled() {
    let (main, log) = (EventLoop::new(), Log::default());
    let chain = resolved(&main.executor(), 1).finally(log.call("1")).finally(log.call("2"));
    main.run_until_stalled();
    chain.finally(log.call("3")).finally(log.call("4"));
    main.run_until_stalled();
    assert_eq!(log.take(), ["1", "2", "3", "4"]);
}

/// 2.2.7.1, 2.3.4
#[test]
fn what_a_callback_returns_settles_the_next_link_and_may_change_its_type() {
    let main = EventLoop::new();
    let chain = resolved(&main.executor(), 20)
        .map_into::<i64>()
        .then(|end| Err::<(), _>(Error::Failed(end.unwrap() + 1)))
        .then(|end| Ok::<_, Error>(format!("{end:?}")));
    assert_eq!(main.block_on(chain).unwrap(), "Err(Failed(21))");
}

/// 2.2.7.2
#[test]
fn a_panic_in_a_callback_is_the_next_ones_error() {
    let (main, log) = (EventLoop::new(), Log::default());
    let chain = resolved(&main.executor(), 1).map(|_| -> i32 { panic!("broken") }).finally(log.call("finally"));
    assert_eq!(panic_of(main.block_on(chain)), "broken");
    assert_eq!(log.take(), ["finally"]);
}

/// 2.3.1
#[test]
fn a_chain_that_is_told_to_wait_for_itself_fails() {
    let (main, log) = (EventLoop::new(), Log::default());
    let own = Arc::new(Mutex::new(None::<Deferred<i32, String>>));
    let slot = own.clone();
    let chain = resolved(&main.executor(), 1).and_then(move |_| slot.lock().unwrap().take().unwrap());
    *own.lock().unwrap() = Some(chain.inspect(log.end()));
    main.run_until_stalled();
    assert!(log.take()[0].contains("would wait for itself"));
}

/// 2.3.2
#[test]
fn a_chain_waits_for_the_one_a_callback_returns_and_takes_its_end() {
    let (main, log) = (EventLoop::new(), Log::default());
    for (end, seen) in [(Ok(2), "Ok(2)"), (Err(Error::Failed("no".to_string())), "Err(Failed(\"no\"))")] {
        let (inner, waited) = promise(&main);
        resolved(&main.executor(), 1).and_then(|_| waited).inspect(log.end());
        main.run_until_stalled();
        assert!(log.take().is_empty());
        inner.settle(end);
        main.run_until_stalled();
        assert_eq!(log.take(), [seen]);
    }
}

/// 2.3.3, with a future as the foreign "thenable".
#[test]
fn a_spawned_future_settles_a_chain_with_its_value_error_or_panic() {
    let main = EventLoop::new();
    let spawn = |work: fn() -> Result<i32, u8>| main.block_on(Deferred::spawn(&main.executor(), async move { work() }));
    assert_eq!(spawn(|| Ok(1)), Ok(1));
    assert_eq!(spawn(|| Err(2)), Err(Error::Failed(2)));
    assert_eq!(panic_of(spawn(|| panic!("three"))), "three");
}

#[test]
fn a_promise_dropped_unsettled_is_abandoned_and_or_else_recovers() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (executor, (promise, deferred)) = (main.executor(), promise(&main));
    let chain = deferred.inspect(log.end()).or_else(move |_| resolved(&executor, 0));
    drop(promise);
    assert_eq!(main.block_on(chain), Ok(0));
    assert_eq!(log.take(), ["Err(Abandoned)"]);
}

#[test]
fn a_value_that_nobody_reads_is_dropped_though_a_cancel_handle_remains() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (promise, deferred) = Promise::<OnDrop>::new(&main.executor());
    let _handle = deferred.cancel_handle();
    drop(deferred);
    promise.resolve(log.on_drop("dropped"));
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn callbacks_run_on_the_scheduler_whichever_thread_settles() {
    let main = EventLoop::new();
    let (promise, deferred) = promise(&main);
    let chain = deferred.map(|_| thread::current().id());
    thread::spawn(|| promise.resolve(1));
    assert_eq!(main.block_on(chain), Ok(thread::current().id()));
}

#[test]
fn a_chain_on_a_thread_pool_runs_unpolled_and_is_awaited_from_elsewhere() {
    let (ran, has_run) = mpsc::channel();
    let chain = resolved(&thread_pool(), 1).map(|n| n + 1).finally(move || ran.send(()).unwrap());
    has_run.recv().unwrap();
    assert_eq!(futures::executor::block_on(chain), Ok(2));
}

#[test]
fn a_scheduler_that_refuses_runs_the_chain_at_once_with_abandoned() {
    let log = Log::default();
    let (promise, deferred) = Promise::<i32>::new(&refusing());
    deferred.map(|_| -> i32 { unreachable!() }).inspect(log.end());
    promise.resolve(1);
    assert_eq!(log.take(), ["Err(Abandoned)"]);
}

#[test]
fn a_long_chain_lets_other_jobs_in() {
    let (main, log) = (EventLoop::new(), Log::default());
    (0..10_000).fold(resolved(&main.executor(), 0), |chain, _| chain.map(|n| n + 1)).finally(log.call("chain"));
    main.handle().post(log.call("job"));
    main.run_until_stalled();
    assert_eq!(log.take(), ["job", "chain"]);
}

#[test]
fn a_deferred_cannot_be_used_after_it_was_awaited() {
    let main = EventLoop::new();
    let mut deferred = resolved(&main.executor(), 1);
    assert_eq!(main.block_on(&mut deferred), Ok(1));
    assert!(panic_message(|| main.block_on(&mut deferred)).contains("after it had been awaited"));
    assert!(panic_message(|| deferred.map(drop)).contains("after it had been awaited"));
}
