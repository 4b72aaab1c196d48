//! The time operators go by the clock, so no value is lost to a wait of zero, or to a timer that fires late.

use seltzer::{EventLoop, Graph, Stream};

use crate::support::{Checked, hear, ms, virtual_time};

/// A graph whose timers fire only when the first loop runs, however far the second has moved the clock.
fn with_a_busy_executor() -> (EventLoop, EventLoop, Checked) {
    let (executor, time) = (EventLoop::new(), EventLoop::with_virtual_time());
    let graph = Checked(Graph::builder().executor(executor.executor()).clock(time.clock()).build());
    (executor, time, graph)
}

#[test]
fn a_throttle_of_zero_fires_every_value_at_once() {
    let (_main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.throttle(ms(0)));
    (0..1_000).for_each(|number| input.send(number));
    assert!(heard.take().into_iter().eq(0..1_000));
}

#[test]
fn no_wait_of_zero_loses_a_value() {
    type Operator = fn(&Stream<u32>) -> Stream<u32>;
    let operators: [Operator; 6] = [
        |numbers| numbers.debounce(ms(0)),
        |numbers| numbers.debounce_within(ms(0), ms(5)),
        |numbers| numbers.debounce_within(ms(5), ms(0)),
        |numbers| numbers.delay(ms(0)),
        |numbers| numbers.throttle_first(ms(0)),
        // As the only delay in a loop.
        |numbers| numbers.graph().loop_stream(|out| numbers.or_else(&out.filter(|_| false)).throttle(ms(0))),
    ];
    for operator in operators {
        let (main, graph) = virtual_time();
        let (input, numbers) = graph.stream_sink();
        let heard = hear(&operator(&numbers));
        (0..1_000).for_each(|number| input.send(number));
        main.run_until_stalled();
        assert!(heard.take().into_iter().eq(0..1_000));
    }
}

#[test]
fn a_throttle_whose_period_is_over_fires_at_once_before_its_timer_has() {
    let (executor, time, graph) = with_a_busy_executor();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.throttle(ms(10)));
    for (number, pause) in [(1, 11), (2, 11), (3, 1), (4, 1), (5, 0)] {
        input.send(number);
        time.advance(ms(pause));
    }
    executor.run_until_stalled();
    assert_eq!(heard.take(), [1, 2, 3]);
    time.advance(ms(8));
    executor.run_until_stalled();
    assert_eq!(heard.take(), [5]);
}

#[test]
fn a_value_that_has_had_its_quiet_fires_though_another_came_before_its_timer_did() {
    let (executor, time, graph) = with_a_busy_executor();
    let (input, numbers) = graph.stream_sink();
    let (plain, bounded) = (hear(&numbers.debounce(ms(10))), hear(&numbers.debounce_within(ms(10), ms(12))));
    for (number, pause) in [(1, 11), (2, 7), (3, 7), (4, 11), (5, 0)] {
        input.send(number);
        time.advance(ms(pause));
    }
    executor.run_until_stalled();
    assert_eq!((plain.take(), bounded.take()), (vec![1, 4], vec![1, 3, 4]));
    time.advance(ms(10));
    executor.run_until_stalled();
    assert_eq!((plain.take(), bounded.take()), (vec![5], vec![5]));
}

#[test]
fn no_older_value_follows_a_flush_or_a_cancel() {
    let (executor, time, graph) = with_a_busy_executor();
    let (input, numbers) = graph.stream_sink();
    let ((flush, flushes), (cancel, cancels)) = (graph.stream_sink(), graph.stream_sink());
    let heard = hear(&numbers.debounce_with(ms(10), &flushes, &cancels));
    let send_slowly = |numbers: [u32; 2]| numbers.map(|number| (input.send(number), time.advance(ms(11))));
    send_slowly([1, 2]);
    flush.send(());
    send_slowly([3, 4]);
    graph.transaction(|| (cancel.send(()), input.send(5)));
    time.advance(ms(11));
    executor.run_until_stalled();
    assert_eq!(heard.take(), [2, 5]);
}
