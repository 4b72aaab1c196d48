//! Computed cells: when they run, and what they depend on.

mod failures;
mod loops;
mod tables;
mod tangles;

use crate::support::{Log, graph, hear, hear_cell, with};

#[test]
fn it_depends_on_exactly_what_its_last_run_read() {
    let (graph, runs) = (graph(), Log::new());
    let ((set_is_left, is_left), (set_left, left)) = (graph.cell_sink(true), graph.cell_sink(1));
    let (set_right, right) = graph.cell_sink(10);
    let chosen = graph.compute(with!(runs => move |r| {
        let value = r.get(if r.get(&is_left) { &left } else { &right });
        runs.push(value);
        value
    }));

    set_right.send(20);
    set_left.send(2);
    set_is_left.send(false);
    set_left.send(3);
    set_right.send(30);
    assert_eq!((runs.take(), chosen.sample()), (vec![1, 2, 20, 30], 30));
}

#[test]
fn it_steps_only_if_the_result_differs() {
    let graph = graph();
    let (set, number) = graph.cell_sink(1);
    let steps = hear(&graph.compute(move |r| r.get(&number) / 10).updates());

    [2, 2, 15, 19, 3].into_iter().for_each(|number| set.send(number));
    assert_eq!(steps.take(), [1, 0]);
}

#[test]
fn a_newly_read_cell_is_brought_up_to_date_first() {
    let (graph, runs) = (graph(), Log::new());
    let (set, number) = graph.cell_sink(0);
    let deep = (0..5).fold(number.clone(), |sum, _| sum.lift(&number, |sum, number| sum + number).map(|sum| *sum));
    let both = graph.compute(with!(runs => move |r| {
        let number = r.get(&number);
        runs.push(number);
        (number, (number > 0).then(|| r.get(&deep)))
    }));
    let heard = hear_cell(&both);

    set.send(1);
    set.send(2);
    assert_eq!((heard.take(), runs.take()), (vec![(0, None), (1, Some(6)), (2, Some(12))], vec![0, 1, 2]));
}

#[test]
fn one_that_is_built_in_a_transaction_starts_from_the_old_values() {
    let graph = graph();
    let (set, number) = graph.cell_sink(1);
    let (first, doubled) = graph.transaction(|| {
        set.send(5);
        let doubled = graph.compute(move |r| 2 * r.get(&number));
        (doubled.sample(), doubled)
    });
    assert_eq!((first, doubled.sample()), (2, 10));
}

#[test]
fn with_lends_a_value_while_the_function_reads_on() {
    let graph = graph();
    let (set, number) = graph.cell_sink(1);
    let (set_cells, cells) = graph.cell_sink(vec![number.clone()]);
    let sum = graph.compute(move |r| r.with(&cells, |cells| cells.iter().map(|cell| r.get(cell)).sum::<i32>()));

    graph.transaction(|| {
        set.send(2);
        set_cells.send((0..1000).map(|_| number.map(|number| *number)).collect());
    });
    assert_eq!(sum.sample(), 2000);
    set_cells.send(Vec::new());
    assert_eq!((sum.sample(), graph.node_count()), (0, 3));
}

#[test]
fn a_function_may_build_what_it_reads() {
    let graph = graph();
    let (set, number) = graph.cell_sink(1);
    let (same, offset) = (graph.clone(), graph.constant(100));
    let sum = graph.compute(move |r| {
        // Only the computed cell's own function is barred from sampling.
        let shifted = number.map(with!(offset => move |number| number + offset.sample()));
        r.get(&same.compute(move |r| 2 * r.get(&shifted)))
    });

    set.send(2);
    set.send(3);
    assert_eq!((sum.sample(), graph.node_count()), (206, 5));
}

#[test]
fn one_whose_scope_has_closed_keeps_its_value() {
    let graph = graph();
    let ((set, number), scope) = (graph.cell_sink(1), graph.scope());
    let inner = scope.build(|| graph.compute(with!(number => move |r| r.get(&number))));
    let outer = graph.compute(move |r| (r.get(&number), r.get(&inner)));

    scope.close();
    set.send(2);
    assert_eq!(outer.sample(), (2, 1));
}

#[test]
#[cfg(not(target_family = "wasm"))]
fn a_run_with_the_same_reads_allocates_nothing() {
    let graph = graph();
    let (set, number) = graph.cell_sink(0);
    let cells: Vec<_> = (0..20).map(|n| graph.compute(with!(number => move |r| r.get(&number) + n))).collect();
    let (_edit, table) = graph.table_sink([(1, 10), (2, 20)]);
    let sum = graph.compute(move |r| {
        let rows = r.row(&table, &1).unwrap() + r.row(&table, &2).unwrap();
        cells.iter().map(|cell| r.get(cell) - r.get(&number)).sum::<i32>() + rows + r.get(&number)
    });
    set.send(1);

    assert_eq!(allocation_counter::measure(|| (2..10).for_each(|n| set.send(n))).count_total, 0);
    assert_eq!(sum.sample(), 190 + 30 + 9);
}

#[test]
#[cfg(not(target_family = "wasm"))]
fn runs_nest_as_deep_as_a_chain_is_long() {
    crate::support::on_small_stack(|| {
        let graph = graph();
        let (link, is_linked) = graph.cell_sink(false);
        let (set_last, last) = graph.cell_sink(None::<seltzer::Cell<u32>>);
        // It is the oldest, so its turn comes first, and each cell of the chain then runs inside the next one's read.
        let end = graph.compute(with!(is_linked => move |r| r.get(&is_linked).then(|| r.get(&r.get(&last).unwrap()))));
        let chain = (0..20_000).fold(graph.constant(0), |previous, _| {
            graph.compute(with!(is_linked => move |r| if r.get(&is_linked) { r.get(&previous) + 1 } else { 0 }))
        });
        set_last.send(Some(chain));

        link.send(true);
        assert_eq!(end.sample(), Some(20_000));
    });
}

#[test]
fn a_cell_that_has_read_only_one_cell_sees_new_values_when_it_first_reads_more() {
    let graph = graph();
    let (set, number) = graph.cell_sink(1);
    let deep = (0..5).fold(number.clone(), |deep, _| deep.lift(&number, |deep, number| deep + number));
    let near = number.lift(&number, |left, right| left + right);
    let seen = Log::new();
    let _reader = graph.compute(with!(seen, near => move |r| {
        if r.get(&number) > 2 {
            seen.push(r.get(&near));
        }
    }));

    // This transaction runs joins far beyond `near`, which must not count as its turn in the next.
    set.send(2);
    set.send(3);
    set.send(4);
    assert_eq!((seen.take(), deep.sample()), (vec![6, 8], 24));
}
