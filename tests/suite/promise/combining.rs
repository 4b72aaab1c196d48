//! `race`, `all`, `all_settled` and `timeout`.

use std::time::Duration;

use seltzer::{
    Deferred, Error, EventLoop,
    promise::{all, all_settled, race},
};

use crate::support::tasks::*;

fn after(main: &EventLoop, seconds: u32, end: Result<i32, &'static str>) -> Deferred<i32, &'static str> {
    main.handle()
        .timeout(seconds * SECOND)
        .then(move |waited| waited.map_err(Error::widen).and(end.map_err(Error::Failed)))
}

#[test]
fn when_a_job_beats_a_timeout_the_timer_is_gone() {
    let main = EventLoop::new();
    let first = race(&main.executor(), [main.handle().timeout(3600 * SECOND), main.handle().job()]);
    assert_eq!(main.block_on(first), Ok((1, Ok(()))));
    assert_eq!(main.turn(SECOND), None);
}

#[test]
fn an_error_wins_a_race_and_losers_are_canceled_on_the_scheduler_before_its_callbacks() {
    let (main, log) = (EventLoop::new(), Log::default());
    let ((loser, a), (winner, b)) = (promise(&main), promise(&main));
    loser.on_cancel(log.call("loser"));
    race(&main.executor(), [a, b]).inspect(log.end());
    winner.reject("no".into());
    assert!(log.take().is_empty());
    main.run_until_stalled();
    assert_eq!(log.take(), ["loser", "Ok((1, Err(Failed(\"no\"))))"]);
}

#[test]
fn of_members_that_have_already_settled_the_first_given_wins() {
    let main = EventLoop::new();
    let first = race(&main.executor(), [10, 20].map(|value| resolved(&main.executor(), value)));
    assert_eq!(main.block_on(first), Ok((0, Ok(10))));
}

#[test]
fn with_no_members_a_race_is_abandoned_and_all_is_empty() {
    let main = EventLoop::new();
    let none = Vec::<Deferred<i32>>::new;
    assert_eq!(main.block_on(race(&main.executor(), none())), Err(Error::Abandoned));
    assert_eq!(main.block_on(all(&main.executor(), none())), Ok(vec![]));
    assert_eq!(main.block_on(all_settled(&main.executor(), none())), Ok(vec![]));
}

#[test]
fn all_keeps_the_order_given() {
    let main = EventLoop::with_virtual_time();
    let members = [after(&main, 3, Ok(1)), after(&main, 1, Ok(2)), after(&main, 2, Ok(3))];
    assert_eq!(main.block_on(all(&main.executor(), members)), Ok(vec![1, 2, 3]));
}

#[test]
fn the_first_error_ends_all_and_cancels_the_rest() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    let members = [after(&main, 1, Ok(1)), after(&main, 9, Ok(2)).inspect(log.end()), after(&main, 2, Err("no"))];
    assert_eq!(main.block_on(all(&main.executor(), members)), Err(Error::Failed("no")));
    assert_eq!(log.take(), ["Err(Canceled(Requested))"]);
}

#[test]
fn all_settled_waits_out_errors_and_cancellations() {
    let main = EventLoop::with_virtual_time();
    let members = [after(&main, 3, Ok(1)), after(&main, 1, Err("no")), after(&main, 2, Ok(3))];
    let third = members[2].cancel_handle();
    let ends = all_settled(&main.executor(), members);
    third.cancel();
    assert_eq!(main.block_on(ends), Ok(vec![Ok(1), Err(Error::Failed("no")), canceled()]));
}

#[test]
fn a_timeout_cancels_the_work_before_it_and_fails_the_chain_after_it() {
    let (main, log) = (EventLoop::with_virtual_time(), Log::default());
    after(&main, 9, Ok(1)).inspect(log.end()).timeout(&main.clock(), 2 * SECOND).inspect(log.end());
    main.advance(2 * SECOND - Duration::from_nanos(1));
    assert!(log.take().is_empty());
    main.advance(Duration::from_nanos(1));
    assert_eq!(log.take(), ["Err(Canceled(Requested))", "Err(TimedOut)"]);
}

#[test]
fn work_that_ends_in_time_frees_its_timeout() {
    let main = EventLoop::with_virtual_time();
    assert_eq!(main.block_on(after(&main, 1, Ok(1)).timeout(&main.clock(), Duration::MAX)), Ok(1));
    assert_eq!(main.turn(SECOND), None);
    assert_eq!(main.block_on(resolved(&main.executor(), 2).timeout(&main.clock(), Duration::ZERO)), Ok(2));
}
