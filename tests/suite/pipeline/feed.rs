//! `Pipeline::feed` reads a source no faster than the pipeline works, and loses nothing that it has read.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use futures::{FutureExt, Stream, StreamExt, channel::mpsc, stream};
use seltzer::{
    Pipeline,
    pipeline::{Builder, Retry},
    strategy::{Debounce, FairLimit, Parallel, Queue},
};

use super::support::*;

type Numbers = Pipeline<u64, u64, Name>;

/// Each item takes 10 ms.
fn slowly(world: &World, options: Builder<u64, u64, Name>) -> Numbers {
    let clock = world.clock();
    options.run(move |number, _| clock.sleep(ms(10)).map(move |()| Ok(number)))
}

/// The numbers from 1, and the last that has been taken. `on_take` is called as each one is.
fn counted(on_take: impl Fn(u64) + Send) -> (impl Stream<Item = u64> + Send, Arc<AtomicU64>) {
    let taken = Arc::new(AtomicU64::new(0));
    let source = stream::iter(1..=100_000).inspect(with!(taken => move |number| {
        taken.store(*number, SeqCst);
        on_take(*number);
    }));
    (source, taken)
}

#[test]
fn a_shutdown_ends_the_feed_and_accounts_for_every_value_that_was_read() {
    let world = World::new();
    let (saves, (source, taken)) = (slowly(&world, world.pipeline(Queue::new())), counted(|_| ()));
    let feeding = saves.feed(source, 16);
    world.advance(35);
    assert_eq!((taken.load(SeqCst), saves.stats().sample().waiting), (20, 16));

    let left = world.main.block_on(saves.shutdown(ms(20))).unwrap();
    world.main.block_on(feeding).unwrap();
    assert_eq!((saves.stats().sample().succeeded, left.interrupted), (5, vec![6]));
    assert_eq!((left.never_begun, taken.load(SeqCst)), (Vec::from_iter(7..=20), 20));
    assert_eq!(world.unhandled.take(), NONE);
}

#[test]
fn a_value_that_is_being_taken_as_the_pipeline_closes_is_still_written_or_listed() {
    for (patience, written, never_begun) in [(HOUR, 3, vec![]), (Duration::ZERO, 0, vec![1, 2, 3])] {
        let world = World::new();
        let (saves, reports) = (slowly(&world, world.pipeline(Debounce::new(2 * HOUR, Queue::new()))), Log::new());
        let (source, taken) = counted(with!(saves, reports => move |number| {
            if number == 3 {
                reports.push(saves.shutdown(patience));
            }
        }));
        world.main.block_on(saves.feed(source, 16)).unwrap();
        let left = world.main.block_on(reports.take().remove(0)).unwrap();
        assert_eq!((saves.stats().sample().succeeded, left.never_begun), (written, never_begun));
        assert_eq!((taken.load(SeqCst), world.unhandled.take()), (3, vec![]));
    }
}

#[test]
fn a_feed_that_waits_for_its_source_ends_with_the_pipeline_and_takes_nothing_once_others_have_filled_its_room() {
    let world = World::new();
    let (saves, (send, source)) = (slowly(&world, world.pipeline(Queue::new())), mpsc::unbounded());
    let feeding = saves.feed(source, 1);
    world.run();
    drop([1, 2].map(|number| saves.execute(number)));
    send.unbounded_send(3).unwrap();
    world.advance(9);
    assert_eq!(saves.stats().sample().waiting, 1);

    world.advance(100);
    assert_eq!((saves.stats().sample().succeeded, feeding.is_finished()), (3, false));
    world.main.block_on(saves.drain()).unwrap();
    world.main.block_on(feeding).unwrap();
}

#[test]
fn items_between_attempts_take_room_and_max_queued_refuses_nothing() {
    let world = World::new();
    let options = world.pipeline(FairLimit::new(2, Parallel::new())).retry(Retry::exponential(1, HOUR));
    let (failing, (source, taken)): (Numbers, _) = (options.run(|_, _| async { Err("down") }), counted(|_| ()));
    let _feeding = failing.feed(source, 10);
    world.advance(100);
    assert!((10..=12).contains(&taken.load(SeqCst)), "{taken:?}");
    failing.dispose();

    let bounded = slowly(&world, world.pipeline(Queue::new()).max_queued(2));
    world.main.block_on(bounded.feed(stream::iter(1..=50), 10)).unwrap();
    world.main.block_on(bounded.drain()).unwrap();
    assert_eq!((bounded.stats().sample().succeeded, world.unhandled.take()), (50, vec![]));
}

#[test]
fn a_feed_keeps_its_pipeline_alive_until_its_task_is_dropped() {
    let world = World::new();
    let ((results_to, results), (source, taken)) = (world.stream_sink(), counted(|_| ()));
    let last = results.hold(0);
    let feeding = slowly(&world, world.pipeline(Queue::new()).results_to(&results_to)).feed(source, 4);
    world.advance(100);
    drop(feeding);
    world.advance(1000);
    assert_eq!((last.sample(), taken.load(SeqCst)), (15, 15));
}

#[test]
fn inputs_that_a_sink_feeds_to_a_closed_pipeline_are_reported() {
    let world = World::new();
    let (input, numbers) = world.stream_sink();
    let saves = slowly(&world, numbers.map_async_with(Queue::new()));
    let feeding = input.feed_while(stream::iter(1..=1000), &saves.stats().map(|stats| stats.waiting < 15));
    world.run();
    assert!(world.main.block_on(saves.shutdown(HOUR)).unwrap().is_empty());
    world.main.block_on(feeding).unwrap();
    assert_eq!((saves.stats().sample().succeeded, world.unhandled.take().len()), (16, 984));
}
