//! Continuations, and a fiber's states and permit.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    task::Poll,
    thread,
};

use futures::{FutureExt, executor::block_on};
use seltzer::{
    Error, EventLoop, Executor,
    fiber::{Continuation, Fiber, FiberState::*, yield_now},
};

use crate::support::tasks::*;

/// A fiber that parks `parks` times.
fn parking(main: &EventLoop, parks: u32) -> Fiber<u32> {
    Fiber::new(&main.executor(), move |parker| async move {
        for _ in 0..parks {
            parker.park().await;
        }
        parks
    })
}

/// This thread unparks once for each park of a fiber on `executor`, as soon as it sees that park coming. A wake-up
/// that is lost stalls both.
pub fn hand_off(executor: &Executor, rounds: u32) -> u32 {
    let coming = Arc::new(AtomicU32::new(0));
    let (announced, waker) = (coming.clone(), thread::current());
    let mut fiber = Fiber::new(executor, move |parker| async move {
        for round in 1..=rounds {
            announced.store(round, Ordering::Release);
            waker.unpark();
            parker.park().await;
        }
        announced.load(Ordering::Acquire)
    });
    let unparker = fiber.unparker();
    fiber.start();
    for round in 1..=rounds {
        while coming.load(Ordering::Acquire) < round {
            thread::park();
        }
        unparker.unpark();
    }
    block_on(fiber).unwrap()
}

#[test]
fn a_fiber_goes_through_its_states() {
    let main = EventLoop::new();
    let mut fiber = parking(&main, 2);
    let unparker = fiber.unparker();
    main.run_until_stalled();
    assert_eq!(fiber.state(), New);
    fiber.start();
    assert_eq!(fiber.state(), Runnable);
    main.run_until_stalled();
    assert_eq!(fiber.state(), Paused);
    unparker.unpark();
    assert_eq!(fiber.state(), Runnable);
    unparker.unpark();
    assert_eq!(fiber.state(), Leased);
    main.run_until_stalled();
    unparker.unpark();
    assert_eq!(fiber.state(), Done);
    assert_eq!(main.block_on(fiber), Ok(2));
}

#[test]
fn unparks_before_the_start_leave_one_permit() {
    let main = EventLoop::new();
    let mut fiber = parking(&main, 2);
    (0..3).for_each(|_| fiber.unparker().unpark());
    assert_eq!(fiber.state(), New);
    fiber.start();
    assert_eq!(fiber.state(), Leased);
    main.run_until_stalled();
    assert_eq!(fiber.state(), Paused);
    fiber.unparker().unpark();
    assert_eq!(main.block_on(fiber), Ok(2));
}

#[test]
fn a_park_that_is_given_up_passes_on_an_unpark_that_it_never_saw() {
    let main = EventLoop::with_virtual_time();
    let clock = main.clock();
    let mut fiber = Fiber::new(&main.executor(), |parker| async move {
        assert!(parker.park().now_or_never().is_none());
        clock.sleep(SECOND).await;
        let mut given_up = Box::pin(parker.park());
        assert!(given_up.as_mut().now_or_never().is_none());
        clock.sleep(SECOND).await;
        drop(given_up);
        parker.park().await;
    });
    fiber.start();
    main.run_until_stalled();
    assert_eq!(fiber.state(), Runnable);
    main.advance(SECOND);
    fiber.unparker().unpark();
    main.advance(SECOND);
    assert_eq!(fiber.now_or_never(), Some(Ok(())));
}

#[test]
fn dropping_a_parked_fiber_cancels_it() {
    let (main, log) = (EventLoop::new(), Log::default());
    let (capture, woken) = (log.on_drop("dropped"), log.call("woken"));
    let mut fiber = Fiber::new(&main.executor(), |parker| async move {
        parker.park().await;
        woken();
        capture
    });
    fiber.start();
    main.run_until_stalled();
    let unparker = fiber.unparker();
    drop(fiber);
    unparker.unpark();
    main.run_until_stalled();
    assert_eq!(log.take(), ["dropped"]);
}

