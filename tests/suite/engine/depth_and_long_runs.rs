//! Long runs and deep graphs: no recursion, no allocation for an update, and memory that stays flat.
//!
//! `SELTZER_FULL_SIZE`, if set, makes the runs and chains a million long.

use allocation_counter::measure;
use seltzer::{Cell, Scope, Watch};

use crate::support::{Log, graph, hear, on_small_stack, with};

fn size(quick: u64) -> u64 {
    if std::env::var_os("SELTZER_FULL_SIZE").is_some() { 1_000_000 } else { quick }
}

/// On a small stack, this leaves recursion less than three bytes for each level.
fn long() -> u64 {
    size(100_000)
}

/// Runs `step` for each number up to `times`, and checks that what is live after a warm-up grows no more.
fn stays_flat(times: u64, mut step: impl FnMut(u64)) {
    (0..1_000).for_each(&mut step);
    let grown = measure(|| (1_000..times).for_each(&mut step)).bytes_current;
    assert!(grown < 16 * 1024, "grew by {grown} bytes");
}

#[test]
fn an_update_allocates_nothing() {
    let graph = graph();
    let ((input, numbers), (setter, number)) = (graph.stream_sink::<u64>(), graph.cell_sink(0u64));
    let total = graph.loop_cell(|total| numbers.filter(|n| n % 3 > 0).snapshot(total, |n, t| n + t).hold(0));
    let branches = [total.map(|n| n + 1), total.lift(&number, |a, b| a + b)];
    let switched = number.map(move |n| branches[*n as usize % 2].clone()).switch();
    let routed = numbers.route(|n| n % 2).select(0).merge(&numbers.dedup(), |l, r| l + r);
    let folded = routed.scan(0, |k, n| (k + 1, k + n)).fold(0, |sum, n| sum + n);
    let shown = graph.lift_all([switched, folded], |all| all.iter().sum::<u64>());
    let _listener = shown.listen(|_| ());
    let update = |n| graph.transaction(|| (input.send(n), setter.send(n)).0);
    (0..10).for_each(update);
    let before = shown.sample();
    assert_eq!(measure(|| (10..1_000).for_each(update)).count_total, 0);
    assert!(shown.sample() > before);
}

#[test]
fn switching_between_two_cells_takes_no_more_memory_over_time() {
    let graph = graph();
    let cells = [graph.constant(0), graph.constant(1)];
    let (choose, chosen) = graph.cell_sink(cells[0].clone());
    let shown = chosen.switch();
    stays_flat(size(20_000), |n| choose.send(cells[n as usize % 2].clone()));
    assert_eq!(shown.sample(), 1);
}

#[test]
fn holds_that_a_switch_has_left_are_freed_and_stop_running() {
    let graph = graph();
    let ((input, numbers), calls) = (graph.stream_sink(), Log::new());
    let holds = numbers
        .map(with!(numbers, calls => move |_| numbers.map(calls.writer()).or_else(&numbers.map_to(())).hold(())));
    let _shown = holds.hold(graph.constant(())).switch();
    stays_flat(size(20_000), |n| {
        input.send(n);
        assert!(calls.take().len() <= 2, "only the new branch and the one it replaces may run");
    });
}

#[test]
fn two_stream_switches_take_turns_to_depend_on_each_other() {
    let graph = graph();
    let (input, numbers) = graph.stream_sink::<u64>();
    let ((choose_a, chosen_a), (choose_b, chosen_b)) = (graph.cell_sink(graph.never()), graph.cell_sink(graph.never()));
    let (a, b) = (chosen_a.switch(), chosen_b.switch());
    let (after_a, after_b) = (a.merge(&numbers, |l, r| l + r), b.merge(&numbers, |l, r| l + r));
    let heard = hear(&a.merge(&b, |a, b| a * 10 + b));
    stays_flat(size(20_000), |n| {
        let (for_a, for_b, expected) = if n % 2 == 0 { (&numbers, &after_a, 12) } else { (&after_b, &numbers, 21) };
        graph.transaction(|| (choose_a.send(for_a.clone()), choose_b.send(for_b.clone())));
        input.send(1);
        assert_eq!(heard.take(), [expected]);
    });
    graph.transaction(|| (choose_a.send(graph.never()), choose_b.send(graph.never())));
}

#[test]
fn two_cell_switches_take_turns_to_depend_on_each_other() {
    let graph = graph();
    let (input, number) = graph.cell_sink(0);
    let ((choose_a, chosen_a), (choose_b, chosen_b)) =
        (graph.cell_sink(number.clone()), graph.cell_sink(number.clone()));
    let (a, b) = (chosen_a.switch(), chosen_b.switch());
    let (after_a, after_b) = (a.lift(&number, |l, r| l + r), b.lift(&number, |l, r| l + r));
    let heard = hear(&a.lift(&b, |a, b| (*a, *b)).updates());
    stays_flat(size(20_000), |n| {
        let (for_a, for_b, expected) =
            if n % 2 == 0 { (&number, &after_a, (n, 2 * n)) } else { (&after_b, &number, (2 * n, n)) };
        graph.transaction(|| (choose_a.send(for_a.clone()), choose_b.send(for_b.clone()), input.send(n)));
        assert_eq!(heard.take(), [expected]);
    });
    graph.transaction(|| (choose_a.send(number.clone()), choose_b.send(number.clone())));
}

