//! The order of a loop's work, its sleep, and its end.

use std::{
    cell::Cell,
    future::{pending, poll_fn},
    rc::Rc,
    sync::{Arc, mpsc},
    task::Poll,
    thread,
    time::Duration,
};

use futures::executor::block_on;
use seltzer::{
    Error, EventLoop, Executor,
    fiber::{Budget, yield_now},
};

use crate::support::tasks::*;

#[test]
fn jobs_and_tasks_run_first_in_first_out_and_idlers_last() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (handle, inner, from_idler) = (main.handle(), log.call("posted by a job"), log.call("posted by an idler"));
    let (local, sent) = (log.call("local task"), log.call("task"));
    handle.idle().finally(|| EventLoop::current().unwrap().handle().post(from_idler));
    handle.idle().finally(log.call("second idler"));
    handle.post(|| EventLoop::current().unwrap().handle().post(inner));
    handle.post(log.call("job"));
    main.spawn_local(async { local() }).detach();
    main.executor().execute(async { sent() }).detach();
    main.run_until_stalled();
    assert_eq!(log.take(), ["job", "local task", "task", "posted by a job", "posted by an idler", "second idler"]);
}

#[test]
fn when_the_first_of_three_jobs_panics_the_other_two_run() {
    let (main, log) = (EventLoop::new(), Log::default());
    main.handle().post(|| panic!("first"));
    main.handle().post(log.call("second"));
    main.handle().post(log.call("third"));
    main.run_until_stalled();
    assert_eq!(log.take(), ["second", "third"]);
}

#[test]
fn a_task_that_is_always_ready_does_not_starve_a_timer() {
    let (main, log) = (EventLoop::new(), Log::default());
    let _busy = main.spawn_local(async {
        loop {
            yield_now().await;
        }
    });
    main.handle().idle().inspect(log.end());
    assert_eq!(main.block_on(main.handle().timeout(Duration::from_millis(2))), Ok(()));
    assert!(log.take().is_empty(), "the loop was never idle");
}

#[test]
fn what_is_not_send_runs_and_is_dropped_on_the_loop_wherever_its_task_is_dropped() {
    let main = EventLoop::new();
    let shared = Rc::new(Cell::new(0));
    let held = shared.clone();
    let task = main.spawn_local(async move {
        held.set(1);
        pending::<()>().await;
    });
    main.run_until_stalled();
    thread::spawn(move || drop(task)).join().unwrap();
    assert_eq!((shared.get(), Rc::strong_count(&shared)), (1, 2));
    main.run_until_stalled();
    assert_eq!(Rc::strong_count(&shared), 1);
    assert_eq!(main.block_on(main.spawn_local(async { Rc::new(2) })), Ok(Rc::new(2)));
}

#[test]
fn many_wakes_make_one_poll_and_a_finished_tasks_waker_polls_nobody() {
    let main = EventLoop::new();
    let (wakers, polled) = mpsc::channel();
    let spawn = || {
        let wakers = wakers.clone();
        main.spawn_local(poll_fn(move |cx| {
            wakers.send(cx.waker().clone()).unwrap();
            Poll::<()>::Pending
        }))
    };
    let first = spawn();
    main.run_until_stalled();
    let waker = polled.recv().unwrap();
    (0..3).for_each(|_| waker.wake_by_ref());
    main.run_until_stalled();
    assert_eq!(polled.try_iter().count(), 1);

    drop(first);
    main.run_until_stalled();
    let _second = spawn();
    waker.wake();
    main.run_until_stalled();
    assert_eq!(polled.try_iter().count(), 1);
}

#[test]
fn quit_ends_run_after_the_jobs_before_it_and_keeps_those_after_it() {
    let (main, log) = (EventLoop::new(), Log::default());
    main.handle().post(log.call("before"));
    main.handle().quit();
    main.handle().post(log.call("after"));
    main.run();
    assert_eq!(log.take(), ["before"]);
    main.handle().quit();
    main.run();
    assert_eq!(log.take(), ["after"]);
}

#[test]
fn loops_on_two_threads_hand_work_to_each_other() {
    let (started, handle) = mpsc::channel();
    let other = thread::spawn(move || {
        let other = EventLoop::new();
        started.send(other.handle()).unwrap();
        other.run();
    });
    let (main, handle) = (EventLoop::new(), handle.recv().unwrap());
    assert_ne!(handle, main.handle());
    let there = Executor::with(Arc::new(handle.clone()));
    for _ in 0..1000 {
        let task = there.execute(async { EventLoop::current().unwrap().handle() });
        assert_eq!(main.block_on(task).as_ref(), Ok(&handle));
    }
    handle.quit();
    other.join().unwrap();
}

