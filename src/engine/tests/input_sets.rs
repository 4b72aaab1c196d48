//! Joins whose set of inputs changes.

use std::collections::BTreeMap;

use super::{in_graph, panic_of};
use crate::{
    Cell, Graph, Stream,
    engine::{Cx, Fire, Handle, Input, InputSet, Operator, Role, When, WireSet, Wiring},
};

type Chosen = BTreeMap<usize, Handle<i32>>;
type Inputs = (Input<Chosen>, InputSet<i32>);

fn follow((chosen, set): &Inputs, when: When) -> bool {
    let Some((old, new)) = chosen.value(When::Before).zip(chosen.value(when)) else { return false };
    if when == When::Before || chosen.fired().is_some() {
        old.keys().for_each(|&tag| set.remove(tag));
        new.iter().for_each(|(&tag, source)| set.insert(tag, source));
    }
    true
}

/// The sum of the chosen cells.
struct Sum;

impl Operator for Sum {
    type Inputs = Inputs;
    type Output = i32;
    const KIND: &'static str = "sum";

    fn rewire(&mut self, inputs: &Inputs, when: When) -> bool {
        follow(inputs, when)
    }

    fn first(&mut self, (chosen, set): &Inputs) -> Option<i32> {
        chosen.value(When::Before)?.keys().map(|&tag| set.value(tag, When::Before)).sum()
    }

    fn run<'a>(&mut self, (chosen, set): &'a Inputs, _: Cx<'a, i32>) -> Fire<'a, i32> {
        Fire::value(chosen.value(When::After).and_then(|all| all.keys().map(|&tag| set.value(tag, When::After)).sum()))
    }
}

/// Fires which of its inputs fired.
struct Gather;

impl Operator for Gather {
    type Inputs = Inputs;
    type Output = Vec<(usize, i32)>;
    const KIND: &'static str = "gather";

    fn rewire(&mut self, inputs: &Inputs, when: When) -> bool {
        follow(inputs, when)
    }

    fn run<'a>(&mut self, (_, set): &'a Inputs, _: Cx<'a, Self::Output>) -> Fire<'a, Self::Output> {
        Fire::Value(set.fired().into_iter().map(|(tag, value)| (tag, *value)).collect())
    }
}

fn sum(chosen: &Cell<Chosen>) -> Cell<i32> {
    Cell(chosen.0.engine().add(Role::SET_BEFORE_RUN | Role::CELL, (chosen.0.trigger(), WireSet::new()), Sum))
}

fn gather_early(chosen: &Cell<Chosen>) -> Stream<Vec<(usize, i32)>> {
    Stream(chosen.0.engine().add(Role::SET_BEFORE_RUN, (chosen.0.trigger(), WireSet::new()), Gather))
}

fn gather(chosen: &Cell<Chosen>) -> Stream<Vec<(usize, i32)>> {
    Stream(chosen.0.engine().add(Role::SET_AT_END, (chosen.0.wire(Wiring::Late), WireSet::new()), Gather))
}

fn cells<const N: usize>(cells: [&Cell<i32>; N]) -> Chosen {
    cells.map(|cell| cell.0.clone()).into_iter().enumerate().collect()
}

fn unlucky(number: &i32) -> i32 {
    assert!(*number != 13, "unlucky");
    *number
}

#[test]
fn a_set_that_changes_before_running_waits_for_its_new_inputs() {
    in_graph(|graph| {
        let (input, number) = graph.cell_sink(1);
        let deep = (0..9).fold(number.clone(), |deep, _| deep.lift(&number, |left, right| left + right));
        let (choose, chosen) = graph.cell_sink(cells([&number]));
        let updates = sum(&chosen).updates().fold(vec![], |updates, sum| [&updates[..], &[*sum]].concat());
        graph.transaction(|| (input.send(2), choose.send(cells([&number, &deep]))));
        input.send(3);
        choose.send(cells([&deep]));
        choose.send(cells([]));
        input.send(4);
        assert_eq!(updates.sample(), [22, 33, 30, 0]);
    });
}

#[test]
fn the_operator_is_told_which_inputs_fired_and_only_early_receives_the_new_ones() {
    in_graph(|graph| {
        let ((a, from_a), (b, from_b)) = (graph.stream_sink(), graph.stream_sink());
        let (choose, chosen) = graph.cell_sink(Chosen::from([(900, from_a.0.clone()), (7, from_b.0.clone())]));
        let (early, late) = (gather_early(&chosen).hold(vec![]), gather(&chosen).hold(vec![]));
        let received = || (early.sample(), late.sample());
        a.send(1);
        assert_eq!(received(), (vec![(900, 1)], vec![(900, 1)]));
        graph.transaction(|| (a.send(2), b.send(3), choose.send(Chosen::from([(7, from_a.0.clone())]))));
        assert_eq!(received(), (vec![(7, 2)], vec![(7, 3), (900, 2)]));
        graph.transaction(|| (a.send(4), b.send(5)));
        assert_eq!(received(), (vec![(7, 4)], vec![(7, 4)]));
    });
}

