//! `timeout`, `retry`, `max_queued` and `paused`.

use std::time::Duration;

use seltzer::{
    Error,
    pipeline::Retry,
    strategy::{KeepLatest, Limit, Parallel, Queue, QueuePerGroup},
};

use super::{spy::spy, support::*};

#[test]
fn a_timeout_runs_from_when_the_operation_begins() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.timeout(ms(10)));
    rig.send(["a", "b"]);
    world.advance(9);
    world.finish("a");
    world.advance(9);
    assert_eq!(rig.ends(), ["a ok"]);
    world.advance(1);
    assert_eq!((rig.ends(), world.dropped()), (vec!["b TimedOut".into()], vec!["b"]));
    assert!(world.operations.attempt("b").is_canceled());
}

#[test]
fn a_timeout_is_reported_on_time_and_a_result_in_the_grace_is_not() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.timeout(ms(10)).cancel_grace(HOUR));
    rig.send(["a"]);
    world.advance(10);
    assert_eq!(rig.ends(), ["a TimedOut"]);
    world.finish("a");
    assert_eq!(rig.ends(), NONE);
}

#[test]
fn an_item_that_has_ended_leaves_no_timer() {
    let world = World::new();
    let rig = world.rig_with(Parallel::new(), |options| {
        options.timeout(HOUR).cancel_grace(HOUR).retry(Retry::exponential(1, HOUR))
    });
    rig.send(["returns", "winds down", "waits to retry"]);
    world.finish("returns");
    rig.cancel("winds down");
    world.finish("winds down");
    world.fail("waits to retry");
    rig.cancel("waits to retry");
    assert_eq!(world.main.turn(HOUR), None);
}

#[test]
fn the_longest_durations_do_not_overflow() {
    let world = World::new();
    let rig = world.rig_with(Parallel::new(), |options| {
        options.timeout(Duration::MAX).cancel_grace(Duration::MAX).retry(Retry::exponential(u32::MAX, Duration::MAX))
    });
    rig.send(["a", "b"]);
    world.fail("a");
    rig.pipeline.dispose();
    world.finish("b");
    assert_eq!(rig.ends(), ["a Disposed", "b Disposed"]);
}

#[test]
fn a_retried_item_keeps_its_place_and_its_wait_doubles() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let rig = world.rig_with(strategy, |options| options.retry(Retry::exponential(3, ms(10))));
    rig.send(["a", "b"]);
    drop((calls.take(), world.begun()));
    for (number, wait) in [(2, 10), (3, 20), (4, 40)] {
        world.fail("a");
        world.advance(wait - 1);
        assert_eq!((world.begun(), &*rig.items()), (vec![], "a Running, b Queued"));
        world.advance(1);
        assert_eq!((world.begun(), world.operations.attempt("a").number()), (vec!["a"], number));
    }
    world.fail("a");
    assert_eq!((rig.ends(), world.begun()), (vec!["a failed".into()], vec!["b"]));
    assert_eq!(calls.take(), ["completed a failed [b Queued]"]);
}

#[test]
fn a_hundred_retries_do_not_overflow_the_wait() {
    let world = World::new();
    let rig = world.rig_of(Queue::new(), |options| {
        options
            .retry(Retry::exponential(100, Duration::ZERO))
            .run(|name, attempt| async move { if attempt.number() <= 100 { Err("failed") } else { Ok(name) } })
    });
    rig.send(["a"]);
    assert_eq!(rig.ends(), ["a ok"]);
}

#[test]
fn each_attempt_has_its_own_timeout_and_a_fresh_token() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.timeout(ms(10)).retry(Retry::exponential(1, ms(5))));
    rig.send(["a"]);
    let first = world.operations.attempt("a");
    world.advance(24);
    assert!(first.is_canceled() && !world.operations.attempt("a").is_canceled());
    assert_eq!(rig.ends(), NONE);
    world.advance(1);
    assert_eq!(rig.ends(), ["a TimedOut"]);
}

#[test]
fn a_panic_and_an_error_that_is_not_worth_it_are_not_retried() {
    let world = World::new();
    let retry = Retry::exponential(3, ms(1)).when(|error| !matches!(error, Error::Failed(_)));
    let rig = world.rig_with(Parallel::new(), |options| options.timeout(ms(10)).retry(retry));
    rig.send(["a", "b", "c"]);
    world.crash("a");
    world.fail("b");
    world.advance(11);
    assert_eq!(rig.ends(), ["a Panicked(crash)", "b failed"]);
    assert_eq!(world.begun(), ["a", "b", "c", "c"]);
}

#[test]
fn a_retry_test_that_panics_is_reported_and_the_item_fails_with_its_own_error() {
    let world = World::new();
    let retry = Retry::exponential(3, ms(1)).when(|_| panic!("bad test"));
    let rig = world.rig_with(Queue::new(), |options| options.retry(retry));
    rig.send(["a", "b"]);
    world.fail("a");
    assert_eq!((rig.ends(), world.begun()), (vec!["a failed".into()], vec!["a", "b"]));
    assert_eq!(world.panics.take(), ["bad test"]);
}

#[test]
fn canceling_an_item_between_attempts_frees_its_place_at_once() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.retry(Retry::exponential(3, ms(10))).cancel_grace(HOUR));
    rig.send(["a", "b"]);
    world.fail("a");
    rig.cancel("a");
    world.advance(100);
    assert_eq!((rig.ends(), world.begun()), (vec!["a Requested".into()], vec!["a", "b"]));
}