#[test]
fn current_is_the_innermost_loop_being_driven() {
    let (outer, inner) = (EventLoop::new(), EventLoop::new());
    let current = || EventLoop::current().map(|current| current.handle());
    outer.block_on(async {
        assert_eq!(inner.block_on(async { current() }), Some(inner.handle()));
        assert_eq!(current(), Some(outer.handle()));
    });
    assert_eq!(current(), None);
}

#[test]
fn driving_a_loop_from_inside_itself_is_misuse_and_the_loop_survives() {
    let main = EventLoop::new();
    let message = panic_message(|| main.block_on(async { main.run_until_stalled() }));
    assert!(message.contains("`EventLoop::run_until_stalled` was called from inside the same loop"), "{message}");
    assert_eq!(main.block_on(main.handle().job()), Ok(()));
}

#[test]
fn dropping_a_loop_abandons_its_work_and_all_that_comes_later() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (handle, executor) = (main.handle(), main.executor());
    let waiting = executor.execute(pending::<()>());
    main.run_until_stalled();
    let bomb = OnDrop::new(|| panic!("in a drop"));
    handle.post(move || drop(bomb));
    let work = || [handle.job(), handle.idle(), handle.timeout(SECOND)];
    let before = work();
    drop(main);

    for deferred in before.into_iter().chain(work()) {
        assert_eq!(block_on(deferred), Err(Error::Abandoned));
    }
    assert_eq!(block_on(waiting), Err(Error::Abandoned));
    assert_eq!(block_on(executor.execute(async {})), Err(Error::Abandoned));
    let capture = log.on_drop("dropped");
    handle.post(move || unreachable!("{:p}", &capture));
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn turn_keeps_to_its_budget_and_says_when_to_call_again() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    let now = main.clock().now();
    assert_eq!(main.turn(SECOND), None);
    main.handle().post(log.call("first"));
    main.handle().post(log.call("second"));
    let _timer = main.handle().timeout(5 * SECOND);
    assert_eq!(main.turn(Duration::ZERO), Some(now));
    assert_eq!(log.take(), ["first"]);
    assert_eq!(main.turn(Duration::MAX), Some(now + 5 * SECOND));
    assert_eq!(log.take(), ["second"]);
}

#[test]
fn on_wake_is_called_once_when_an_idle_loop_gets_a_job_or_an_earlier_deadline() {
    let (main, (wake, woken)) = (EventLoop::with_virtual_time(), mpsc::channel());
    let wakes = || woken.try_iter().count();
    let handle = main.handle();
    handle.post(|| {});
    main.on_wake(move || wake.send(()).unwrap());
    assert_eq!(wakes(), 1, "work was already waiting");
    main.turn(Duration::MAX);

    thread::scope(|scope| _ = scope.spawn(|| (0..3).for_each(|_| handle.post(|| {}))));
    assert_eq!(wakes(), 1);
    handle.post(|| EventLoop::current().unwrap().handle().post(|| {}));
    main.turn(Duration::MAX);
    assert_eq!(wakes(), 0);

    for (seconds, expected) in [(5, 1), (9, 0), (2, 1)] {
        handle.timeout(seconds * SECOND);
        assert_eq!(wakes(), expected);
        main.turn(Duration::MAX);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_loop_sleeps_through_a_wait_without_spinning_or_polling() {
    fn ticks_and_sleeps() -> (u64, u64) {
        let read = |name| std::fs::read_to_string(format!("/proc/thread-self/{name}")).unwrap();
        let (stat, status) = (read("stat"), read("status"));
        let user_and_system = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
        let sleeps = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        let ticks = user_and_system.map(|ticks| ticks.parse::<u64>().unwrap()).sum();
        (ticks, sleeps.map_or(0, |sleeps| sleeps.trim().parse().unwrap()))
    }
    let main = EventLoop::new();
    let before = ticks_and_sleeps();
    main.block_on(main.clock().sleep(Duration::from_millis(400)));
    let after = ticks_and_sleeps();
    assert!(after.0 - before.0 <= 5, "{before:?} to {after:?}: spinning would take about 40 ticks");
    assert!(after.1 - before.1 <= 20, "{before:?} to {after:?}");
}

#[test]
fn a_budget_yields_only_once_its_slice_is_spent() {
    for (slice, expected) in [(Duration::MAX, ["row", "row", "job"]), (Duration::ZERO, ["row", "job", "row"])] {
        let (main, log) = (EventLoop::new(), Log::default());
        main.block_on(async {
            main.handle().post(log.call("job"));
            let mut budget = Budget::new(slice);
            for _ in 0..2 {
                log.push("row");
                budget.checkpoint().await;
            }
        });
        main.run_until_stalled();
        assert_eq!(log.take(), expected);
    }
}
