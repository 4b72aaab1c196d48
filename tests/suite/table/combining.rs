//! `overlay`, `concat` and summaries: what the generated programs do not reach.

use seltzer::{Graph, Table, table::Edit};

use crate::{
    support::{graph, panic_of},
    table::mirror::keys,
};

#[test]
fn an_overlay_refuses_a_step_that_names_no_single_row_and_is_left_as_it_was() {
    let graph = graph();
    let ((_, base), (pending, edits)) = (graph.table_sink([('a', 1)]), graph.table_sink([]));
    let shown = base.overlay(&edits);
    let edit = || Edit::new().insert('b', 2);
    for refused in [edit().clear(), edit().retain(|_, _| true), edit().move_to('a', 1), edit().replace([])] {
        let message = panic_of(|| pending.insert(1, refused));
        assert!(message.contains("may only `insert`, `extend`, `update` and `remove`"), "{message}");
    }
    pending.insert(1, Edit::new().insert('c', 3));
    assert_eq!(shown.sample(), [('a', 1), ('c', 3)]);
}

#[test]
fn a_concat_refuses_a_table_of_another_graph_and_one_that_depends_on_it() {
    let graph = graph();
    let (edit, tables) = graph.table_sink::<u32, Table<u32, u32>>([(0, graph.table_sink([(1, 10)]).1)]);
    let all = tables.concat();
    let foreign = panic_of(|| edit.insert(1, Graph::new().table_sink([]).1));
    assert!(foreign.contains("graph"), "{foreign}");
    let cycle = panic_of(|| edit.insert(1, all.group_by(|_, value| *value).reduce(|_, _| 1, |a, b| a + b)));
    assert!(cycle.contains("cycle"), "{cycle}");
    assert_eq!(all.sample(), [((0, 1), 10)]);
}

#[test]
fn a_concat_waits_for_the_first_rows_of_a_table_in_a_loop() {
    let graph = graph();
    let (set_count, count) = graph.cell_sink(2);
    let all = graph.transaction(|| {
        let (count_loop, later) = graph.forward_cell::<u32>();
        let numbers = later.to_table(|count| (0..*count).map(|number| (number, ())).collect());
        let all = graph.table_sink([('a', numbers.clone()), ('b', numbers.reverse())]).1.concat();
        count_loop.close(&count);
        all
    });
    assert_eq!(keys(&all), [('a', 0), ('a', 1), ('b', 1), ('b', 0)]);
    set_count.send(1);
    assert_eq!(keys(&all), [('a', 0), ('b', 0)]);
}

#[test]
fn a_fold_of_no_rows_is_exactly_its_empty_value() {
    let graph = graph();
    let (edit, prices) = graph.table_sink([('a', 0.1), ('b', 0.2)]);
    let total = prices.fold(0.0, |total, _, price| *total += price, |total, _, price| *total -= price);
    edit.remove('a');
    edit.remove('b');
    assert_eq!(total.sample(), 0.0);
}

#[test]
fn a_reduced_sum_of_floats_keeps_no_trace_of_a_row_that_has_gone() {
    let graph = graph();
    let (edit, prices) = graph.table_sink([('a', 0.25), ('b', 0.5)]);
    let total = prices.reduce(|_, price| *price, |a, b| a + b);
    for huge in [1e300, f64::INFINITY, f64::NAN] {
        edit.insert('c', huge);
        edit.remove('c');
        assert_eq!(total.sample(), Some(0.75));
    }
    edit.edit(|edit| edit.clear());
    assert_eq!(total.sample(), None);
}
