//! `StreamSink::feed_while`.

use std::{convert::Infallible, thread};

use futures::{StreamExt, channel::mpsc, stream};
use seltzer::strategy::Queue;

use crate::support::{Log, graph, hear, ms, panic_of, virtual_time, with};

#[test]
fn a_bound_on_a_pipelines_queue_holds_and_nothing_is_read_ahead() {
    let (main, graph) = virtual_time();
    let ((input, numbers), clock, taken) = (graph.stream_sink(), graph.clock(), Log::new());
    let pipeline = numbers.map_async(Queue::new(), move |number: u32, _| {
        let work = clock.sleep(ms(10));
        async move {
            work.await;
            Ok::<_, Infallible>(number)
        }
    });
    let queued = pipeline.stats().map(|stats| stats.waiting);
    let (results, most) = (hear(&pipeline.results()), queued.updates().fold(0, |most, queued| *queued.max(most)));
    let source = stream::iter(0..200).inspect(taken.writer());
    let feeding = input.feed_while(source, &queued.map(|queued| *queued < 5));
    main.run_until_stalled();
    assert_eq!(taken.take().len(), 6);
    main.advance(ms(2000));
    assert_eq!((results.take(), most.sample()), (Vec::from_iter(0..200), 5));
    assert_eq!(main.block_on(feeding), Ok(()));
}

#[test]
fn an_item_that_comes_while_it_is_closed_stays_in_the_source() {
    let (main, graph) = virtual_time();
    let ((input, numbers), (set_open, open)) = (graph.stream_sink(), graph.cell_sink(true));
    let ((source, items), taken, heard) = (mpsc::unbounded(), Log::new(), hear(&numbers));
    let feeding = input.feed_while(items.inspect(taken.writer()), &open);
    main.run_until_stalled();
    set_open.send(false);
    source.unbounded_send(1).unwrap();
    drop(source);
    main.run_until_stalled();
    assert!(taken.take().is_empty());
    set_open.send(true);
    assert_eq!((main.block_on(feeding), heard.take()), (Ok(()), vec![1]));
}

#[test]
fn an_item_that_was_taken_just_as_another_thread_closed_it_waits() {
    let (main, graph) = virtual_time();
    let ((input, numbers), (set_open, open)) = (graph.stream_sink(), graph.cell_sink(true));
    let heard = hear(&numbers);
    let close = with!(set_open => move |_: &_| thread::scope(|threads| drop(threads.spawn(|| set_open.send(false)))));
    let _feeding = input.feed_while(stream::iter([1]).inspect(close), &open);
    main.run_until_stalled();
    assert!(heard.nothing());
    set_open.send(true);
    main.run_until_stalled();
    assert_eq!(heard.take(), [1]);
}

#[test]
fn it_ends_when_its_cell_can_never_open_again() {
    let (main, graph) = virtual_time();
    let ((input, _), scope) = (graph.stream_sink(), graph.scope());
    let feeding = input.feed_while(stream::repeat(()), &scope.build(|| graph.cell_sink(false).1));
    main.run_until_stalled();
    assert!(!feeding.is_finished());
    scope.close();
    main.run_until_stalled();
    assert!(feeding.is_finished());
}

#[test]
fn a_cell_of_another_graph_is_refused() {
    let (here, there) = (graph(), graph());
    let said = panic_of(|| here.stream_sink().0.feed_while(stream::repeat(()), &there.constant(true)));
    assert!(said.contains("two graphs"), "{said}");
}
