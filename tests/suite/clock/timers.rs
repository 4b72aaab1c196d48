//! Timers and virtual time.

use std::{sync::mpsc, time::Duration};

use futures::FutureExt;
use seltzer::EventLoop;

use crate::support::tasks::*;

#[test]
fn timers_fire_by_deadline_and_equal_ones_in_order_of_creation() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    for (seconds, name) in [(2, "b"), (3, "e"), (2, "c"), (1, "a"), (2, "d")] {
        main.handle().timeout(seconds * SECOND).finally(log.call(name));
    }
    main.advance(3 * SECOND);
    assert_eq!(log.take(), ["a", "b", "c", "d", "e"]);
}

#[test]
fn advance_stops_at_each_deadline_including_those_set_on_the_way() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    let (clock, ticks) = (main.clock(), log.clone());
    let start = clock.now();
    let _ticking = main.spawn_local(async move {
        loop {
            clock.sleep(3 * SECOND).await;
            ticks.push((clock.now() - start).as_secs());
        }
    });
    main.run_until_stalled();
    assert_eq!(main.clock().now(), start);
    main.advance(10 * SECOND);
    assert_eq!(log.take(), ["3", "6", "9"]);
    assert_eq!(main.clock().now(), start + 10 * SECOND);
}

#[test]
fn run_jumps_to_a_deadline_only_when_jobs_and_idlers_are_done() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    let handle = main.handle();
    handle.timeout(86_400 * SECOND).finally(log.call("timer")).finally(move || handle.quit());
    main.handle().idle().finally(log.call("idler"));
    main.handle().job().finally(log.call("job"));
    main.run();
    assert_eq!(log.take(), ["job", "idler", "timer"]);
}

#[test]
fn time_stands_still_while_blocking_work_is_under_way() {
    let main = EventLoop::with_virtual_time();
    let (clock, (release, released)) = (main.clock(), mpsc::channel());
    let start = clock.now();
    let work = main.executor().execute_blocking(move || {
        released.recv().unwrap();
        clock.now()
    });
    let _timer = main.handle().timeout(SECOND);
    main.turn(Duration::MAX);
    assert!(!work.is_finished(), "`turn` does not wait for it");

    main.handle().idle().finally(move || release.send(()).unwrap());
    main.advance(2 * SECOND);
    assert_eq!(work.now_or_never(), Some(Ok(start)));
}

#[test]
fn block_on_does_not_jump_past_blocking_work() {
    let main = EventLoop::with_virtual_time();
    let (start, _timer) = (main.clock().now(), main.handle().timeout(SECOND));
    for n in 0..200 {
        assert_eq!(main.block_on(main.executor().execute_blocking(move || n)), Ok(n));
    }
    assert_eq!(main.clock().now(), start);
}

#[test]
fn a_loops_clock_wakes_a_task_on_another_executor() {
    let main = EventLoop::with_virtual_time();
    let start = main.clock().now();
    assert_eq!(main.block_on(thread_pool().execute(main.clock().sleep(60 * SECOND))), Ok(()));
    assert_eq!(main.clock().now() - start, 60 * SECOND);
}

#[test]
fn a_real_loop_cannot_be_advanced() {
    assert!(panic_message(|| EventLoop::new().advance(SECOND)).contains("`EventLoop::with_virtual_time`"));
}

#[test]
fn canceled_timers_give_their_memory_back_at_once() {
    let main = EventLoop::with_virtual_time();
    let memory = allocation_counter::measure(|| {
        let timeouts: Vec<_> = (1..=10_000).map(|seconds| main.handle().timeout(seconds * SECOND)).collect();
        let mut sleeps: Vec<_> = (1..=10_000).map(|seconds| Box::pin(main.clock().sleep(seconds * SECOND))).collect();
        assert!(sleeps.iter_mut().all(|sleep| sleep.now_or_never().is_none()));
        timeouts.into_iter().for_each(|timeout| timeout.cancel());
    });
    assert!(memory.bytes_max > 1_000_000 && memory.bytes_current < 1_000, "{memory:?}");
}

#[test]
fn a_loop_gives_back_the_memory_of_a_burst() {
    let main = EventLoop::with_virtual_time();
    let memory = allocation_counter::measure(|| {
        (0..20_000).for_each(|_| main.spawn_local(main.clock().sleep(SECOND)).detach());
        (0..20_000).for_each(|_| drop(main.handle().idle()));
        main.advance(SECOND);
    });
    assert!(memory.bytes_current < 100_000, "{memory:?}");
}
