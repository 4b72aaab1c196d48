//! Cells of streams and cells of cells.

use seltzer::{Cell, Stream};

use crate::support::{graph, hear, hear_cell, with};

#[test]
fn a_stream_switch_follows_the_old_stream_at_the_instant_of_switching() {
    let graph = graph();
    let ((old, olds), (new, news)) = (graph.stream_sink(), graph.stream_sink());
    let (choose, chosen) = graph.cell_sink(olds);
    let heard = hear(&chosen.switch());
    graph.transaction(|| {
        choose.send(news);
        old.send("old 1");
        new.send("new 1");
    });
    old.send("old 2");
    new.send("new 2");
    assert_eq!(heard.take(), ["old 1", "new 2"]);
}

#[test]
fn a_stream_switch_made_as_its_selector_steps_starts_with_the_old_stream() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let (choose, chosen) = graph.cell_sink(numbers.clone());
    let heard = graph.transaction(|| {
        choose.send(numbers.map(|n: &i32| -n));
        input.send(1);
        hear(&chosen.switch())
    });
    input.send(2);
    assert_eq!(heard.take(), [1, -2]);
}

#[test]
fn a_cell_switch_steps_at_once_to_the_new_cells_own_step() {
    let graph = graph();
    let ((old, old_cell), (new, new_cell)) = (graph.cell_sink(1), graph.cell_sink(10));
    let (choose, chosen) = graph.cell_sink(old_cell);
    let heard = hear_cell(&chosen.switch());
    old.send(2);
    graph.transaction(|| {
        choose.send(new_cell.lift(&new_cell, |a, b| a + b));
        old.send(3);
        new.send(20);
    });
    old.send(4);
    new.send(30);
    assert_eq!(heard.take(), [1, 2, 40, 60]);
}

#[test]
fn a_cell_switch_steps_when_it_is_made_and_when_it_picks_the_same_cell() {
    let graph = graph();
    let seven = graph.constant(7);
    let (choose, chosen) = graph.cell_sink(seven.clone());
    let heard = graph.transaction(|| hear(&chosen.switch().updates()));
    assert_eq!(heard.take(), [7]);
    choose.send(seven);
    assert_eq!(heard.take(), [7]);
}

#[test]
fn a_switch_shows_a_hold_built_from_the_firing_that_switched() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink();
    let holds = numbers.map(with!(numbers => move |_| numbers.hold(0)));
    let heard = hear(&holds.hold(graph.constant(0)).switch().updates());
    input.send(1);
    assert_eq!(heard.take(), [1]);
}

#[test]
fn a_merge_with_a_switch_fires_once_however_deep_the_branch() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink::<usize>();
    let deep = (0..20).fold(numbers.clone(), |deep, _| deep.merge(&numbers, |l, _| l + 1));
    let branches = [numbers.clone(), deep];
    let switched = numbers.map(move |n| branches[n % 2].clone()).hold(numbers.clone()).switch();
    let heard = hear(&numbers.merge(&switched, |l, r| l * 100 + r));
    (1..=5).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [101, 222, 303, 424, 505]);
}

#[test]
fn a_lift_with_a_switch_steps_once_however_deep_the_branch() {
    let graph = graph();
    let (input, number) = graph.cell_sink(0usize);
    let deep = (0..20).fold(number.clone(), |deep, _| deep.lift(&number, |l, _| l + 1));
    let branches = [number.clone(), deep];
    let switched = number.map(move |n| branches[n % 2].clone()).switch();
    let heard = hear(&number.lift(&switched, |l, r| l * 100 + r).updates());
    (1..=4).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [121, 202, 323, 404]);
}

#[test]
fn nested_switches_all_move_in_one_instant() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let nested: Cell<Cell<Cell<i32>>> = number.map(with!(number => move |&a| {
        number.map(with!(number => move |&b| number.map(move |c| a * 100 + b * 10 + c)))
    }));
    let heard = hear_cell(&nested.switch().switch());
    input.send(2);
    assert_eq!(heard.take(), [111, 222]);
}

#[test]
fn a_sieve_adds_a_filter_for_each_prime() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink::<u32>();
    let primes = graph.loop_stream(|primes| {
        let sieve = |candidates: &Stream<u32>, &prime: &u32| candidates.filter(move |n| n % prime != 0);
        primes.fold(numbers.clone(), sieve).switch()
    });
    let heard = hear(&primes);
    (2..=12).for_each(|n| input.send(n));
    assert_eq!(heard.take(), [2, 3, 5, 7, 11]);
}

#[test]
fn two_cell_switches_swap_which_depends_on_the_other_in_one_instant() {
    let graph = graph();
    let (input, number) = graph.cell_sink(1);
    let ((choose_a, chosen_a), (choose_b, chosen_b)) =
        (graph.cell_sink(number.clone()), graph.cell_sink(number.clone()));
    let (a, b) = (chosen_a.switch(), chosen_b.switch());
    choose_b.send(a.map(|a| a * 10));
    let heard = hear(&a.lift(&b, |a, b| (*a, *b)).updates());
    graph.transaction(|| {
        choose_a.send(b.map(|b| b * 100));
        choose_b.send(number.clone());
        input.send(2);
    });
    graph.transaction(|| {
        choose_a.send(number.clone());
        choose_b.send(a.map(|a| a * 10));
        input.send(3);
    });
    assert_eq!(heard.take(), [(200, 2), (3, 30)]);
}
