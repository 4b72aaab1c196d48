//! Long queues and many groups: the cost of an item stays near flat, and nothing stays behind.
//!
//! `SELTZER_FULL_SIZE`, if set, makes the keys a million.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use allocation_counter::measure;
use seltzer::{
    AsyncConcurrencyStrategy, Pipeline, Stream,
    strategy::{KeepLatest, Limit, MapInput, Parallel, PerGroup, Queue, QueuePerGroup, SwitchLatest},
};

use super::support::*;
use crate::support::on_small_stack;

type Strategy = Box<dyn AsyncConcurrencyStrategy<u32>>;

fn echo(source: &Stream<u32>, strategy: impl AsyncConcurrencyStrategy<u32>) -> Pipeline<u32, u32, Name> {
    source.map_async(strategy, |number, _| async move { Ok(number) })
}

#[test]
fn a_long_queue_of_ready_items_behind_a_held_one_runs_in_order_on_a_small_stack() {
    for runs_inline in [false, true] {
        on_small_stack(move || {
            let world = World::new();
            let ((sink, source), (pause, paused)) = (world.stream_sink::<u32>(), world.cell_sink(true));
            let executor = if runs_inline { inline() } else { world.executor() };
            let options = source.map_async_with(Queue::new()).paused(&paused).executor(executor);
            let results = hear(&options.run(|number, _| async move { Ok::<_, Name>(number) }).results());
            (0..=100_000).for_each(|number| sink.send(number));
            pause.send(false);
            world.run();
            assert!(results.take().into_iter().eq(0..=100_000));
        });
    }
}

#[test]
fn a_long_queue_that_the_executor_refuses_ends_on_a_small_stack() {
    on_small_stack(|| {
        let world = World::new();
        let ((sink, source), (pause, paused)) = (world.stream_sink::<u32>(), world.cell_sink(true));
        let options = source.map_async_with(Queue::new()).paused(&paused).executor(refusing());
        let errors = hear(&options.run(|number, _| async move { Ok::<_, Name>(number) }).errors());
        (0..20_000).for_each(|number| sink.send(number));
        pause.send(false);
        assert_eq!(errors.take().len(), 20_000);
    });
}

/// The bytes that `keys` more keys leave behind, each used once, after the tables have reached their size.
fn left_by(keys: u32, strategy: Strategy) -> i64 {
    let world = World::new();
    let (sink, source) = world.stream_sink();
    let _pipeline = echo(&source, strategy);
    let use_once = |key| {
        sink.send(key);
        world.run();
    };
    (0..100).for_each(use_once);
    measure(|| (100..100 + keys).for_each(use_once)).bytes_current
}

#[test]
fn keys_that_are_used_once_leave_no_group() {
    let keys = if std::env::var_os("SELTZER_FULL_SIZE").is_some() { 1_000_000 } else { 20_000 };
    assert!(left_by(keys, Box::new(QueuePerGroup::new(|key: &u32| *key))) < 1000);
}

#[test]
fn nested_groups_leave_nothing_either() {
    let key = |key: &u32| *key;
    let strategies: [Strategy; 3] = [
        Box::new(Limit::new(2, PerGroup::new(key, KeepLatest::new()))),
        Box::new(PerGroup::new(|key: &u32| key / 2, PerGroup::new(key, Limit::new(1, SwitchLatest::new())))),
        Box::new(MapInput::new(key, PerGroup::new(key, Queue::new()))),
    ];
    for (index, strategy) in strategies.into_iter().enumerate() {
        assert!(left_by(5_000, strategy) < 1000, "strategy {index}");
    }
}

/// The bytes allocated, and the calls of the strategy's functions, to queue `count` items and end them.
fn cost(count: u32, strategy: fn(Arc<AtomicUsize>) -> Strategy, cancel_them: bool) -> [u64; 2] {
    let world = World::new();
    let ((sink, source), (cancel, canceled)) = (world.stream_sink::<u32>(), world.stream_sink::<()>());
    let calls = Arc::new(AtomicUsize::new(0));
    let options = source.map_async_with(strategy(calls.clone())).cancel_all(&canceled);
    let items = options.run(|number, _| async move { Ok::<_, Name>(number) }).items();
    let allocated = measure(|| {
        (0..count).for_each(|number| sink.send(number));
        assert_eq!(items.sample().len(), count as usize);
        if cancel_them {
            cancel.send(());
        }
        world.run();
    });
    assert!(items.sample().is_empty());
    [allocated.bytes_total, calls.load(Ordering::SeqCst) as u64]
}

fn counted_key(calls: Arc<AtomicUsize>) -> impl Fn(&u32) -> u32 + Send + Sync {
    move |number| {
        calls.fetch_add(1, Ordering::SeqCst);
        number % 7
    }
}

#[track_caller]
fn assert_near_tenfold(count: u32, strategy: fn(Arc<AtomicUsize>) -> Strategy, cancel_them: bool) {
    let (few, many) = (cost(count, strategy, cancel_them), cost(10 * count, strategy, cancel_them));
    assert!(many[0] <= 20 * few[0] && many[1] <= 11 * few[1], "{few:?} grew to {many:?}");
}

#[test]
fn canceling_ten_times_the_items_costs_about_ten_times_as_much() {
    assert_near_tenfold(10_000, |_| Box::new(Queue::new()), true);
}

#[test]
fn nested_strategies_cost_about_ten_times_as_much_for_ten_times_the_items() {
    for cancel_them in [false, true] {
        assert_near_tenfold(500, |calls| Box::new(Limit::new(3, QueuePerGroup::new(counted_key(calls)))), cancel_them);
        assert_near_tenfold(
            500,
            |calls| Box::new(PerGroup::new(counted_key(calls), Limit::new(2, Parallel::new()))),
            cancel_them,
        );
        assert_near_tenfold(500, |calls| Box::new(MapInput::new(counted_key(calls), Queue::new())), cancel_them);
    }
}

#[test]
fn settled_execute_calls_leave_nothing() {
    let world = World::new();
    let pipeline = echo(&world.never(), Queue::new());
    let call = |number| {
        pipeline.execute(number).cancel();
        assert_eq!(world.main.block_on(pipeline.execute(number)), Ok(number));
    };
    (0..100).for_each(call);
    assert!(measure(|| (0..5_000).for_each(call)).bytes_current < 1000);
}
