//! Nothing recurses on the length or the nesting of a chain. Every test has a 256 KiB stack.

use std::sync::{
    Arc,
    atomic::{AtomicI32, Ordering},
};

use futures::executor::block_on;
use seltzer::{Deferred, Error, EventLoop, Executor, Promise, promise::race};

use crate::support::tasks::*;

const MILLION: i32 = 1_000_000;
/// Leaves 13 bytes of stack for each level, which is less than any call takes.
const DEEP: i32 = 20_000;

fn long(first: Deferred<i32, String>) -> Deferred<i32, String> {
    (0..MILLION).fold(first, |chain, _| chain.map(|n| n + 1))
}

/// Each level's callback returns the next level, and the deepest returns `last`.
fn nested(executor: Executor, levels: i32, last: Deferred<i32, String>) -> Deferred<i32, String> {
    if levels == 0 { last } else { resolved(&executor, 0).and_then(move |_| nested(executor, levels - 1, last)) }
}

#[test]
fn a_million_callbacks_settle() {
    on_small_stack(|| {
        let main = EventLoop::new();
        assert_eq!(main.block_on(long(resolved(&main.executor(), 0))), Ok(MILLION));
    });
}

#[test]
fn a_million_callbacks_cancel() {
    on_small_stack(|| {
        let (main, log) = (EventLoop::new(), Log::default());
        let (_promise, first) = promise(&main);
        long(first).inspect(log.end()).cancel();
        assert_eq!(log.take(), ["Err(Canceled(Requested))"]);
    });
}

#[test]
fn a_million_callbacks_drop_with_their_promise_and_loop() {
    on_small_stack(|| {
        let (main, log) = (EventLoop::new(), Log::default());
        let (promise, first) = promise(&main);
        long(first).inspect(log.end());
        drop((promise, main));
        assert_eq!(log.take(), ["Err(Abandoned)"]);
    });
}

#[test]
fn deeply_nested_and_then_settles_cancels_and_is_abandoned() {
    on_small_stack(|| {
        let main = EventLoop::new();
        let waiting = || {
            let (promise, last) = promise(&main);
            let innermost = last.cancel_handle();
            let chain = nested(main.executor(), DEEP, last);
            main.run_until_stalled();
            (promise, innermost, chain)
        };

        let (promise, _, chain) = waiting();
        promise.resolve(7);
        assert_eq!(block_on(chain), Ok(7));

        let (promise, _, chain) = waiting();
        chain.cancel();
        assert!(promise.is_canceled());

        let (_promise, innermost, chain) = waiting();
        innermost.cancel();
        assert_eq!(block_on(chain), canceled());

        let (_, _, chain) = waiting();
        assert_eq!(block_on(chain), Err(Error::Abandoned));
    });
}

#[test]
fn nested_and_then_settles_on_an_executor_that_runs_tasks_inline() {
    on_small_stack(|| assert_eq!(block_on(nested(inline(), DEEP, resolved(&inline(), 7))), Ok(7)));
}

#[test]
fn nested_races_and_timeouts_settle_and_cancel() {
    on_small_stack(|| {
        let main = EventLoop::with_virtual_time();
        let tower = |base: Deferred<i32, String>| {
            (0..DEEP / 4).fold(base, |chain, _| {
                race(&main.executor(), [chain.timeout(&main.clock(), SECOND)]).then(|end| end?.1)
            })
        };
        assert_eq!(main.block_on(tower(resolved(&main.executor(), 7))), Ok(7));

        let (promise, base) = promise(&main);
        tower(base).cancel();
        assert!(promise.is_canceled());
        assert_eq!(main.turn(SECOND), None);
    });
}

#[test]
fn promises_that_hold_one_another_are_abandoned_in_turn_when_the_scheduler_refuses() {
    on_small_stack(|| {
        let executor = refusing();
        let (last, end) = Promise::<()>::new(&executor);
        let first = (0..DEEP).fold(last, |next, _| {
            let (promise, deferred) = Promise::new(&executor);
            deferred.map(|()| next.resolve(()));
            promise
        });
        first.resolve(());
        assert_eq!(block_on(end), Err(Error::Abandoned));
    });
}

#[test]
fn tasks_that_start_one_another_all_run_on_an_inline_executor() {
    fn relay(executor: Executor, ran: Arc<AtomicI32>) {
        if ran.fetch_add(1, Ordering::Relaxed) < DEEP {
            executor.clone().execute(async move { relay(executor, ran) }).detach();
        }
    }
    on_small_stack(|| {
        let ran = Arc::new(AtomicI32::new(0));
        relay(inline(), ran.clone());
        assert_eq!(ran.load(Ordering::Relaxed), DEEP + 1);
    });
}
