//! What an operation is given, when it runs, and where its end goes.

use std::{future::Ready, sync::Arc};

use seltzer::{
    Error,
    pipeline::Retry,
    strategy::{Parallel, Queue, SwitchLatest},
};

use super::support::*;

#[test]
fn an_operation_is_called_on_the_executor_not_in_the_send() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    rig.sink.send("a");
    assert_eq!(world.begun(), NONE);
    world.run();
    assert_eq!(world.begun(), ["a"]);
}

#[test]
fn even_an_inline_operation_runs_after_the_commit_and_outside_the_transaction() {
    let world = World::new();
    let (sink, source) = world.stream_sink::<i32>();
    let (latest, graph) = (source.hold(0), world.graph.0.clone());
    let pipeline = source.map_async_with(Parallel::new()).executor(inline()).run(move |_, _| {
        let seen = (latest.sample(), graph.in_transaction());
        async move { Ok::<_, Name>(seen) }
    });
    let results = hear(&pipeline.results());
    sink.send(7);
    assert_eq!(results.take(), [(7, false)]);
}

#[test]
fn results_fire_in_order_of_completion() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    let results = hear(&rig.pipeline.results());
    rig.send(["a", "b", "c"]);
    for name in ["c", "a", "b"] {
        world.operations.end(name, End::Return);
    }
    world.run();
    assert_eq!(results.take(), ["c", "a", "b"]);
}

#[test]
fn an_error_and_a_panic_fire_on_errors_alone() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    let (results, errors) = (hear(&rig.pipeline.results()), hear(&rig.pipeline.errors()));
    rig.send(["a", "b"]);
    world.fail("a");
    assert_eq!(errors.take(), [Error::Failed(Arc::new("failed"))]);
    world.crash("b");
    assert!(matches!(&errors.take()[..], [Error::Panicked(panic)] if panic.message() == "crash"));
    assert!(results.nothing());
    assert_eq!(rig.ends(), ["a failed", "b Panicked(crash)"]);
}

#[test]
fn a_panic_before_the_future_exists_is_an_error_too() {
    let world = World::new();
    let rig = world.rig_of(Queue::new(), |options| options.run(|_, _| -> Ready<_> { panic!("early") }));
    rig.send(["a", "b"]);
    assert_eq!(rig.ends(), ["a Panicked(early)", "b Panicked(early)"]);
}

#[test]
fn an_outcome_and_an_attempt_carry_the_id_of_their_item() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    let outcomes = hear(&rig.pipeline.outcomes().map(|outcome| (outcome.id(), *outcome.result().unwrap())));
    rig.send(["a", "b"]);
    let (a, b) = (rig.id("a"), rig.id("b"));
    assert!(a < b);
    assert_eq!((world.operations.attempt("b").id(), world.operations.attempt("b").number()), (b, 1));
    world.finish("b");
    assert_eq!(outcomes.take(), [(b, "b")]);
    rig.send(["b"]);
    assert!(rig.id("b") > b, "an id is never used again");
}

#[test]
fn each_attempt_has_a_token_of_its_own() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    rig.send(["a", "b"]);
    let (a, b) = (world.operations.attempt("a"), world.operations.attempt("b"));
    let early = a.token();
    rig.cancel("a");
    assert!(a.is_canceled() && early.is_cancelled() && a.token().is_cancelled());
    assert!(!b.is_canceled() && !b.token().is_cancelled());
    world.main.block_on(a.canceled());
}

#[test]
fn what_an_attempt_sends_appears_only_while_it_is_live() {
    let world = World::new();
    let (progress, reports) = world.stream_sink::<i32>();
    let reports = hear(&reports);
    let rig = world.rig_with(SwitchLatest::new(), |options| options.cancel_grace(HOUR));
    rig.send(["a"]);
    let a = world.operations.attempt("a");
    a.send(&progress, 1);
    rig.send(["b"]);
    let b = world.operations.attempt("b");
    a.send(&progress, 2);
    b.send(&progress, 3);
    world.finish("b");
    b.send(&progress, 4);
    assert_eq!(reports.take(), [1, 3]);
}

