//! Scenarios in which switches, forward references and computed cells get new inputs.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::Duration,
};

use seltzer::{Cell, CellSink, Graph, Stream, Value};

use super::sum;

type Choice<T> = CellSink<T>;

fn cell_switches(graph: &Graph, size: usize) -> (Vec<Choice<Cell<usize>>>, Vec<Cell<usize>>) {
    let switch = |n| {
        let (choose, chosen) = graph.cell_sink(graph.constant(n));
        (choose, chosen.switch())
    };
    (0..size).map(switch).unzip()
}

fn stream_switches(graph: &Graph, size: usize) -> (Vec<Choice<Stream<usize>>>, Vec<Stream<usize>>) {
    let switch = |_| {
        let (choose, chosen) = graph.cell_sink(graph.never());
        (choose, chosen.switch())
    };
    (0..size).map(switch).unzip()
}

fn point_each_at_the_next<T: Value>(choices: &[Choice<T>], switches: &[T]) {
    choices.iter().zip(&switches[1..]).for_each(|(choose, next)| choose.send(next.clone()));
}

pub(super) fn cell_switches_each_follow_the_next(graph: &Graph, size: usize) {
    let (choices, switches) = cell_switches(graph, size);
    graph.transaction(|| point_each_at_the_next(&choices, &switches));
    assert_eq!(switches[0].sample(), size - 1);
}

pub(super) fn cell_switches_in_a_chain_turn_around(graph: &Graph, size: usize) {
    let (choices, switches) = cell_switches(graph, size);
    graph.transaction(|| point_each_at_the_next(&choices, &switches));
    graph.transaction(|| {
        choices[0].send(graph.constant(0));
        choices[1..].iter().zip(&switches).for_each(|(choose, previous)| choose.send(previous.clone()));
    });
    assert_eq!(switches[size - 1].sample(), 0);
}

/// Checks that an event at the end of the chain reaches its start.
fn check_chain(graph: &Graph, choices: &[Choice<Stream<usize>>], switches: &[Stream<usize>]) {
    let ((input, numbers), last) = (graph.stream_sink(), switches[0].hold(0));
    choices[choices.len() - 1].send(numbers);
    input.send(7);
    assert_eq!(last.sample(), 7);
}

pub(super) fn stream_switches_each_follow_the_next(graph: &Graph, size: usize) {
    let (choices, switches) = stream_switches(graph, size);
    graph.transaction(|| point_each_at_the_next(&choices, &switches));
    check_chain(graph, &choices, &switches);
}

pub(super) fn stream_switches_follow_the_next_one_by_one(graph: &Graph, size: usize) {
    let (choices, switches) = stream_switches(graph, size);
    point_each_at_the_next(&choices, &switches);
    check_chain(graph, &choices, &switches);
}

pub(super) fn a_chain_of_switches_is_put_back(graph: &Graph, size: usize) {
    let (choices, switches) = cell_switches(graph, size);
    graph.transaction(|| point_each_at_the_next(&choices, &switches));
    let _refusal = switches[size - 1].map(move |n| {
        if *n == size {
            resume_unwind(Box::new(()))
        }
    });
    let turn_around = || {
        choices[0].send(graph.constant(size));
        choices[1..].iter().zip(&switches).for_each(|(choose, previous)| choose.send(previous.clone()));
    };
    assert!(catch_unwind(AssertUnwindSafe(|| graph.transaction(turn_around))).is_err());
    assert_eq!(switches[0].sample(), size - 1);
}

/// Each switch is pointed at the one before, which raises all that reads any of them.
pub(super) fn a_chain_of_switches_feeds_a_large_view(graph: &Graph, size: usize) {
    let (choices, switches) = cell_switches(graph, size);
    let total = graph.lift_all(switches.clone(), |all| all.iter().sum::<usize>());
    let view: Vec<_> = (0..size).map(|_| total.map(|total| *total)).collect();
    graph.transaction(|| choices[1..].iter().zip(&switches).for_each(|(choose, before)| choose.send(before.clone())));
    assert_eq!(view[size - 1].sample(), 0);
}

pub(super) fn a_flatten_takes_ever_deeper_cells(graph: &Graph, size: usize) {
    let ((edit, cells), one) = (graph.table_sink::<usize, Cell<usize>>([]), graph.constant(1));
    let totals = cells.flatten().per_row(|_, total| total);
    let mut total = one.clone();
    for key in 0..size {
        total = total.lift(&one, |total, one| total + one);
        edit.insert(key, total.clone());
    }
    assert_eq!(totals.with(|rows| rows.get(&(size - 1)).unwrap().sample()), size + 1);
}

