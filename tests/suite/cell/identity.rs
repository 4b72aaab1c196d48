//! Handles are equal when they lead to the same node.

use std::collections::HashSet;

use crate::support::{graph, hear};

#[test]
fn a_handle_equals_its_clones_and_nothing_else() {
    let graph = graph();
    let (one, also_one) = (graph.constant(1.0), graph.constant(1.0));
    assert!(one == one.clone() && one != also_one);
    assert_eq!(HashSet::from([one.clone(), also_one, one]).len(), 2);

    let never = graph.never::<f64>();
    assert_eq!(HashSet::from([never.clone(), never.map(|n| *n), never]).len(), 2);

    let (_, table) = graph.table_sink([(1, 1.0)]);
    assert_eq!(HashSet::from([table.clone(), table.filter(|_, _| true), table]).len(), 2);
}

#[test]
fn dedup_of_a_selector_skips_the_same_cell_but_not_an_equal_value() {
    let graph = graph();
    let ((set_a, a), (set_b, b)) = (graph.cell_sink(1), graph.cell_sink(1));
    let (choose, chosen) = graph.cell_sink(a.clone());
    let steps = hear(&chosen.dedup().switch().updates());

    choose.send(a);
    set_a.send(1);
    assert_eq!(steps.take(), [1]);
    choose.send(b);
    set_b.send(2);
    assert_eq!(steps.take(), [1, 2]);
}

#[test]
fn cells_can_be_the_keys_of_a_table() {
    let graph = graph();
    let (set, cell) = graph.cell_sink(1);
    let (_, labels) = graph.table_sink([(cell.clone(), "first"), (graph.constant(1), "second")]);

    set.send(2);
    assert_eq!(labels.get(cell).sample(), Some("first"));
}
