//! The tokio executor and clock.

use std::{future::pending, thread, time::Duration};

use futures::executor::block_on;
use seltzer::{Clock, Error, Executor, Promise};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::{executor::tasks::check_tasks, fiber::hand_off, support::tasks::*};

fn pool() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap()
}

#[test]
fn tasks_on_tokios_pool() {
    check_tasks(&Executor::tokio(pool().handle().clone()));
}

#[test]
fn fibers_on_tokios_pool_lose_no_wake_up() {
    assert_eq!(hand_off(&Executor::tokio(pool().handle().clone()), 5_000), 5_000);
}

#[tokio::test]
async fn the_default_executor_is_the_surrounding_runtime() {
    assert_eq!(Executor::new().execute(async { thread::current().id() }).await, Ok(thread::current().id()));
}

#[tokio::test(start_paused = true)]
async fn a_timeout_is_exact_in_paused_time() {
    let clock = Clock::tokio(Handle::current());
    let (start, (promise, deferred)) = (clock.now(), Promise::<()>::new(&Executor::new()));
    assert_eq!(deferred.timeout(&clock, 3600 * SECOND).await, Err(Error::TimedOut));
    assert_eq!(clock.now() - start, 3600 * SECOND);
    assert!(promise.is_canceled());
}

#[tokio::test(start_paused = true)]
async fn the_clock_follows_paused_time_from_a_thread_outside_the_runtime() {
    let clock = Clock::tokio(Handle::current());
    let start = clock.now();
    tokio::time::advance(60 * SECOND).await;
    let outside = clock.clone();
    let (now, sleep) = thread::spawn(move || (outside.now(), outside.sleep(SECOND))).join().unwrap();
    assert_eq!(now - start, 60 * SECOND);
    sleep.await;
    assert_eq!(clock.now() - start, 61 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn paused_time_stands_still_during_blocking_work() {
    let (clock, executor) = (Clock::tokio(Handle::current()), Executor::new());
    let (start, _timer) = (clock.now(), executor.execute(clock.sleep(SECOND)));
    let on_thread = clock.clone();
    assert_eq!(executor.execute_blocking(move || on_thread.now()).await, Ok(start));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_sets_many_timeouts_without_yielding_gets_every_one() {
    let (clock, executor) = (Clock::tokio(Handle::current()), Executor::new());
    let (_promises, waiting): (Vec<_>, Vec<_>) = (0..1000).map(|_| Promise::<()>::new(&executor)).unzip();
    let times = [Duration::ZERO, SECOND].into_iter().cycle();
    let limited: Vec<_> = waiting.into_iter().zip(times).map(|(chain, time)| chain.timeout(&clock, time)).collect();
    for chain in limited {
        assert_eq!(chain.await, Err(Error::TimedOut));
    }
}

#[test]
fn a_runtime_that_shuts_down_abandons_its_tasks_and_timeouts() {
    let runtime = pool();
    let (executor, clock) = (Executor::tokio(runtime.handle().clone()), Clock::tokio(runtime.handle().clone()));
    let task = executor.execute(pending::<()>());
    let (_promise, deferred) = Promise::<()>::new(&thread_pool());
    let limited = deferred.timeout(&clock, Duration::MAX);
    drop(runtime);
    assert_eq!(block_on(task), Err(Error::Abandoned));
    assert_eq!(block_on(limited), Err(Error::Abandoned));
    assert_eq!(block_on(executor.execute(async {})), Err(Error::Abandoned));
    assert_eq!(block_on(executor.execute_blocking(|| {})), Err(Error::Abandoned));
}
