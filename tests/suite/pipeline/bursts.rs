//! Attempts that come in a burst, and those that follow one another.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use seltzer::{
    Error, EventLoop, Graph,
    strategy::{Parallel, Queue, SwitchLatest},
};

use super::support::*;
use crate::support::virtual_time;

#[test]
fn a_burst_begins_in_order_without_those_canceled_meanwhile() {
    let world = World::new();
    let rig = world.rig(Parallel::new());
    ["a", "b", "c", "d", "e"].into_iter().for_each(|name| rig.sink.send(name));
    ["a", "c"].into_iter().for_each(|name| rig.pipeline.cancel(rig.id(name)));
    world.run();
    assert_eq!(world.begun(), ["b", "d", "e"]);
    rig.send(["f"]);
    assert_eq!(world.begun(), ["f"]);
}

#[test]
fn superseded_inputs_do_not_pile_up_behind_a_busy_executor() {
    let (main, graph) = virtual_time();
    let (sink, source) = graph.stream_sink::<(u32, Arc<()>)>();
    let pipeline = source.map_async(SwitchLatest::new(), |(number, _), _| async move { Ok::<_, Name>(number) });
    let (results, token) = (hear(&pipeline.results()), Arc::new(()));
    (1..=1000).for_each(|number| sink.send((number, token.clone())));
    assert!(Arc::strong_count(&token) <= 3);
    main.run_until_stalled();
    assert_eq!((results.take(), Arc::strong_count(&token)), (vec![1000], 1));
}

#[test]
fn a_loop_that_is_dropped_abandons_a_burst_that_it_never_polled() {
    let (main, graph) = (EventLoop::new(), Graph::new());
    let (sink, source) = graph.stream_sink::<u32>();
    let options = source.map_async_with(Parallel::new()).executor(main.executor());
    let pipeline = options.run(|number, _| async move { Ok::<_, Name>(number) });
    let errors = hear(&pipeline.errors());
    (0..5).for_each(|number| sink.send(number));
    drop(main);
    sink.send(5);
    assert_eq!(errors.take(), vec![Error::Abandoned; 6]);
    assert!(!pipeline.is_running().sample());
}

#[test]
fn a_queue_of_operations_that_never_wait_shares_its_thread() {
    let (main, graph) = virtual_time();
    let (sink, source) = graph.stream_sink::<u32>();
    let pipeline = source.map_async(Queue::new(), |number, _| async move { Ok::<_, Name>(number) });
    let results = hear(&pipeline.results());
    (0..100).for_each(|number| sink.send(number));
    let before_its_turn = main.block_on(main.executor().execute(async move { results.take().len() }));
    assert!(before_its_turn.unwrap() <= 2);
}

#[test]
fn a_custom_executor_is_given_a_task_for_each_attempt() {
    let (main, graph) = virtual_time();
    let (tasks, inner) = (Arc::new(AtomicUsize::new(0)), main.executor());
    let executor = with!(tasks => custom(move |task| {
        tasks.fetch_add(1, SeqCst);
        inner.execute(task).detach();
        Ok(())
    }));
    let (sink, source) = graph.stream_sink::<u32>();
    let pipeline = source.map_async_with(Queue::new()).executor(executor).run(|n, _| async move { Ok::<_, Name>(n) });
    let results = hear(&pipeline.results());
    (0..5).for_each(|number| sink.send(number));
    main.run_until_stalled();
    assert_eq!((results.take(), tasks.load(SeqCst)), (vec![0, 1, 2, 3, 4], 5));
}

#[cfg(feature = "tokio")]
#[test]
fn a_burst_spreads_over_the_workers_even_if_its_operations_never_yield() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let graph = runtime.block_on(async { Graph::new() });
    let together = Arc::new(std::sync::Barrier::new(2));
    let pipeline = graph.never::<u32>().map_async(Parallel::new(), move |number, _| {
        together.wait();
        async move { Ok::<_, Name>(number) }
    });
    let answers = graph.transaction(|| [pipeline.execute(1), pipeline.execute(2)]);
    assert_eq!(answers.map(futures::executor::block_on), [Ok(1), Ok(2)]);
}

#[test]
fn a_custom_executor_is_given_each_task_of_a_burst_at_once() {
    let (world, tasks) = (World::new(), Log::new());
    let executor = with!(tasks => custom(move |task| {
        tasks.push(task);
        Ok(())
    }));
    let rig = world.rig_with(Parallel::new(), |options| options.executor(executor));
    rig.send(["a", "b", "c"]);
    assert_eq!(tasks.take().len(), 3);
}
