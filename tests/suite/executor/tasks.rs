//! Tasks behave alike on every executor.

use std::{future::pending, sync::mpsc, thread, time::Duration};

use futures::executor::block_on;
use seltzer::{Clock, Error, EventLoop, Executor, Promise, executor::BoxFuture, fiber::yield_now};

use crate::support::tasks::*;

/// What every executor with threads of its own must do.
pub fn check_tasks(executor: &Executor) {
    let (ran, has_run) = mpsc::channel();
    let unpolled = executor.execute(async move {
        yield_now().await;
        ran.send(()).unwrap();
        7
    });
    has_run.recv().unwrap();
    assert_eq!(block_on(unpolled), Ok(7));

    assert_eq!(panic_of(block_on(executor.execute(async { panic!("in a task") }))), "in a task");
    assert_eq!(panic_of(block_on(executor.execute_blocking(|| panic!("on a thread")))), "on a thread");
    assert_ne!(block_on(executor.execute_blocking(|| thread::current().id())).unwrap(), thread::current().id());

    let (started, has_started) = mpsc::channel();
    let endless = executor.execute(async move {
        started.send(()).unwrap();
        pending::<()>().await;
    });
    has_started.recv().unwrap();
    assert!(!endless.is_finished());
    drop(endless);
    assert!(has_started.recv().is_err(), "dropping the task drops the future, and the sender with it");

    let ((go, wait), (ended, has_ended)) = (Promise::<u8>::new(executor), mpsc::channel());
    executor.execute(async move { ended.send(wait.await) }).detach();
    go.resolve(1);
    assert_eq!(has_ended.recv(), Ok(Ok(1)));
}

#[test]
fn tasks_on_the_futures_thread_pool() {
    check_tasks(&thread_pool());
}

#[test]
fn tasks_on_the_shared_loop() {
    check_tasks(&Executor::new());
}

#[test]
fn the_shared_loop_goes_on_after_a_task_quits_it() {
    let thread_name = || async { thread::current().name().map(String::from) };
    block_on(Executor::new().execute(async { EventLoop::current().unwrap().handle().quit() })).unwrap();
    assert_eq!(block_on(Executor::default().execute(thread_name())), Ok(Some("seltzer-loop".into())));
}

#[test]
fn the_system_clock_serves_any_executor() {
    let (clock, time) = (Clock::system(), Duration::from_millis(5));
    let (_never, waiting) = Promise::<()>::new(&thread_pool());
    let _far = thread_pool().execute(clock.sleep(Duration::MAX));
    let start = clock.now();
    assert_eq!(block_on(waiting.timeout(&clock, time)), Err(Error::TimedOut));
    block_on(clock.sleep(time));
    assert!(clock.now() - start >= 2 * time);
}

#[test]
fn work_that_is_refused_dropped_or_met_with_a_panic_is_abandoned() {
    for executor in [refusing(), custom(|_| Ok(())), custom(|_| panic!("no threads left"))] {
        let task = executor.execute(async { 1 });
        assert!(task.is_finished());
        assert_eq!(block_on(task), Err(Error::Abandoned));
    }
}

#[test]
fn a_task_canceled_before_its_first_poll_never_runs() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (ran, capture) = (log.call("ran"), log.on_drop("dropped"));
    drop(main.executor().execute(async move { (ran(), capture) }));
    main.run_until_stalled();
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn a_task_that_drops_its_own_handle_ends_at_its_next_await() {
    let (main, log) = (EventLoop::new(), Log::default());
    let ((give, take), capture) = (mpsc::channel(), log.on_drop("dropped"));
    let task = main.executor().execute(async move {
        let _capture = capture;
        drop(take.recv());
        pending::<()>().await;
    });
    give.send(task).unwrap();
    main.run_until_stalled();
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn on_an_inline_executor_a_task_may_wait_for_one_that_it_starts() {
    fn count(executor: Executor, levels: u32) -> BoxFuture<'static, u32> {
        Box::pin(async move {
            if levels == 0 { 0 } else { 1 + executor.execute(count(executor.clone(), levels - 1)).await.unwrap() }
        })
    }
    assert_eq!(block_on(count(inline(), 30)), 30);
}
