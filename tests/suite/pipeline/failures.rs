//! A transaction that fails after the strategy has seen it.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use seltzer::{
    Stream,
    strategy::{KeepLatest, Queue, SwitchLatest},
};

use super::{spy::spy, support::*};
use crate::strategy::authoring::OnAdmit;

/// Fails the next `times` transactions that change the items.
fn trap(rig: &Rig, times: usize) -> Stream<()> {
    let left = Arc::new(AtomicUsize::new(times));
    rig.pipeline.items().updates().map(move |_| {
        let sprung = left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1));
        assert!(sprung.is_err(), "trap");
    })
}

#[test]
fn an_input_whose_transaction_fails_upstream_is_never_seen() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let (sink, source) = world.stream_sink::<Name>();
    let checked = source.map(|name| if *name == "bad" { panic!("trap") } else { *name });
    let rig = world.observe(sink, checked.map_async(strategy, world.operations.scripted()));
    assert_eq!(panic_of(|| rig.send(["bad"])), "trap");
    assert_eq!((calls.take(), rig.ends()), (vec![], vec![]));
}

#[test]
fn an_item_admitted_by_a_failed_transaction_is_canceled_unstarted() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let rig = world.rig(strategy);
    let running = hear(&rig.pipeline.is_running().updates());
    let _trap = trap(&rig, 1);
    assert_eq!(panic_of(|| rig.send(["a"])), "trap");
    world.run();
    assert_eq!(calls.take(), ["admit a []", "canceled a []"]);
    assert_eq!((rig.ends(), &*rig.items()), (vec!["a Discarded".into()], ""));
    assert!(running.nothing());
    rig.send(["b"]);
    assert_eq!(world.begun(), ["b"]);
}

#[test]
fn an_item_that_displaced_a_running_one_stays() {
    let world = World::new();
    let rig = world.rig(SwitchLatest::new());
    rig.send(["a"]);
    let _trap = trap(&rig, 1);
    assert_eq!(panic_of(|| rig.send(["b"])), "trap");
    world.run();
    assert_eq!((&*rig.items(), world.dropped()), ("b Running", vec!["a"]));
    world.finish("b");
    assert_eq!(rig.ends(), ["a ByStrategy", "b ok"]);
}

#[test]
fn an_item_that_displaced_a_waiting_one_stays() {
    let world = World::new();
    let rig = world.rig(KeepLatest::new());
    rig.send(["a", "b"]);
    let _trap = trap(&rig, 1);
    assert_eq!(panic_of(|| rig.send(["c"])), "trap");
    assert_eq!((rig.ends(), &*rig.items()), (vec!["b ByStrategy".into()], "a Running, c Queued"));
}

#[test]
fn a_cancellation_stands_and_the_items_catch_up() {
    let world = World::new();
    let (cancel, canceled) = world.stream_sink();
    let rig = world.rig_with(Queue::new(), |options| options.cancel_matching(&canceled));
    rig.send(["a", "b"]);
    let (items, _trap) = (rig.pipeline.items(), trap(&rig, 1));
    assert_eq!(panic_of(|| cancel.send("a")), "trap");
    world.run();
    assert_eq!((rig.ends(), &*listing(&items.sample())), (vec!["a Requested".into()], "b Running"));
    assert_eq!((world.dropped(), world.begun()), (vec!["a"], vec!["a", "b"]));
}

#[test]
fn a_result_that_cannot_be_delivered_is_reported_once_and_the_next_item_starts() {
    let world = World::new();
    let (strategy, calls) = spy(Queue::new());
    let (errors_to, errors) = world.stream_sink();
    let rig = world.rig_with(strategy, |options| options.errors_to(&errors_to));
    let errors = hear(&errors.map(|error| error.to_string()));
    let results = hear(&rig.pipeline.results().map(|name| if *name == "a" { panic!("trap") } else { *name }));
    rig.send(["a", "b"]);
    calls.take();
    world.finish("a");
    assert_eq!(calls.take(), ["completed a returned [b Queued]"]);
    world.finish("b");
    assert_eq!(rig.ends(), ["a Panicked(trap)", "b ok"]);
    assert_eq!((results.take(), errors.take()), (vec!["b"], vec!["panicked: trap".into()]));
}

#[test]
fn a_panicking_listener_does_not_undo_a_result() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let _listener = rig.pipeline.results().listen(|_| panic!("bad listener"));
    let mut answer = rig.pipeline.execute("a");
    rig.send(["b"]);
    world.finish("a");
    assert_eq!(world.panics.take(), ["bad listener"]);
    assert_eq!((rig.ends(), world.begun()), (vec!["a ok".into()], vec!["a", "b"]));
    assert_eq!(world.answer(&mut answer), "a");
}

#[test]
fn a_panicking_listener_does_not_undo_an_admission() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let _listener = rig.sink.stream().listen(|_| panic!("bad listener"));
    assert_eq!(panic_of(|| rig.send(["a"])), "bad listener");
    world.run();
    assert_eq!(world.begun(), ["a"]);
}

#[test]
fn if_the_report_fails_too_on_panic_hears_and_the_pipeline_goes_on() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let mut answer = rig.pipeline.execute("a");
    rig.send(["b"]);
    let (items, _trap) = (rig.pipeline.items(), trap(&rig, 2));
    world.finish("a");
    assert_eq!(world.panics.take(), ["trap"]);
    assert_eq!(world.answer(&mut answer), "a");
    world.finish("b");
    assert_eq!((rig.ends(), items.sample().len(), rig.is_running()), (vec!["b ok".into()], 0, false));
}