#[test]
fn rows_that_read_their_own_list_are_freed_with_their_scopes() {
    #[derive(Clone)]
    struct Row {
        _scope: Scope,
        label: Cell<(u32, usize)>,
    }
    let graph = graph();
    let ((click, clicks), (edit, list)) = (graph.stream_sink(), graph.cell_sink(Vec::<Row>::new()));
    let before = graph.node_count();
    for _ in 0..size(3_000) {
        let scope = graph.scope();
        let label = scope.build(|| {
            let count = graph.loop_cell(|count| clicks.snapshot(count, |(), count| count + 1).hold(0));
            count.lift(&list.map(Vec::len), |count, rows| (*count, *rows))
        });
        edit.update(|rows| rows.push(Row { _scope: scope, label }));
        click.send(());
        if list.with(Vec::len) == 3 {
            assert_eq!(list.with(|rows| rows[0].label.sample()), (3, 3));
            edit.update(|rows| drop(rows.remove(0)));
        }
    }
    edit.send(Vec::new());
    assert_eq!(graph.node_count(), before);
}

#[test]
fn a_long_chain_is_built_fired_and_dropped() {
    on_small_stack(|| {
        let graph = graph();
        let (input, numbers) = graph.stream_sink();
        let heard = hear(&(0..long()).fold(numbers, |chain, _| chain.map(|n| n + 1)));
        input.send(0);
        assert_eq!(heard.take(), [long()]);
    });
}

#[test]
fn a_long_chain_on_an_open_loop_gets_its_first_values() {
    on_small_stack(|| {
        let graph = graph();
        let (input, number) = graph.cell_sink(0);
        let end = graph.transaction(|| {
            let (close, forward) = graph.forward_cell();
            let end = (0..long()).fold(forward, |chain, _| chain.map(|n| n + 1));
            close.close(&number);
            end
        });
        assert_eq!(end.sample(), long());
        input.send(1);
        assert_eq!(end.sample(), long() + 1);
    });
}

#[test]
fn cells_nested_deep_in_the_values_of_cells_are_dropped() {
    #[derive(Clone)]
    struct Nest(#[expect(dead_code, reason = "it only has to be dropped")] Option<Cell<Nest>>);
    on_small_stack(|| {
        let graph = graph();
        let nest = (0..long()).fold(Nest(None), |nest, _| Nest(Some(graph.constant(nest))));
        assert_eq!(graph.node_count() as u64, long());
        drop(nest);
    });
}

#[test]
fn watches_nested_deep_in_the_values_of_cells_are_dropped() {
    #[derive(Clone)]
    struct Nest(#[expect(dead_code, reason = "it only has to be dropped")] Option<Watch<Nest>>);
    on_small_stack(|| {
        let graph = graph();
        let nest = (0..20_000).fold(Nest(None), |nest, _| Nest(Some(graph.constant(nest).watch())));
        assert_eq!(graph.node_count(), 40_000);
        drop(nest);
    });
}

#[test]
fn a_long_loop_of_joins_is_ranked_drawn_and_freed() {
    on_small_stack(|| {
        let graph = graph();
        let (input, numbers) = graph.stream_sink::<u64>();
        let ends = graph.loop_stream(|ends| {
            let start = numbers.snapshot(&ends.hold(0), |n, last| n + last);
            (0..30_000).fold(start, |chain, _| chain.merge(&numbers, |l, r| l + r))
        });
        let heard = hear(&ends);
        (0..2).for_each(|_| input.send(1));
        assert_eq!(heard.take(), [30_001, 60_002]);
        assert!(graph.to_dot().lines().count() > 30_000);
    });
}

#[test]
fn a_long_chain_built_by_a_function_catches_up_with_the_instant() {
    on_small_stack(|| {
        let graph = graph();
        let (input, number) = graph.cell_sink(0u64);
        let chains = number.map(with!(number => move |_| (0..30_000).fold(number.clone(), |c, _| c.map(|n| n + 1))));
        let shown = chains.switch();
        input.send(1);
        assert_eq!(shown.sample(), 30_001);
    });
}

#[test]
fn a_listener_that_sends_the_next_number_does_not_recurse() {
    on_small_stack(|| {
        let graph = graph();
        let (input, numbers) = graph.stream_sink();
        let heard = hear(&numbers);
        let _next = numbers.filter(|n| *n < 100_000).listen(with!(input => move |n| input.send(n + 1)));
        input.send(1);
        assert!(heard.take().into_iter().eq(1..=100_000));
    });
}

#[test]
fn children_nest_deep_without_recursion() {
    on_small_stack(|| {
        let graph = graph();
        let (input, starts) = graph.stream_sink::<u32>();
        let heard = hear(&graph.loop_stream::<u32>(|n| starts.or_else(&n.filter_map(|n| n.checked_sub(1)).defer())));
        input.send(100_000);
        assert!(heard.take().into_iter().eq((0..=100_000).rev()));
    });
}

#[test]
fn scopes_kept_by_scopes_close_without_recursion() {
    on_small_stack(|| {
        let graph = graph();
        let ((input, numbers), innermost) = (graph.stream_sink(), graph.scope());
        let last = innermost.build(|| numbers.hold(0));
        let outermost = (0..30_000).fold(innermost, |inner, _| {
            let outer = graph.scope();
            outer.keep(inner);
            outer
        });
        input.send(1);
        outermost.close();
        input.send(2);
        assert_eq!(last.sample(), 1);
    });
}
