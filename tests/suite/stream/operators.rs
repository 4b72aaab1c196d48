//! The operators of streams.

use crate::support::{Log, graph, hear, with};

#[test]
fn map_and_filter_keep_the_time_of_their_input() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let even = numbers.filter(|n| n % 2 == 0).map(|n| n * 10);
    let heard = hear(&numbers.merge(&even, |n, tens| n + tens));
    (1..=4).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [1, 22, 3, 44]);
}

#[test]
fn filter_map_and_map_to_change_the_type() {
    let graph = graph();
    let (input, texts) = graph.stream_sink::<&str>();
    let numbers = texts.filter_map(|text| text.parse::<u8>().ok());
    let (parsed, marks) = (hear(&numbers), hear(&numbers.map_to('x')));
    ["1", "one", "2"].into_iter().for_each(|text| input.send(text));
    assert_eq!((parsed.take(), marks.take()), (vec![1, 2], vec!['x', 'x']));
}

#[test]
fn merge_joins_left_with_right_whichever_was_sent_first() {
    let graph = graph();
    let ((left, lefts), (right, rights)) = (graph.stream_sink(), graph.stream_sink());
    let (merged, either) = (hear(&lefts.merge(&rights, |l, r| l * 10 + r)), hear(&lefts.or_else(&rights)));
    left.send(1);
    right.send(2);
    graph.transaction(|| {
        right.send(4);
        left.send(3);
    });
    assert_eq!(merged.take(), [1, 2, 34]);
    assert_eq!(either.take(), [1, 2, 3]);
}

#[test]
fn a_stream_merged_with_itself_fires_once_from_both_sides() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.merge(&numbers, |l, r| l * 10 + r));
    input.send(3);
    assert_eq!(heard.take(), [33]);
}

#[test]
fn a_merge_waits_for_a_merge_that_shares_its_input() {
    let graph = graph();
    let ((first, s1), (second, s2)) = (graph.stream_sink(), graph.stream_sink());
    let d = s2.map(|n| n * 10);
    let a = s1.merge(&d, |l, r| l + r);
    let x = hear(&d.merge(&a, |l, r| l + r));
    graph.transaction(|| {
        first.send(1);
        second.send(2);
    });
    assert_eq!(x.take(), [1 + 2 * 20]);
}

#[test]
fn merge_all_joins_what_fired_from_left_to_right() {
    let graph = graph();
    let (inputs, streams): (Vec<_>, Vec<_>) = (0..4).map(|_| graph.stream_sink::<String>()).unzip();
    let heard = hear(&graph.merge_all(streams, |l, r| format!("({l}{r})")));
    inputs[2].send("c".into());
    graph.transaction(|| [(3, "d"), (0, "a"), (1, "b")].map(|(n, text)| inputs[n].send(text.into())));
    assert_eq!(heard.take(), ["c", "((ab)d)"]);
}

#[test]
fn never_and_a_merge_of_nothing_are_silent() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&graph.never().or_else(&graph.merge_all([], |_, _| -1)).or_else(&numbers));
    input.send(1);
    assert_eq!(heard.take(), [1]);
}

#[test]
fn snapshots_see_cells_as_they_were_before_the_instant() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let (a, b, c) = (numbers.hold(0), numbers.fold(0, |sum, n| sum + n), graph.constant('c'));
    let one = hear(&numbers.snapshot(&a, |n, a| (*n, *a)));
    let two = hear(&numbers.snapshot2(&a, &b, |n, a, b| (*n, *a, *b)));
    let three = hear(&numbers.snapshot3(&a, &b, &c, |n, a, b, c| (*n, *a, *b, *c)));
    (1..=3).for_each(|n| input.send(n));
    assert_eq!(one.take(), [(1, 0), (2, 1), (3, 2)]);
    assert_eq!(two.take(), [(1, 0, 0), (2, 1, 1), (3, 2, 3)]);
    assert_eq!(three.take().last(), Some(&(3, 2, 3, 'c')));
}

#[test]
fn a_gate_opens_and_shuts_after_the_instant() {
    let graph = graph();
    let ((input, numbers), (open, is_open)) = (graph.stream_sink(), graph.cell_sink(false));
    let heard = hear(&numbers.gate(&is_open));
    for (n, now_open) in [(1, true), (2, true), (3, false), (4, false)] {
        graph.transaction(|| {
            open.send(now_open);
            input.send(n);
        });
    }
    assert_eq!(heard.take(), [2, 3]);
}

#[test]
fn stateful_operators_run_with_nobody_listening() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let (last, sum) = (numbers.hold(0), numbers.fold(0, |sum, n| sum + n));
    let (numbered, fresh, first) = (numbers.scan(1, |k, n| (k + 1, (*k, *n))), numbers.dedup(), numbers.once());
    input.send(5);
    let (numbered, fresh, first) = (hear(&numbered), hear(&fresh), hear(&first));
    input.send(5);
    input.send(6);
    assert_eq!((last.sample(), sum.sample()), (6, 16));
    assert_eq!((numbered.take(), fresh.take(), first.take()), (vec![(2, 5), (3, 6)], vec![6], vec![]));
}

#[test]
fn stateful_operators_take_a_send_made_earlier_in_their_transaction() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    input.send(1);
    let (last, sum, scanned, fresh, first) = graph.transaction(|| {
        input.send(2);
        let scanned = hear(&numbers.scan(10, |k, n| (*k, k + n)));
        (numbers.hold(0), numbers.fold(0, |sum, n| sum + n), scanned, hear(&numbers.dedup()), hear(&numbers.once()))
    });
    assert_eq!((last.sample(), sum.sample()), (2, 2));
    input.send(2);
    assert_eq!((scanned.take(), fresh.take(), first.take()), (vec![12, 12], vec![2], vec![2]));
}

#[test]
fn dedup_drops_only_neighbouring_repeats() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let heard = hear(&numbers.dedup());
    [1, 1, 2, 1, 1].into_iter().for_each(|n| input.send(n));
    assert_eq!(heard.take(), [1, 2, 1]);
}

#[test]
fn a_function_runs_once_however_many_read_it() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let calls = Log::new();
    let shared = numbers.map(calls.writer());
    let _readers = [hear(&shared), hear(&shared.or_else(&shared)), hear(&shared.hold(()).updates())];
    input.send(1);
    assert_eq!(calls.take(), [1]);
}

#[test]
fn a_node_built_by_a_function_takes_the_instant_even_if_its_input_has_fired() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let late = numbers.map(|n| n * 10).merge(&numbers, |l, r| l + r);
    let built = late.map(with!(numbers, late => move |_| numbers.merge(&late, |l, r| l + r).fold(0, |sum, n| sum + n)));
    let heard = hear(&built);
    input.send(1);
    input.send(2);
    let sums: Vec<_> = heard.take().iter().map(|sum| sum.sample()).collect();
    assert_eq!(sums, [12 + 24, 24]);
}

#[test]
fn a_function_samples_the_old_value_even_after_the_cell_has_stepped() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let heard = hear(&number.updates().map(with!(number => move |new| (number.sample(), *new))));
    input.send(2);
    assert_eq!(heard.take(), [(1, 2)]);
}

#[test]
fn a_sink_gives_its_stream_again_and_handles_give_their_graph() {
    let graph = graph();
    let (input, _) = graph.stream_sink();
    let (setter, _) = input.stream().graph().cell_sink(0);
    let heard = hear(&input.stream().snapshot(&setter.cell(), |n, base| n + base));
    setter.cell().graph().transaction(|| setter.send(10));
    input.send(1);
    assert_eq!(heard.take(), [11]);
}