#[test]
fn a_graph_that_always_fails_cannot_stall_a_queue_or_a_drain() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    rig.send(["a", "b"]);
    let _trap = trap(&rig, usize::MAX);
    let mut drained = rig.drain();
    world.finish("a");
    world.fail("b");
    assert_eq!(world.answer(&mut drained), "drained");
    assert!(world.panics.take().len() >= 2);
}

#[test]
fn a_dispose_stands_though_its_transaction_fails() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    rig.send(["a"]);
    let _trap = trap(&rig, 1);
    rig.pipeline.dispose();
    world.run();
    assert_eq!(world.panics.take(), ["trap"]);
    assert_eq!((rig.ends(), world.dropped(), rig.is_running()), (vec!["a Disposed".into()], vec!["a"], false));
}

#[test]
fn a_pause_that_is_rolled_back_holds_nothing() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(false);
    let rig = world.rig_with(Queue::new(), |options| options.paused(&paused));
    let _trap = trap(&rig, 1);
    panic_of(|| {
        world.transaction(|| {
            pause.send(true);
            rig.sink.send("a");
        })
    });
    rig.send(["b"]);
    assert_eq!(world.begun(), ["b"]);
}

#[test]
fn a_resumption_that_is_rolled_back_begins_nothing() {
    let world = World::new();
    let (pause, paused) = world.cell_sink(true);
    let rig = world.rig_with(Queue::new(), |options| options.paused(&paused));
    rig.send(["a"]);
    let _trap = trap(&rig, 1);
    assert_eq!(panic_of(|| pause.send(false)), "trap");
    world.run();
    assert_eq!((world.begun(), &*rig.items()), (vec![], "a Starting"));
    pause.send(false);
    world.run();
    assert_eq!(world.begun(), ["a"]);
    world.finish("a");
    assert!(!rig.is_running());
}

#[test]
fn an_item_that_only_started_another_is_discarded() {
    let world = World::new();
    let rig = world.rig(OnAdmit(|_, queue, plan| queue.iter().for_each(|older| plan.start(older.id()))));
    rig.send(["a"]);
    let _trap = trap(&rig, 1);
    assert_eq!(panic_of(|| rig.send(["b"])), "trap");
    assert_eq!((rig.ends(), &*rig.items()), (vec!["b Discarded".into()], "a Running"));
}

#[test]
fn items_that_could_not_be_told_of_a_change_catch_up_in_the_next_instant_of_the_pipeline() {
    let world = World::new();
    let (cancel, canceled) = world.stream_sink();
    let rig = world.rig_with(Queue::new(), |options| options.cancel_matching(&canceled));
    rig.send(["a", "b"]);
    let (items, _trap) = (rig.pipeline.items(), trap(&rig, 2));
    assert_eq!(panic_of(|| cancel.send("b")), "trap");
    assert_eq!(world.panics.take(), ["trap"]);
    cancel.send("nothing");
    assert_eq!(listing(&items.sample()), "a Running");
}

#[test]
fn a_result_that_fails_in_its_sink_before_the_pipeline_has_run_is_reported_too() {
    let world = World::new();
    let (results_to, results) = world.stream_sink();
    let rig = world.rig_with(Queue::new(), |options| options.results_to(&results_to));
    let _trap = results.map::<()>(|_| panic!("trap"));
    rig.send(["a", "b"]);
    world.finish("a");
    assert_eq!((rig.ends(), world.begun()), (vec!["a Panicked(trap)".into()], vec!["a", "b"]));
}

#[test]
fn an_item_is_not_lost_if_its_wait_for_earlier_work_ends_in_a_failed_instant_of_a_pause() {
    let world = World::new();
    let ((pause, paused), (cancel, canceled)) = (world.cell_sink(false), world.stream_sink());
    let rig = world.rig_with(Queue::new(), |options| options.paused(&paused).cancel_matching(&canceled));
    rig.send(["a", "b", "c"]);
    cancel.send("a");
    pause.send(true);
    let _trap = trap(&rig, 3);
    assert_eq!(panic_of(|| cancel.send("c")), "trap");
    world.run();
    assert_eq!(world.panics.take(), ["trap", "trap"]);
    pause.send(false);
    world.run();
    assert_eq!(world.begun(), ["a", "b"]);
}

#[test]
fn an_error_at_which_a_function_on_errors_panics_still_reaches_outcomes_and_its_caller() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let _trap = rig.pipeline.errors().map::<()>(|_| panic!("trap"));
    let mut answer = rig.pipeline.execute("a");
    world.run();
    world.fail("a");
    assert_eq!((rig.ends(), world.answer(&mut answer)), (vec!["a failed".into()], "failed".into()));
    assert_eq!(world.panics.take(), ["trap"]);
}

#[test]
fn errors_hears_of_the_panic_in_place_of_an_error_that_it_cannot_take() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let describe = |error: &seltzer::Error<_>| {
        if let seltzer::Error::Failed(_) = error { panic!("trap") } else { error.to_string() }
    };
    let errors = hear(&rig.pipeline.errors().map(describe));
    rig.send(["a"]);
    world.fail("a");
    assert_eq!((rig.ends(), errors.take()), (vec!["a failed".into()], vec!["panicked: trap".into()]));
}

#[test]
fn an_error_at_which_a_function_on_outcomes_panics_still_reaches_its_caller() {
    let world = World::new();
    let rig = world.rig(Queue::new());
    let is_own =
        |outcome: &seltzer::pipeline::Outcome<_, _, _>| matches!(outcome.result(), Err(seltzer::Error::Failed(_)));
    let _trap = rig.pipeline.outcomes().map(move |outcome| assert!(!is_own(outcome), "trap"));
    let mut answer = rig.pipeline.execute("a");
    world.run();
    world.fail("a");
    assert_eq!((rig.ends(), world.answer(&mut answer)), (vec!["a Panicked(trap)".into()], "failed".into()));
}