pub(super) fn a_switch_takes_ever_deeper_streams(graph: &Graph, size: usize) {
    let ((input, mut deep), never) = (graph.stream_sink(), graph.never());
    let (choose, chosen) = graph.cell_sink(never.clone());
    let last = (0..size).fold(chosen.switch(), |chain: Stream<usize>, _| chain.or_else(&never)).hold(0);
    for _ in 0..size {
        deep = deep.or_else(&never);
        choose.send(deep.clone());
    }
    input.send(7);
    assert_eq!(last.sample(), 7);
}

pub(super) fn forward_references_each_close_with_the_next(graph: &Graph, size: usize) {
    let (one, never) = (graph.constant(1), graph.never::<usize>());
    let first = graph.transaction(|| {
        let (closers, mut cells): (Vec<_>, Vec<_>) = (0..size).map(|_| graph.forward_cell::<usize>()).unzip();
        cells.push(one.clone());
        closers.into_iter().zip(&cells[1..]).for_each(|(closer, next)| closer.close(&next.lift(&one, |a, b| a + b)));

        // These have no join, and so could all have one rank.
        let (closers, mut streams): (Vec<_>, Vec<_>) = (0..size).map(|_| graph.forward_stream()).unzip();
        streams.push(never);
        closers.into_iter().zip(&streams[1..]).for_each(|(closer, next)| closer.close(next));
        cells.swap_remove(0)
    });
    assert_eq!(first.sample(), size + 1);
}

pub(super) fn a_loop_of_many_throttles_closes(graph: &Graph, size: usize) {
    let (input, numbers) = graph.stream_sink();
    let echoes = |all: &Stream<usize>| (0..size).map(|_| all.throttle(Duration::from_secs(1))).collect();
    let last = graph.loop_stream(|all| numbers.or_else(&sum(graph, echoes(all)))).hold(0);
    input.send(7);
    assert_eq!(last.sample(), 7);
}

pub(super) fn computed_cells_in_a_chain_turn_around(graph: &Graph, size: usize) {
    let ((turn, step), (set_all, all)) = (graph.cell_sink(0), graph.cell_sink(Vec::<Cell<usize>>::new()));
    let link = |place: usize| {
        let (step, all) = (step.clone(), all.clone());
        graph.compute(move |r| {
            let next = Some(r.get(&step)).filter(|step| *step != 0).and_then(|step| place.checked_add_signed(step));
            r.with(&all, |all| next.and_then(|next| all.get(next)).map_or(0, |next| r.get(next) + 1))
        })
    };
    let scope = graph.scope();
    let chain: Vec<_> = scope.build(|| (0..size).map(link).collect());
    set_all.send(chain.clone());
    for (step, end) in [(1, 0), (-1, size - 1), (1, 0)] {
        turn.send(step);
        assert_eq!(chain[end].sample(), size - 1);
    }
}

pub(super) fn computed_cells_in_a_loop_each_read_the_next(graph: &Graph, size: usize) {
    let first = graph.transaction(|| {
        let (closers, mut cells): (Vec<_>, Vec<_>) = (0..size).map(|_| graph.forward_cell::<usize>()).unzip();
        cells.push(graph.constant(0));
        for (closer, next) in closers.into_iter().zip(cells[1..].iter().cloned()) {
            closer.close(&graph.compute(move |r| r.get(&next) + 1));
        }
        cells.swap_remove(0)
    });
    assert_eq!(first.sample(), size);
}

pub(super) fn a_computed_cell_reads_ever_deeper_cells(graph: &Graph, size: usize) {
    let (one, (choose, chosen)) = (graph.constant(1), graph.cell_sink(graph.constant(1)));
    let is_positive = graph.compute(move |r| r.get(&r.get(&chosen)) > 0);
    let view: Vec<_> = (0..size).map(|_| is_positive.map(|is_positive| *is_positive)).collect();
    let mut deep = one.clone();
    for _ in 0..size {
        deep = deep.lift(&one, |deep, one| deep + one);
        choose.send(deep.clone());
    }
    assert!(view[size - 1].sample());
}

pub(super) fn computed_cells_come_to_read_one_large_total(graph: &Graph, size: usize) {
    let one = graph.constant(1);
    let total = (1..size).fold(one.clone(), |total, _| total.lift(&one, |total, one| total + one));
    for _ in 0..size {
        let ((show, is_shown), total) = (graph.cell_sink(false), total.clone());
        let shown = graph.compute(move |r| r.get(&is_shown).then(|| r.get(&total)));
        show.send(true);
        assert_eq!(shown.sample(), Some(size));
    }
}
