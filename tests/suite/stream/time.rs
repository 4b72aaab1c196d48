//! The time operators, under virtual time. Each scenario runs on the built-in loop and on tokio.

use seltzer::Instant;

use seltzer::{Graph, Stream, StreamSink, Value};

use crate::support::{Heard, hear, ms, virtual_time, with};

/// Declares a test of each scenario for each kind of virtual time.
macro_rules! on_every_clock {
    ($($scenario:ident),+ $(,)?) => {
        mod on_the_loop {
            $(#[test]
            fn $scenario() {
                let (main, graph) = super::virtual_time();
                main.block_on(super::$scenario(&graph));
            })+
        }

        #[cfg(feature = "tokio")]
        mod on_tokio {
            $(#[tokio::test(start_paused = true)]
            async fn $scenario() {
                super::$scenario(&crate::support::graph()).await;
            })+
        }
    };
}

on_every_clock! {
    debounce_fires_the_last_value_after_a_quiet_time,
    a_firing_in_the_alarms_own_transaction_rearms_a_debounce,
    flush_fires_the_waiting_value_and_cancel_forgets_it,
    throttle_fires_at_once_and_then_the_newest_of_each_period,
    delay_keeps_every_value_in_order_each_in_its_own_transaction,
    interval_ticks_on_a_grid,
    at_follows_its_deadline,
    equal_deadlines_fire_in_order_of_creation,
    a_failed_instant_sets_and_moves_no_timer,
}

async fn wait(graph: &Graph, time: u64) {
    graph.clock().sleep(ms(time)).await;
}

/// Hears each firing with the milliseconds since this call.
fn timed<T: Value>(stream: &Stream<T>) -> Heard<(u128, T)> {
    let (clock, start) = (stream.graph().clock(), stream.graph().clock().now());
    hear(&stream.map(move |value| ((clock.now() - start).as_millis(), value.clone())))
}

/// Sends each value after its wait, and then lets every timer run out.
async fn play<T: Value>(input: &StreamSink<T>, script: impl IntoIterator<Item = (u64, T)>) {
    let graph = input.stream().graph();
    for (time, value) in script {
        wait(&graph, time).await;
        input.send(value);
    }
    wait(&graph, 1_000).await;
}

async fn debounce_fires_the_last_value_after_a_quiet_time(graph: &Graph) {
    let (input, letters) = graph.stream_sink();
    let heard = timed(&letters.debounce(ms(100)));
    play(&input, [(0, 'a'), (99, 'b'), (99, 'c'), (101, 'd')]).await;
    assert_eq!(heard.take(), [(298, 'c'), (399, 'd')]);
}

async fn a_firing_in_the_alarms_own_transaction_rearms_a_debounce(graph: &Graph) {
    let (input, starts) = graph.stream_sink::<u32>();
    let heard =
        timed(&graph.loop_stream::<u32>(|n| starts.or_else(&n.filter_map(|n| n.checked_sub(1))).debounce(ms(10))));
    play(&input, [(0, 2)]).await;
    assert_eq!(heard.take(), [(10, 2), (20, 1), (30, 0)]);
}

async fn flush_fires_the_waiting_value_and_cancel_forgets_it(graph: &Graph) {
    let (input, keys) = graph.stream_sink::<char>();
    let (flush, cancel) = (keys.filter(|key| *key == '!'), keys.filter(|key| *key == '-'));
    let heard = timed(&keys.filter(|key| key.is_alphabetic()).debounce_with(ms(100), &flush, &cancel));
    play(&input, [(0, '!'), (10, 'a'), (10, '!'), (10, '!'), (200, 'b'), (10, '-'), (10, '!'), (200, 'c')]).await;
    assert_eq!(heard.take(), [(20, 'a'), (550, 'c')]);
}

async fn throttle_fires_at_once_and_then_the_newest_of_each_period(graph: &Graph) {
    let (input, letters) = graph.stream_sink();
    let heard = timed(&letters.throttle(ms(100)));
    play(&input, [(0, 'a'), (10, 'b'), (10, 'c'), (130, 'd'), (300, 'e')]).await;
    assert_eq!(heard.take(), [(0, 'a'), (100, 'c'), (200, 'd'), (450, 'e')]);
}

async fn delay_keeps_every_value_in_order_each_in_its_own_transaction(graph: &Graph) {
    let (input, letters) = graph.stream_sink();
    let heard = timed(&letters.delay(ms(100)));
    input.send('a');
    play(&input, [(0, 'b'), (30, 'c'), (200, 'd')]).await;
    assert_eq!(heard.take(), [(100, 'a'), (100, 'b'), (130, 'c'), (330, 'd')]);
}

async fn interval_ticks_on_a_grid(graph: &Graph) {
    let start = graph.clock().now();
    let heard = timed(&graph.interval(ms(30)));
    wait(graph, 100).await;
    assert_eq!(heard.take(), [30, 60, 90].map(|time| (time.into(), start + ms(time))));
}

