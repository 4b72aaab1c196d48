//! To and from futures.

use futures::{FutureExt, StreamExt, channel::mpsc, stream};
use seltzer::{CancelReason, Error};

use crate::support::{Log, hear, virtual_time, with};

#[test]
fn next_settles_with_the_first_firing_after_the_call() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    input.send(1);
    let before = graph.node_count();
    let next = numbers.map(|n| n * 10).next();
    (2..=3).for_each(|n| input.send(n));
    assert_eq!(main.block_on(next), Ok(20));
    assert_eq!(graph.node_count(), before);
}

#[test]
fn a_chain_on_next_runs_after_its_deferred_is_dropped() {
    let (main, graph) = virtual_time();
    let ((input, numbers), log) = (graph.stream_sink(), Log::new());
    drop(numbers.next().map(with!(log => move |n| log.push(n))));
    input.send(1);
    assert!(log.take().is_empty());
    main.run_until_stalled();
    assert_eq!(log.take(), [1]);
}

#[test]
fn canceling_next_frees_its_listener() {
    let (_main, graph) = virtual_time();
    let next = graph.never::<()>().next();
    assert!(graph.node_count() > 0);
    next.cancel();
    assert_eq!(graph.node_count(), 0);
}

#[test]
fn to_async_yields_every_firing_from_the_call_on() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    input.send(0);
    let mut firings = numbers.map(|n| n * 10).to_async();
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(main.block_on(firings.by_ref().take(3).collect::<Vec<_>>()), [10, 20, 30]);
    assert_eq!(firings.next().now_or_never(), None);
}

#[test]
fn changed_waits_for_a_step_and_skips_to_the_newest() {
    let (main, graph) = virtual_time();
    let (input, number) = graph.cell_sink(0);
    let mut watch = number.watch();
    assert_eq!(watch.changed().now_or_never(), None);
    (1..=2).for_each(|n| input.send(n));
    assert_eq!(main.block_on(watch.changed()), Some(2.into()));
    let waiting = main.spawn_local(async move { watch.changed().await });
    main.run_until_stalled();
    input.send(3);
    assert_eq!(main.block_on(waiting), Ok(Some(3.into())));
}

#[test]
fn every_bridge_ends_when_its_source_is_disconnected() {
    let (main, graph) = virtual_time();
    let ((input, numbers), scope) = (graph.stream_sink(), graph.scope());
    let (stream, cell) = scope.build(|| (numbers.map(|n| n * 10), numbers.hold(0)));
    let firings = stream.to_async();
    input.send(1);
    let (next, mut watch) = (stream.next(), cell.watch());
    let changed = main.spawn_local(async move { watch.changed().await });
    main.run_until_stalled();
    scope.close();
    assert_eq!(main.block_on(firings.collect::<Vec<_>>()), [10]);
    assert_eq!(main.block_on(next), Err(Error::Canceled(CancelReason::Disposed)));
    assert_eq!(main.block_on(changed), Ok(None));
}

#[test]
fn a_bridge_to_a_source_that_is_already_disconnected_ends_at_once() {
    let (main, graph) = virtual_time();
    let (stream, cell) = graph.scope().build(|| (graph.stream_sink::<i32>().1, graph.cell_sink(1).1));
    assert_eq!(main.block_on(stream.to_async().count()), 0);
    assert_eq!(main.block_on(stream.next()), Err(Error::Canceled(CancelReason::Disposed)));
    assert_eq!((main.block_on(cell.watch().changed()), *cell.watch().load()), (None, 1));
}

#[test]
fn a_bridge_built_in_a_scope_ends_with_it() {
    let (main, graph) = virtual_time();
    let ((_input, number), scope) = (graph.cell_sink(0), graph.scope());
    let steps = number.updates();
    let (firings, next, mut watch) = scope.build(|| (steps.to_async(), steps.next(), number.watch()));
    scope.close();
    assert_eq!(main.block_on(firings.count()), 0);
    assert_eq!(main.block_on(next), Err(Error::Canceled(CancelReason::Disposed)));
    assert_eq!(main.block_on(watch.changed()), None);
}

#[test]
fn feed_sends_each_item_in_its_own_transaction_and_then_ends() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers);
    assert_eq!(main.block_on(input.feed(stream::iter(1..=3))), Ok(()));
    assert_eq!(heard.take(), [1, 2, 3]);
}

#[test]
fn dropping_a_feed_stops_it() {
    let (main, graph) = virtual_time();
    let ((input, numbers), (sender, receiver)) = (graph.stream_sink(), mpsc::unbounded());
    let (heard, feed) = (hear(&numbers), input.feed(receiver));
    sender.unbounded_send(1).unwrap();
    main.run_until_stalled();
    drop(feed);
    main.run_until_stalled();
    assert!(sender.is_closed());
    assert_eq!(heard.take(), [1]);
}

#[test]
fn an_endless_feed_leaves_room_for_other_work() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let _endless = numbers.listen(|n| assert!(*n < 100_000, "the feed never yields"));
    let feed = input.feed(stream::iter(0..100_001));
    let count = numbers.hold(0);
    main.block_on(numbers.next()).unwrap();
    drop(feed);
    main.run_until_stalled();
    assert!(count.sample() < 99_999);
}
