//! When tables end, and what they leave.

use std::sync::Arc;

use crate::{support::graph, table::mirror::keys};

#[test]
fn a_closed_table_keeps_its_last_rows_and_those_below_it_go_on() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(1, 'a'), (2, 'b'), (3, 'c')]);
    let (scope, (scroll, positions)) = (graph.scope(), graph.cell_sink(0..1));
    let closed = scope.build(|| table.filter(|key, _| *key > 1).reverse());
    let shown = closed.window(&positions);
    scope.close();

    edit.edit(|edit| edit.clear());
    edit.edit(|edit| edit.extend([(7, 'x'), (8, 'y'), (9, 'z')]));
    scroll.send(1..2);
    assert_eq!((closed.sample(), shown.sample()), (vec![(3, 'c'), (2, 'b')], vec![(2, 'b')]));
    assert_eq!(closed.get(3).sample(), Some('c'));
}

#[test]
fn a_closed_source_ignores_its_sink() {
    let graph = graph();
    let scope = graph.scope();
    let (edit, table) = scope.build(|| graph.table_sink([(1, ())]));
    scope.close();
    edit.insert(2, ());
    assert_eq!(keys(&table), [1]);
}

#[test]
fn a_cell_of_one_key_outlives_the_scope_that_first_asked_for_one() {
    let graph = graph();
    let ((edit, table), scope) = (graph.table_sink([]), graph.scope());
    let (early, late) = (scope.build(|| table.get(1)), table.get(1));
    scope.close();
    edit.insert(1, 'a');
    assert_eq!((early.sample(), late.sample()), (None, Some('a')));
}

#[test]
fn keys_and_values_are_dropped_in_the_instant_that_removes_them() {
    let (graph, token) = (graph(), Arc::new(0));
    let (edit, table) = graph.table_sink([]);
    let views = table.map(|_, value: &Arc<u32>| value.clone()).dedup().sort_by_key(|key: &Arc<u32>, _| key.clone());
    let joined = views.join(&table, |key, _| Some(key.clone()), |_, value, _| value.clone());
    let _heard = joined.group_by(|key, _| key.clone()).count().listen(|_| ());

    edit.insert(token.clone(), token.clone());
    edit.insert(token.clone(), token.clone());
    edit.remove(token.clone());
    assert_eq!(Arc::strong_count(&token), 1);
    edit.insert(token.clone(), token.clone());
    drop((edit, table, views, joined, _heard));
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn to_dot_shows_a_chain_of_tables() {
    let graph = graph();
    let (_edit, table) = graph.table_sink([(1, 1)]);
    let shown = table.named("mails").filter(|_, _| true).sort_by_key(|_, n| *n).window(&graph.constant(0..1));
    let picture = graph.to_dot();
    for label in ["mails\\ntable", "table filter", "table sort", "table window"] {
        assert!(picture.contains(label), "no {label} in {picture}");
    }
    assert!(format!("{shown:?}").contains("table window"));
}

#[test]
fn a_tables_name_stays_text_in_a_picture_and_its_rows_are_not_drawn() {
    let graph = graph();
    let (_edit, table) = graph.table_sink([("secret key", "secret value")]);
    let _rows = table.named("a\"];\\N&lt;").per_row(|_, value| value).flatten();
    let picture = graph.to_dot();
    assert!(picture.contains(r#"label="a\"];\\N&amp;lt;\ntable"#) && !picture.contains("secret"), "{picture}");
}
