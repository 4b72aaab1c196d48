//! Keyed fan-out.

use crate::support::{Log, graph, hear, with};

#[test]
fn a_firing_reaches_only_the_streams_of_its_key() {
    let graph = graph();
    let (input, words) = graph.stream_sink::<&str>();
    let by_length = words.route(|word| word.len());
    let heard = [1, 2, 2, 9].map(|length| hear(&by_length.select(length)));
    ["a", "be", "sea", "do"].into_iter().for_each(|word| input.send(word));
    assert_eq!(heard.map(|heard| heard.take()), [vec!["a"], vec!["be", "do"], vec!["be", "do"], vec![]]);
}

#[test]
fn the_key_is_computed_once_however_many_are_selected() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let calls = Log::new();
    let router = numbers.route(with!(calls => move |&n| {
        calls.push(n);
        n
    }));
    let heard: Vec<_> = (0..100).map(|key| hear(&router.select(key))).collect();
    input.send(42);
    assert_eq!((calls.take(), heard[42].take()), (vec![42], vec![42]));
}

#[test]
fn a_selected_stream_keeps_the_time_of_the_source() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let deep = numbers.merge(&numbers, |l, _| *l);
    let heard = hear(&numbers.merge(&deep.route(|n| n % 2).select(1), |l, r| l * 10 + r));
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [11, 2, 33]);
}

#[test]
fn a_key_selected_by_a_function_takes_the_firing_that_was_already_routed() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let router = numbers.route(|n| n % 10);
    let late = router.select(0).or_else(&numbers);
    let shown = late.map(move |n| router.select(n % 10).hold(0)).hold(graph.constant(0)).switch();
    input.send(17);
    assert_eq!(shown.sample(), 17);
}

#[test]
fn a_key_is_forgotten_with_its_last_reader_and_can_be_selected_again() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let router = numbers.route(|n| *n);
    let before = graph.node_count();
    (0..100).for_each(|key| drop(hear(&router.select(key))));
    assert_eq!(graph.node_count(), before);
    let heard = hear(&router.select(7));
    drop(router);
    input.send(7);
    assert_eq!(heard.take(), [7]);
}
