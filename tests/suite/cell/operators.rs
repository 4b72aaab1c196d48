//! The operators of cells, and `Watch`.

use crate::support::{Log, graph, hear, hear_cell, with};

#[test]
fn a_step_is_visible_only_after_its_transaction() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let (double, watch) = (number.map(|n| n * 2), number.watch());
    graph.transaction(|| {
        input.send(2);
        assert_eq!((number.sample(), double.sample(), number.map(|n| -n).sample(), *watch.load()), (1, 2, -1, 1));
    });
    assert_eq!((number.sample(), double.with(|n| *n), *watch.load()), (2, 4, 2));
}

#[test]
fn nothing_compares_values_but_dedup() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let parity = number.map(|n| n % 2);
    let (all, changes) = (hear(&parity.updates()), hear(&parity.dedup().updates()));
    [1, 3, 4, 4, 5].into_iter().for_each(|n| input.send(n));
    assert_eq!((all.take(), changes.take()), (vec![1, 1, 0, 0, 1], vec![0, 1]));
}

#[test]
fn a_lift_steps_once_from_the_new_values_of_all() {
    let graph = graph();
    let ((first, a), (second, b)) = (graph.cell_sink(1), graph.cell_sink(2));
    let heard = hear_cell(&a.lift(&b.map(|b| b * 10).map(|b| b * 10), |a, b| a + b));
    first.send(3);
    graph.transaction(|| {
        first.send(4);
        second.send(5);
    });
    assert_eq!(heard.take(), [201, 203, 504]);
}

#[test]
fn a_cell_lifted_with_itself_steps_once_from_both_arguments() {
    let graph = graph();
    let (input, a) = graph.cell_sink(1);
    let heard = hear_cell(&a.lift(&a, |l, r| (*l, *r)));
    input.send(2);
    assert_eq!(heard.take(), [(1, 1), (2, 2)]);
}

#[test]
fn wide_lifts_keep_their_arguments_in_order() {
    let graph = graph();
    let (inputs, c): (Vec<_>, Vec<_>) = (0..6).map(|n| graph.cell_sink(n)).unzip();
    let lifts = [
        c[0].lift3(&c[1], &c[2], |a, b, c| vec![*a, *b, *c]),
        c[0].lift4(&c[1], &c[2], &c[3], |a, b, c, d| vec![*a, *b, *c, *d]),
        c[0].lift5(&c[1], &c[2], &c[3], &c[4], |a, b, c, d, e| vec![*a, *b, *c, *d, *e]),
        c[0].lift6(&c[1], &c[2], &c[3], &c[4], &c[5], |a, b, c, d, e, f| vec![*a, *b, *c, *d, *e, *f]),
        graph.lift_all(c.clone(), <[i32]>::to_vec),
    ];
    let mut expected: Vec<_> = (0..6).collect();
    for (n, input) in inputs.iter().enumerate() {
        expected[n] += 10;
        input.send(expected[n]);
        for (lift, width) in lifts.iter().zip([3, 4, 5, 6, 6]) {
            assert_eq!(lift.sample(), expected[..width]);
        }
    }
}

#[test]
fn a_lift_of_no_cells_is_a_constant() {
    let graph = graph();
    assert_eq!(graph.lift_all([], <[i32]>::len).sample(), 0);
}

#[test]
fn a_lattice_agrees_with_plain_arithmetic_at_every_layer() {
    let graph = graph();
    let (inputs, mut layer): (Vec<_>, Vec<_>) = (1..=4).map(|n| graph.cell_sink(n)).unzip();
    let mut expected = [4, 3, 2, 1];
    for _ in 0..50 {
        let [a, b, c, d] = &layer[..] else { unreachable!() };
        layer = vec![b.map(|b| *b), a.lift(c, |a, c| a - c), b.lift(d, |b, d| b + d), c.map(|c| *c)];
        let [a, b, c, d] = expected;
        expected = [b, a - c, b + d, c];
    }
    let heard = hear(&graph.lift_all(layer, <[i32]>::to_vec).updates());
    graph.transaction(|| inputs.iter().zip([4, 3, 2, 1]).for_each(|(input, n)| input.send(n)));
    assert_eq!(heard.take(), [expected]);
}

#[test]
fn values_fires_the_current_value_in_its_own_transaction() {
    let graph = graph();
    let ((input, number), (other, others)) = (graph.cell_sink(1), graph.stream_sink());
    let heard = graph.transaction(|| {
        other.send(100);
        hear(&number.values().merge(&others, |n, other| n + other))
    });
    input.send(2);
    assert_eq!(heard.take(), [101, 2]);
}

#[test]
fn values_fires_the_step_instead_if_there_is_one() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let deep = number.lift(&number.map(|n| n * 10), |a, b| a + b);
    let (values, listened) = graph.transaction(|| {
        let heard = (hear(&deep.values()), hear_cell(&deep));
        input.send(2);
        heard
    });
    assert_eq!((values.take(), listened.take()), (vec![22], vec![22]));
}

#[test]
fn values_made_by_a_function_fires_in_that_instant() {
    let graph = graph();
    let ((input, requests), seven) = (graph.stream_sink(), graph.constant(7));
    let shown = requests.map(move |()| seven.values().hold(0)).hold(graph.constant(-1)).switch();
    input.send(());
    assert_eq!(shown.sample(), 7);
}

#[test]
fn a_cell_built_by_a_function_starts_from_old_values_and_steps_to_new_ones() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let built = number.updates().map(with!(number => move |_| {
        let tens = number.map(|n| n * 10);
        (tens.sample(), tens)
    }));
    let heard = hear(&built);
    input.send(2);
    let (first, tens) = heard.take().remove(0);
    assert_eq!((first, tens.sample()), (10, 20));
}

#[test]
fn a_watch_is_up_to_date_before_any_listener_runs() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let (watch, seen) = (number.map(|n| n * 10).watch(), Log::new());
    let _listener = number.updates().listen(with!(watch, seen => move |_| seen.push(*watch.load())));
    let old = watch.load();
    input.send(2);
    assert_eq!((*old, seen.take()), (10, vec![20]));
}

#[test]
fn a_watch_made_in_a_transaction_takes_its_step() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let watch = graph.transaction(|| {
        input.send(2);
        number.watch()
    });
    assert_eq!(*watch.load(), 2);
}