#[test]
fn a_set_that_changes_at_the_end_may_depend_on_its_own_firing() {
    in_graph(|graph| {
        let (input, numbers) = graph.stream_sink();
        let all: Chosen = (0..3).map(|tag| (tag, numbers.filter(move |n| *n == tag as i32).0)).collect();
        let left = graph.loop_cell(|left| {
            let without_fired = |left: &Chosen, fired: &Vec<(usize, i32)>| {
                left.clone().into_iter().filter(|(tag, _)| *tag != fired[0].0).collect()
            };
            gather(left).fold(all, without_fired)
        });
        [1, 1, 0].into_iter().for_each(|number| input.send(number));
        assert!(left.sample().into_keys().eq([2]));
        graph.check_invariants();
    });
}

#[test]
fn a_failed_transaction_puts_the_set_back() {
    in_graph(|graph| {
        let ((set_a, a), b, twelve) = (graph.cell_sink(1), graph.constant(1), graph.constant(12));
        let (choose, chosen) = graph.cell_sink(cells([&a, &b, &b]));
        let total = sum(&chosen).map(unlucky);
        assert_eq!(panic_of(|| choose.send(cells([&twelve, &b]))), "unlucky");
        graph.check_invariants();
        set_a.send(5);
        assert_eq!(total.sample(), 7);
    });
}

#[test]
fn an_input_that_closes_a_cycle_or_is_of_another_graph_fails_the_transaction() {
    in_graph(|graph| {
        let (input, number) = graph.cell_sink(1);
        let ((choose, chosen), (choose_late, chosen_late)) = [(); 2].map(|()| graph.cell_sink(cells([&number]))).into();
        let (total, count) = (sum(&chosen), gather(&chosen_late).fold(0, |count, _| count + 1));
        for (choose, downstream) in [(choose, &total), (choose_late, &count)] {
            assert!(panic_of(|| choose.send(cells([&graph.constant(0), downstream]))).contains("instantaneous cycle"));
            assert!(panic_of(|| choose.send(cells([&Graph::new().constant(0)]))).contains("two graphs"));
            graph.check_invariants();
        }
        input.send(2);
        assert_eq!((total.sample(), count.sample()), (2, 1));
    });
}

#[test]
fn two_sets_take_turns_to_depend_on_each_other() {
    in_graph(|graph| {
        let (input, number) = graph.cell_sink(0);
        let ((choose_a, for_a), (choose_b, for_b)) = [(); 2].map(|()| graph.cell_sink(cells([&number]))).into();
        let (a, b) = (sum(&for_a), sum(&for_b));
        for n in 1..200 {
            let (first, second, expected) =
                if n % 2 == 0 { (&choose_a, &choose_b, (n, 2 * n)) } else { (&choose_b, &choose_a, (2 * n, n)) };
            let other = if n % 2 == 0 { &a } else { &b };
            graph.transaction(|| (second.send(cells([&number, other])), first.send(cells([&number])), input.send(n)));
            assert_eq!((a.sample(), b.sample()), expected);
            graph.check_invariants();
        }
        choose_a.send(cells([]));
    });
}

#[test]
fn a_set_waits_for_the_loops_of_its_selector_and_its_inputs() {
    in_graph(|graph| {
        let (input, number) = graph.cell_sink(1);
        let total = graph.transaction(|| {
            input.send(2);
            let ((close_chosen, chosen), (close_member, member)) = (graph.forward_cell(), graph.forward_cell());
            let total = sum(&chosen);
            close_chosen.close(&graph.constant(cells([&member, &number])));
            close_member.close(&number);
            assert_eq!(total.sample(), 2);
            total
        });
        assert_eq!(total.sample(), 4);
    });
}

#[test]
fn a_set_that_a_function_builds_receives_what_has_fired_and_one_in_a_closed_scope_lets_go() {
    in_graph(|graph| {
        let ((input, number), scope) = (graph.cell_sink(1), graph.scope());
        let chosen = graph.constant(cells([&number, &number]));
        let shown = scope.build(|| number.map(move |_| sum(&chosen)).switch());
        input.send(2);
        assert_eq!(shown.sample(), 4);
        scope.close();
        input.send(3);
        assert_eq!((shown.sample(), graph.node_count()), (4, 2));
    });
}