#[test]
fn an_input_beyond_max_queued_fails_in_a_transaction_of_its_own() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let rig = world.rig_with(strategy, |options| options.max_queued(1));
    rig.send(["a", "b"]);
    calls.take();
    let order = hear(&rig.sink.stream().merge(&rig.pipeline.errors().map_to("error"), |_, _| "together"));
    rig.send(["c"]);
    assert_eq!(order.take(), ["c", "error"]);
    assert_eq!(calls.take(), ["admit c [a Running, b Queued]", "completed c QueueFull [a Running, b Queued]"]);
    world.finish("a");
    rig.send(["d"]);
    assert_eq!(rig.ends(), ["c QueueFull", "a ok"]);
    assert_eq!((world.begun(), &*rig.items()), (vec!["a", "b"], "b Running, d Queued"));
}

#[test]
fn max_queued_is_judged_after_the_plan() {
    let world = World::new();
    let rig = world.rig_with(KeepLatest::new(), |options| options.max_queued(1));
    rig.send(["a", "b", "c"]);
    assert_eq!((rig.ends(), &*rig.items()), (vec!["b ByStrategy".into()], "a Running, c Queued"));
}

#[test]
fn max_queued_counts_items_that_are_held_back() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(false);
    let rig =
        world.rig_with(Limit::new(1, QueuePerGroup::new(letter)), |options| options.max_queued(1).paused(&paused));
    rig.send(["a1", "b1", "c1"]);
    pause.send(true);
    world.finish("a1");
    rig.send(["c2"]);
    assert_eq!(rig.ends(), ["c1 QueueFull", "a1 ok", "c2 QueueFull"]);
    pause.send(false);
    rig.send(["c3"]);
    world.finish("b1");
    assert_eq!(world.begun(), ["a1", "b1", "c3"]);
}

#[test]
fn a_burst_of_queued_sends_overflows_by_no_more_than_it_must() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.max_queued(1));
    rig.send(["a", "b"]);
    let (a, b) = (rig.id("a"), rig.id("b"));
    world.read(|| {
        rig.sink.send("c");
        rig.pipeline.cancel(b);
        rig.sink.send("d");
        rig.pipeline.cancel(a);
    });
    world.run();
    assert_eq!((world.begun(), &*rig.items()), (vec!["a", "d"], "d Running"));
}

#[test]
fn a_pause_lets_running_work_end_and_begins_no_more() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(false);
    let rig = world.rig_with(QueuePerGroup::new(letter), |options| options.paused(&paused).timeout(ms(10)));
    rig.send(["a1", "a2"]);
    pause.send(true);
    rig.send(["b1"]);
    world.finish("a1");
    world.advance(100);
    assert_eq!((world.begun(), &*rig.items(), rig.is_running()), (vec!["a1"], "a2 Starting, b1 Starting", false));
    let together = hear(&paused.updates().merge(&rig.pipeline.is_running().updates(), |_, running| *running));
    pause.send(false);
    world.run();
    assert_eq!((world.begun(), together.take()), (vec!["b1", "a2"], vec![true]), "in the order of their starts");
}

#[test]
fn a_pause_holds_a_task_that_is_already_with_the_executor() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(false);
    let rig = world.rig_with(Queue::new(), |options| options.paused(&paused));
    rig.sink.send("a");
    pause.send(true);
    world.run();
    assert_eq!(world.begun(), NONE);
    pause.send(false);
    world.run();
    assert_eq!(world.begun(), ["a"]);
}

#[test]
fn a_pause_holds_a_retry() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(false);
    let rig = world.rig_with(Queue::new(), |options| options.paused(&paused).retry(Retry::exponential(1, ms(10))));
    rig.send(["a"]);
    world.fail("a");
    pause.send(true);
    world.advance(100);
    assert_eq!(world.begun(), ["a"]);
    pause.send(false);
    world.run();
    assert_eq!(world.begun(), ["a"]);
}

#[test]
fn a_pipeline_can_pause_itself_on_an_error() {
    let world = World::new();
    let (sink, source) = world.stream_sink();
    let _offline = world.loop_cell(|offline| {
        let pipeline = source.map_async_with(Queue::new()).paused(offline).run(world.operations.scripted());
        pipeline.errors().map_to(true).hold(false)
    });
    sink.send("a");
    sink.send("b");
    world.run();
    world.fail("a");
    assert_eq!(world.begun(), ["a"]);
}

#[test]
fn a_task_that_waits_in_a_pause_sits_out_a_resumption_that_is_over_before_its_turn() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(false);
    let rig = world.rig_with(Queue::new(), |options| options.paused(&paused));
    rig.sink.send("a");
    pause.send(true);
    world.run();
    pause.send(false);
    pause.send(true);
    world.run();
    rig.cancel("a");
    assert_eq!((world.begun(), rig.ends()), (vec![], vec!["a Requested".into()]));
}

#[test]
fn blocking_work_of_an_attempt_that_is_long_over_does_not_disturb_its_retry() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.retry(Retry::exponential(1, ms(10))));
    rig.send(["a"]);
    let first = world.operations.attempt("a");
    world.fail("a");
    world.advance(10);
    world.main.block_on(first.blocking(|| ()));
    world.run();
    assert_eq!(world.begun(), ["a", "a"]);
}

#[test]
fn the_wait_for_a_retry_never_exceeds_its_cap() {
    let world = World::new();
    let rig = world.rig_with(Queue::new(), |options| options.retry(Retry::exponential(1, HOUR).max_wait(ms(10))));
    rig.send(["a"]);
    world.fail("a");
    world.advance(9);
    assert_eq!(world.begun(), ["a"]);
    world.advance(1);
    assert_eq!(world.begun(), ["a"]);
}