#[test]
fn a_fiber_that_panics_or_is_refused_is_done() {
    let main = EventLoop::new();
    let mut panicking = Fiber::<()>::new(&main.executor(), |_| async { panic!("in a fiber") });
    let mut refused = Fiber::new(&refusing(), |_| async {});
    panicking.start();
    refused.start();
    main.run_until_stalled();
    assert_eq!((panicking.state(), refused.state()), (Done, Done));
    assert_eq!(panic_of(block_on(panicking)), "in a fiber");
    assert_eq!(block_on(refused), Err(Error::Abandoned));
}

#[test]
fn awaiting_a_new_fiber_and_starting_one_twice_are_misuse() {
    let main = EventLoop::new();
    let mut fiber = parking(&main, 0);
    assert!(panic_message(|| main.block_on(&mut fiber)).contains("call `start` first"));
    fiber.start();
    assert!(panic_message(|| fiber.start()).contains("called twice"));
    assert_eq!(main.block_on(fiber), Ok(0));
}

#[test]
fn fibers_that_yield_take_turns() {
    let (main, log) = (EventLoop::new(), Log::default());
    let mut fibers = ["a", "b"].map(|name| {
        let log = log.clone();
        Fiber::new(&main.executor(), move |_| async move {
            log.push(name);
            yield_now().await;
            log.push(name);
        })
    });
    fibers.iter_mut().for_each(Fiber::start);
    main.run_until_stalled();
    assert_eq!(log.take(), ["a", "b", "a", "b"]);
}

#[test]
fn no_wake_up_is_lost_on_the_shared_loop_or_the_futures_thread_pool() {
    assert_eq!(hand_off(&Executor::new(), 5_000), 5_000);
    assert_eq!(hand_off(&thread_pool(), 5_000), 5_000);
}

#[test]
fn a_million_unparks_race_a_million_parks_on_two_threads() {
    // Many fibers at once keep both threads busy, so the test does not wait a million times for one to be scheduled.
    const FIBERS: usize = 1000;
    const ROUNDS: u32 = 1000;
    let main = EventLoop::new();
    let (coming, announced) = std::sync::mpsc::channel();
    let mut fibers: Vec<_> = (0..FIBERS)
        .map(|index| {
            let coming = coming.clone();
            Fiber::new(&main.executor(), move |parker| async move {
                for _ in 0..ROUNDS {
                    coming.send(index).unwrap();
                    parker.park().await;
                }
            })
        })
        .collect();
    drop(coming);
    let unparkers: Vec<_> = fibers.iter().map(Fiber::unparker).collect();
    let waker = thread::spawn(move || announced.iter().map(|index| unparkers[index].unpark()).count());
    fibers.iter_mut().for_each(Fiber::start);
    for fiber in fibers {
        assert_eq!(main.block_on(fiber), Ok(()));
    }
    assert_eq!(waker.join().unwrap(), 1_000_000);
}

#[test]
fn a_continuation_runs_from_one_suspension_to_the_next() {
    let log = Log::default();
    let steps = log.clone();
    let mut continuation = Continuation::new(|suspender| async move {
        steps.push("first");
        suspender.suspend().await;
        steps.push("second");
        7
    });
    assert!(log.take().is_empty());
    assert_eq!((continuation.run(), log.take()), (Poll::Pending, vec!["first".to_string()]));
    assert_eq!((continuation.run(), log.take()), (Poll::Ready(7), vec!["second".to_string()]));
    assert!(panic_message(|| continuation.run()).contains("a finished `Continuation` was run"));
}

#[test]
fn a_panic_reaches_the_caller_of_a_continuation_and_finishes_it() {
    let mut continuation = Continuation::<()>::new(|_| async { panic!("in the body") });
    assert_eq!(panic_message(|| continuation.run()), "in the body");
    assert!(panic_message(|| continuation.run()).contains("finished"));
}

/// Checked by the compiler: handles cross threads.
const _: fn() = || {
    fn send_and_sync<T: Send + Sync>() {}
    send_and_sync::<(Fiber<u8>, Continuation<u8>, seltzer::fiber::Parker, seltzer::fiber::Unparker)>();
    send_and_sync::<(seltzer::Promise<u8>, seltzer::Deferred<u8>, seltzer::Task<u8>, Executor, seltzer::Clock)>();
};
