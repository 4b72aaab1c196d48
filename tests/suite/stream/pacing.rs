//! `debounce_within`, `throttle_first`, `chunks` and `interval_while`.

use std::time::Duration;

use seltzer::{EventLoop, Stream, Value};

use crate::support::{Heard, hear, ms, panic_of, unlucky, virtual_time};

fn hear_with_times<T: Value>(stream: &Stream<T>) -> Heard<(u128, T)> {
    let clock = stream.graph().clock();
    let start = clock.now();
    hear(&stream.map(move |value| ((clock.now() - start).as_millis(), value.clone())))
}

fn holds_no_timer(main: &EventLoop) -> bool {
    main.turn(Duration::MAX).is_none()
}

/// What `operator` fires, and when, if each of `times` is sent at that time. A send of 13 fails late in its instant.
fn play<T: Value>(times: &[i32], operator: impl FnOnce(&Stream<i32>) -> Stream<T>) -> Vec<(u128, T)> {
    let (main, graph) = virtual_time();
    let (input, numbers) = graph.stream_sink();
    let (output, mut now) = (operator(&numbers), 0);
    let (heard, _fails) = (hear_with_times(&output), output.map_to(0).merge(&numbers, |_, n| *n).map(unlucky));
    for &time in times {
        main.advance(ms((time - now) as u64));
        now = time;
        if time == 13 { assert_eq!(panic_of(|| input.send(time)), "unlucky") } else { input.send(time) }
    }
    main.advance(ms(1000));
    assert!(holds_no_timer(&main));
    heard.take()
}

#[test]
fn debounce_within_fires_after_a_pause_or_at_the_limit() {
    let within = |numbers: &Stream<i32>| numbers.debounce_within(ms(10), ms(25));
    assert_eq!(play(&[0, 5, 50], within), [(15, 5), (60, 50)]);
    assert_eq!(play(&[0, 8, 16, 24, 32, 40, 48, 56], within), [(25, 24), (57, 56)]);
    assert_eq!(play(&[5, 13], within), [(15, 5)]);
    assert_eq!(play(&[0, 2], |numbers| numbers.debounce_within(Duration::MAX, ms(4))), [(4, 2)]);
    assert_eq!(play(&[0, 2], |numbers| numbers.debounce_within(ms(4), Duration::MAX)), [(6, 2)]);
}

#[test]
fn debounce_within_is_a_delay_in_a_loop() {
    let fed_back = |numbers: &Stream<i32>| {
        let again = |again: &Stream<i32>| again.filter(|n| *n < 2).map(|n| n + 1);
        numbers.graph().loop_stream(|output| numbers.or_else(&again(output)).debounce_within(ms(10), ms(15)))
    };
    assert_eq!(play(&[0], fed_back), [(10, 0), (20, 1), (30, 2)]);
}

#[test]
fn throttle_first_drops_what_comes_within_the_period() {
    assert_eq!(play(&[0, 9, 10, 19, 25], |numbers| numbers.throttle_first(ms(10))), [(0, 0), (10, 10), (25, 25)]);
    assert_eq!(play(&[13, 14], |numbers| numbers.throttle_first(ms(10))), [(14, 14)]);
    assert_eq!(play(&[1, 1], |numbers| numbers.throttle_first(Duration::ZERO)), [(1, 1), (1, 1)]);
    assert_eq!(play(&[1, 900], |numbers| numbers.throttle_first(Duration::MAX)), [(1, 1)]);
}

#[test]
fn chunks_fire_when_full_or_a_wait_after_their_first() {
    let threes = |numbers: &Stream<i32>| numbers.chunks(3, ms(10));
    assert_eq!(play(&[0, 1, 2, 5, 12, 20], threes), [(2, vec![0, 1, 2]), (15, vec![5, 12]), (30, vec![20])]);
    assert_eq!(play(&[4, 5], |numbers| numbers.chunks(1, ms(10))), [(4, vec![4]), (5, vec![5])]);
    assert_eq!(play(&[4, 5], |numbers| numbers.chunks(usize::MAX, ms(10))), [(14, vec![4, 5])]);
}

#[test]
fn a_failed_instant_neither_adds_to_a_chunk_nor_loses_it() {
    let threes = |numbers: &Stream<i32>| numbers.chunks(3, ms(10));
    assert_eq!(play(&[11, 12, 13, 14], threes), [(14, vec![11, 12, 14])]);
    assert_eq!(play(&[13, 14], threes), [(24, vec![14])]);
}

#[test]
fn interval_while_ticks_from_each_start_and_holds_no_timer_in_between() {
    let (main, graph) = virtual_time();
    let (run, running) = graph.cell_sink(true);
    let heard = hear_with_times(&graph.interval_while(&running, ms(10)).map_to(()));
    for (is_running, time) in [(true, 15), (true, 10), (false, 18), (true, 20), (false, 50)] {
        run.send(is_running);
        assert_eq!(holds_no_timer(&main), !is_running);
        main.advance(ms(time));
    }
    assert_eq!(heard.take(), [10, 20, 53, 63].map(|time| (time, ())));
}

#[test]
fn a_failed_instant_does_not_start_an_interval() {
    let (main, graph) = virtual_time();
    let (input, number) = graph.cell_sink(0);
    let _ticks = graph.interval_while(&number.map(|number| *number > 0), ms(10));
    let _fails = number.lift(&number, |number, _| unlucky(number));
    panic_of(|| input.send(13));
    assert!(holds_no_timer(&main));
}

#[test]
fn zeros_are_refused() {
    let (_main, graph) = virtual_time();
    assert!(panic_of(|| graph.never::<()>().chunks(0, ms(1))).contains("at least one value"));
    assert!(panic_of(|| graph.interval_while(&graph.constant(true), Duration::ZERO)).contains("longer than zero"));
}