async fn at_follows_its_deadline(graph: &Graph) {
    let start = graph.clock().now();
    let (input, times) = graph.stream_sink::<Option<u64>>();
    let deadline = times.hold(Some(10)).map(move |time| time.map(|time| start + ms(time)));
    let heard = timed(&graph.at(&deadline).map(move |deadline: &Instant| (*deadline - start).as_millis()));
    play(&input, [(20, Some(100)), (10, Some(50)), (100, Some(200)), (10, None), (100, Some(5))]).await;
    assert_eq!(heard.take(), [(10, 10), (50, 50), (240, 5)]);
}

async fn equal_deadlines_fire_in_order_of_creation(graph: &Graph) {
    let deadline = graph.constant(Some(graph.clock().now() + ms(10)));
    let timers = (0..8).map(|n| if n % 2 == 0 { graph.interval(ms(10)) } else { graph.at(&deadline) }.map_to(n));
    let heard = hear(&graph.merge_all(timers.collect::<Vec<_>>(), |_, _| -1));
    wait(graph, 15).await;
    assert_eq!(heard.take(), [0, 1, 2, 3, 4, 5, 6, 7]);
}

async fn a_failed_instant_sets_and_moves_no_timer(graph: &Graph) {
    let (input, numbers) = graph.stream_sink();
    let heard = [numbers.debounce(ms(100)), numbers.delay(ms(100)), numbers.throttle(ms(100))].each_ref().map(timed);
    let _fragile = numbers.or_else(&numbers).map(crate::support::unlucky);
    input.send(1);
    wait(graph, 50).await;
    crate::support::panic_of(|| input.send(13));
    wait(graph, 500).await;
    assert_eq!(heard.map(|heard| heard.take()), [[(100, 1)], [(100, 1)], [(0, 1)]]);
}

#[test]
fn throttle_and_flush_fire_in_the_transaction_of_their_cause() {
    let (_main, graph) = virtual_time();
    let ((input, numbers), (flush, flushes)) = (graph.stream_sink(), graph.stream_sink());
    let throttled = hear(&numbers.merge(&numbers.throttle(ms(10)), |l, r| l + r));
    let flushed = hear(&flushes.merge(&numbers.debounce_with(ms(10), &flushes, &graph.never::<()>()), |l, r| l + r));
    input.send(1);
    flush.send(100);
    assert_eq!((throttled.take(), flushed.take()), (vec![2], vec![101]));
}

#[test]
fn a_value_that_comes_with_a_flush_is_flushed() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.debounce_with(ms(10), &numbers.filter(|n| *n == 2), &graph.never::<()>()));
    (1..=2).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [2]);
    main.advance(ms(100));
    assert!(heard.nothing());
}

#[test]
fn a_delay_of_zero_still_fires_in_a_transaction_of_its_own() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.merge(&numbers.delay(ms(0)), |_, _| -1));
    input.send(1);
    main.run_until_stalled();
    assert_eq!(heard.take(), [1, 1]);
}

#[test]
fn a_wait_too_long_for_the_clock_never_ends() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let forever = std::time::Duration::MAX;
    let heard =
        hear(&numbers.delay(forever).or_else(&numbers.debounce(forever)).or_else(&graph.interval(forever).map_to(0)));
    input.send(1);
    main.advance(ms(1_000_000));
    assert!(heard.nothing());
}

#[test]
fn a_freed_node_cancels_its_timer() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let deadline = graph.constant(Some(graph.clock().now() + ms(10)));
    let nodes = ([numbers.debounce(ms(10)), numbers.delay(ms(10)), numbers.throttle(ms(10))], graph.at(&deadline));
    let ticks = graph.interval(ms(10));
    (1..=2).for_each(|n| input.send(n));
    main.run_until_stalled();
    assert!(main.turn(ms(1)).is_some());
    drop((nodes, ticks));
    main.run_until_stalled();
    assert_eq!(main.turn(ms(1)), None);
}

#[test]
fn a_timer_built_by_a_function_takes_the_firing_that_built_it() {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let heard = timed(&numbers.map(with!(numbers => move |&n| numbers.delay(ms(n)))).hold(graph.never()).switch());
    input.send(30);
    main.advance(ms(100));
    assert_eq!(heard.take(), [(30, 30)]);
}

/// The built-in loop's virtual time visits every deadline, so only tokio's can be late.
#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn an_interval_that_is_handled_late_skips_ticks_and_keeps_its_grid() {
    let graph = crate::support::graph();
    let heard = timed(&graph.interval(ms(10)).map_to(()));
    wait(&graph, 15).await;
    tokio::time::advance(ms(32)).await;
    wait(&graph, 18).await;
    assert_eq!(heard.take(), [10, 47, 50, 60].map(|time| (time, ())));
}
