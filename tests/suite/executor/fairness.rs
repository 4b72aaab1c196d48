//! What is always ready starves nothing, and what waits for a graph holds up nothing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, executor::block_on, stream};
use seltzer::{Clock, EventLoop, Executor, Graph, fiber::yield_now};

use crate::{
    support::runtimes::{pool_of_one_thread, within_a_while},
    support::{during_a_transaction, hear, ms, virtual_time, with},
};

#[test]
fn a_deadline_is_met_behind_two_feeds_that_keep_setting_timers() {
    let main = EventLoop::new();
    let graph = Graph::on(&main);
    let deadline = Instant::now() + ms(100);
    let (input, numbers) = graph.stream_sink();
    let _delayed = numbers.delay(ms(1)).listen(|()| ());
    let sent_late = numbers.fold(0, move |late, ()| late + u32::from(Instant::now() > deadline));
    let met = graph.at(&graph.constant(Some(deadline))).snapshot(&sent_late, |_, late| *late).next();
    let _feeds = [(); 2].map(|()| input.feed(stream::repeat(())));
    let sent_late = main.block_on(met).unwrap();
    assert!(sent_late < 5000, "{sent_late} values overtook the timer");
}

#[test]
fn timers_keep_up_with_a_producer_that_sets_thousands_in_each_turn() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let arrived = numbers.delay(Duration::ZERO).delay(Duration::ZERO).fold(0, |count, ()| count + 1);
    main.block_on(async {
        for turn in 1..=40 {
            (0..2000).for_each(|_| input.send(()));
            yield_now().await;
            assert!(turn * 2000 - arrived.sample() <= 8000, "{} have arrived in turn {turn}", arrived.sample());
        }
    });
    main.run_until_stalled();
}

#[test]
fn a_backlog_of_due_timers_gives_way_and_keeps_its_order() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.delay(Duration::ZERO));
    (0..50_000).for_each(|number| input.send(number));
    let mut all = Vec::new();
    while main.turn(Duration::ZERO).is_some() || all.len() < 50_000 {
        let turn = heard.take();
        assert!(turn.len() < 3000, "{} in one turn", turn.len());
        all.extend(turn);
    }
    assert!(all.into_iter().eq(0..50_000));
}

#[test]
fn an_endless_feed_leaves_turns_for_tasks_and_timers_on_the_futures_pool() {
    within_a_while(|| {
        let graph = Graph::builder().executor(pool_of_one_thread()).clock(Clock::system()).build();
        let (input, numbers) = graph.stream_sink();
        let fed = numbers.next();
        let _feed = input.feed(stream::repeat(()));
        block_on(fed).unwrap();
        assert_eq!(block_on(graph.executor().execute(async { 1 })), Ok(1));
        block_on(graph.interval(ms(1)).next()).unwrap();
    });
}

#[test]
fn yield_now_gives_way_on_the_futures_pool() {
    let (executor, other_ran) = (pool_of_one_thread(), Arc::new(AtomicBool::new(false)));
    let task = executor.execute(with!(executor => async move {
        let _other = executor.execute(with!(other_ran => async move { other_ran.store(true, SeqCst) }));
        yield_now().await;
        other_ran.load(SeqCst)
    }));
    assert_eq!(block_on(task), Ok(true));
}

#[test]
fn yield_now_in_a_nested_block_on_does_not_wait_for_the_outer_task() {
    within_a_while(|| {
        assert_eq!(block_on(pool_of_one_thread().execute(async { EventLoop::new().block_on(yield_now()) })), Ok(()));
    });
}

/// How many of 100,000 waiting values a task reads before one that it has started gets a turn.
async fn read_before_another_task_runs(executor: Executor) -> usize {
    let (input, numbers) = Graph::new().stream_sink();
    let (mut waiting, read) = (numbers.to_async(), Arc::new(AtomicUsize::new(0)));
    (0..100_000).for_each(|number| input.send(number));
    let reader = executor.execute(with!(executor => async move {
        let other = executor.execute(with!(read => async move { read.load(SeqCst) }));
        for number in 0..100_000 {
            assert_eq!(waiting.next().await, Some(number));
            read.fetch_add(1, SeqCst);
        }
        other.await
    }));
    reader.await.unwrap().unwrap()
}

#[test]
fn a_reader_of_many_waiting_values_gives_way() {
    let main = EventLoop::new();
    assert!(main.block_on(read_before_another_task_runs(main.executor())) < 1000);
    assert!(block_on(read_before_another_task_runs(pool_of_one_thread())) < 1000);
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn a_reader_of_many_waiting_values_gives_way_on_tokio() {
    assert!(read_before_another_task_runs(Executor::new()).await < 1000);
}

#[test]
fn a_caller_with_no_task_can_read_all_that_waits_at_once() {
    let (input, numbers) = Graph::new().stream_sink();
    let mut waiting = numbers.to_async();
    (0..1000).for_each(|number| input.send(number));
    assert_eq!(std::iter::from_fn(|| waiting.next().now_or_never()).count(), 1000);
}

#[test]
fn timers_and_feeds_do_not_hold_up_the_executor_while_another_thread_has_the_graph() {
    within_a_while(|| {
        let (main, graph) = virtual_time();
        let ((input, fed), (start, started)) = (graph.stream_sink(), graph.stream_sink());
        let heard = hear(&fed.or_else(&started.delay(Duration::ZERO)));
        start.send("timer");
        let _feed = input.feed(stream::iter(["feed"]));
        during_a_transaction(&graph, || (), || assert_eq!(main.block_on(main.executor().execute(async { 1 })), Ok(1)));
        main.run_until_stalled();
        assert_eq!(heard.take(), ["timer", "feed"]);
    });
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn under_paused_time_a_timer_fires_just_after_a_sleep_of_the_same_length() {
    let (input, numbers) = Graph::new().stream_sink();
    let heard = hear(&numbers.debounce(ms(10)));
    input.send(1);
    tokio::time::sleep(ms(10)).await;
    assert!(heard.nothing());
    tokio::time::sleep(ms(1)).await;
    assert_eq!(heard.take(), [1]);
}