#[test]
fn an_attempt_that_timed_out_cannot_send_during_the_retry() {
    let world = World::new();
    let (progress, reports) = world.stream_sink::<u32>();
    let reports = hear(&reports);
    let rig = world.rig_with(Queue::new(), |options| options.timeout(ms(10)).retry(Retry::exponential(1, ms(5))));
    rig.send(["a"]);
    let first = world.operations.attempt("a");
    world.advance(12);
    first.send(&progress, 1);
    world.advance(3);
    first.send(&progress, 1);
    world.operations.attempt("a").send(&progress, 2);
    assert_eq!(reports.take(), [2]);
}

#[test]
fn an_attempt_that_failed_cannot_send_while_its_retry_waits() {
    let world = World::new();
    let (progress, reports) = world.stream_sink::<u32>();
    let reports = hear(&reports);
    let rig = world.rig_with(Queue::new(), |options| options.retry(Retry::exponential(1, ms(5))));
    rig.send(["a"]);
    world.fail("a");
    world.operations.attempt("a").send(&progress, 1);
    assert!(reports.nothing());
}

#[test]
fn a_queued_send_of_an_attempt_is_checked_when_its_turn_comes() {
    let world = World::new();
    let (progress, reports) = world.stream_sink::<i32>();
    let reports = hear(&reports);
    let rig = world.rig(SwitchLatest::new());
    rig.send(["a"]);
    world.read(|| {
        rig.sink.send("b");
        world.operations.attempt("a").send(&progress, 1);
    });
    assert!(reports.nothing());
}

#[test]
fn blocking_work_runs_on_another_thread_and_its_panic_is_the_operations() {
    let world = World::new();
    let here = std::thread::current().id();
    let rig = world.rig_of(Queue::new(), |options| {
        options.run(move |name, attempt| async move {
            let there =
                attempt.blocking(move || if name == "bad" { panic!("disk") } else { std::thread::current().id() });
            if there.await == here { Err("on the loop") } else { Ok(name) }
        })
    });
    rig.send(["bad", "good"]);
    assert_eq!(rig.ends(), ["bad Panicked(disk)", "good ok"]);
}

#[test]
fn a_future_whose_drop_panics_does_not_stall_the_queue() {
    let world = World::new();
    let scripted = world.operations.scripted();
    let rig = world.rig_of(Queue::new(), |options| {
        options.run(move |name, attempt| {
            let (work, bomb) = (scripted(name, attempt), OnDrop::new(move || assert!(name != "a", "bad drop")));
            async move {
                let _bomb = bomb;
                work.await
            }
        })
    });
    rig.send(["a", "b"]);
    rig.cancel("a");
    world.finish("b");
    assert_eq!(rig.ends(), ["a Requested", "b ok"]);
    assert_eq!(world.panics.take(), ["bad drop"]);
}

#[test]
fn every_input_and_result_is_dropped_once_its_item_has_ended() {
    let world = World::new();
    let (sink, source) = world.stream_sink::<Arc<()>>();
    let pipeline = source.map_async(SwitchLatest::new(), |input, _| async { Ok::<_, Name>(input) });
    let (_items, input) = (pipeline.items(), Arc::new(()));
    (0..3).for_each(|_| sink.send(input.clone()));
    world.run();
    assert_eq!(Arc::strong_count(&input), 1);
}

#[test]
fn canceling_the_token_does_not_cancel_the_attempt() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    rig.send(["a"]);
    let attempt = world.operations.attempt("a");
    drop(attempt.token().drop_guard());
    let canceled = || (futures::FutureExt::now_or_never(attempt.canceled()).is_some(), attempt.is_canceled());
    assert_eq!((canceled(), attempt.token().is_cancelled()), ((false, false), true));
    rig.cancel("a");
    assert_eq!(canceled(), (true, true));
}

#[test]
fn an_attempt_that_ends_by_itself_leaves_its_token_alone() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    rig.send(["a", "b"]);
    let tokens = ["a", "b"].map(|name| world.operations.attempt(name).token());
    world.finish("a");
    world.fail("b");
    assert!(tokens.iter().all(|token| !token.is_cancelled()));
}
