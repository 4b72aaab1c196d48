//! Producers that are held to the pace of a pipeline.
//!
//! `SELTZER_FULL_SIZE`, if set, makes the events five million.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use allocation_counter::measure;
use futures::{FutureExt, stream};
use seltzer::{
    CancelReason, Error, Task,
    strategy::{Limit, Parallel, Queue},
};

use crate::pipeline::names::*;

fn bounded(most: usize) -> Rig {
    Rig::with(Queue::new(), |options, _| options.max_queued(most))
}

/// A task that submits `name`, and gives how the item ended.
fn submit(rig: &Rig, name: Name) -> Task<Result<Name, Error<Arc<Name>>>> {
    let pipeline = rig.pipeline.clone();
    let task = rig.main.executor().execute(async move { pipeline.submit(name).await.await });
    rig.advance(0);
    task
}

#[test]
fn submitters_are_admitted_in_turn_as_room_comes_and_none_is_refused() {
    for most in [0, 1, 2] {
        let rig = bounded(most);
        let waiting = hear_cell(&rig.pipeline.stats().map(|stats| stats.waiting));
        let _tasks = ["a", "b", "c", "d", "e"].map(|name| submit(&rig, name));
        assert_eq!(rig.advance(100).ends(), "a ok, b ok, c ok, d ok, e ok");
        assert_eq!(waiting.take().into_iter().max(), Some(most));
    }
}

#[test]
fn an_item_that_has_waited_for_room_is_not_refused_even_if_it_must_wait_on() {
    let (rig, pause) = paused(Queue::new(), |options| options.max_queued(0));
    let _task = submit(&rig, "a");
    pause.send(false);
    assert_eq!(rig.advance(10).ends(), "a ok");
}

#[test]
fn a_submitter_that_is_dropped_admits_nothing_and_passes_on_its_turn() {
    let rig = bounded(1);
    rig.send(["a", "b"]);
    let mut first = Box::pin(rig.pipeline.submit("dropped"));
    assert!(first.as_mut().now_or_never().is_none());
    let _second = submit(&rig, "c");
    assert_eq!(rig.advance(50).ends(), "a ok, b ok");
    drop(first);
    assert_eq!(rig.advance(50).ends(), "c ok");
}

#[test]
fn a_send_may_overtake_a_submitter_and_with_no_bound_it_does_not_wait() {
    let rig = bounded(1);
    rig.send(["a", "b"]);
    let mut late = pin!(rig.pipeline.submit("d"));
    assert!(late.as_mut().now_or_never().is_none());
    rig.advance(10).send(["c"]);
    assert!(late.as_mut().now_or_never().is_none());
    rig.advance(10);
    assert!(late.now_or_never().is_some());
    assert_eq!(rig.advance(50).ends(), "a ok, b ok, c ok, d ok");

    let rig = Rig::new(Queue::new());
    assert!(["a", "b", "c"].iter().all(|name| rig.pipeline.submit(name).now_or_never().is_some()));
    rig.advance(50);
}

#[test]
fn those_that_wait_when_the_pipeline_closes_are_canceled_and_in_no_report() {
    let rig = bounded(1);
    let tasks = ["c", "d"].map(|name| submit(rig.send(if name == "c" { ["a"] } else { ["b"] }), name));
    let left = rig.main.block_on(rig.pipeline.shutdown(ms(0))).unwrap();
    assert_eq!((left.interrupted, left.never_begun), (vec!["a"], vec!["c"]));
    assert_eq!(
        tasks.map(|task| rig.main.block_on(task).unwrap()),
        [(); 2].map(|()| Err(Error::Canceled(CancelReason::Disposed)))
    );
}

#[test]
fn a_producer_of_any_speed_passes_through_a_slow_pipeline_in_flat_memory_with_none_refused() {
    let events: u64 = if std::env::var_os("SELTZER_FULL_SIZE").is_some() { 5_000_000 } else { 20_000 };
    let (main, graph) = virtual_time();
    let (clock, most_waiting) = (graph.clock(), Arc::new(AtomicUsize::new(0)));
    let options = graph.pipeline::<u64, _, _>(Limit::new(8, Parallel::new())).max_queued(100);
    let pipeline = options.run(move |number, _| clock.sleep(ms(5)).map(move |()| Ok::<_, Name>(number)));
    let (stats, sum) = (pipeline.stats(), pipeline.results().fold(0, |sum, number| sum + number));
    let _watch = stats.listen(with!(most_waiting => move |stats| _ = most_waiting.fetch_max(stats.waiting, Relaxed)));
    let allocated = measure(|| {
        main.block_on(pipeline.feed(stream::iter(1..=events), 100)).unwrap();
        main.block_on(pipeline.drain()).unwrap();
    });
    assert_eq!((stats.sample().succeeded, sum.sample()), (events, events * (events + 1) / 2));
    assert_eq!(most_waiting.load(Relaxed), 100);
    assert!(allocated.bytes_max < 200_000, "{allocated:?}");
}
