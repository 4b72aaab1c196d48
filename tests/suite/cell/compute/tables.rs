//! Reading tables.

use seltzer::{Cell, Table, table::Edit};

use crate::support::{Log, graph, hear_cell, panic_of, unlucky, with};

fn query(advanced: Cell<bool>, text: Cell<String>, owner: Cell<u32>, names: Table<u32, String>) -> Cell<String> {
    advanced.graph().compute(move |r| match r.get(&advanced) {
        false => r.get(&text),
        true => format!("{} owner:{}", r.get(&text), r.row(&names, &r.get(&owner)).unwrap_or_default()),
    })
}

#[test]
fn a_query_follows_the_inputs_that_matter_in_its_mode() {
    let graph = graph();
    let ((set_advanced, advanced), (set_owner, owner)) = (graph.cell_sink(false), graph.cell_sink(1));
    let (edit, names) = graph.table_sink([(1, "ada".to_owned())]);
    let shouted = names.map(|_, name| name.to_uppercase());
    let heard = hear_cell(&query(advanced, graph.constant("bug".to_owned()), owner, shouted));

    graph.transaction(|| {
        set_advanced.send(true);
        edit.insert(1, "lovelace".to_owned());
    });
    set_owner.send(2);
    edit.insert(2, "grace".to_owned());
    assert_eq!(heard.take(), ["bug", "bug owner:LOVELACE", "bug owner:", "bug owner:GRACE"]);
}

#[test]
fn row_depends_on_one_key_and_rows_on_all() {
    let (graph, runs) = (graph(), Log::new());
    let (edit, table) = graph.table_sink([(1, 10), (2, 20)]);
    let one = graph.compute(with!(runs, table => move |r| (runs.push("row"), r.row(&table, &1)).1));
    let all = graph.compute(with!(runs => move |r| (runs.push("rows"), r.rows(&table, |rows| rows.len())).1));
    runs.take();

    edit.insert(3, 30);
    assert_eq!((runs.take(), all.sample()), (vec!["rows"], 3));
    edit.remove(1);
    assert_eq!((runs.take().len(), one.sample(), all.sample()), (2, None, 2));
}

#[test]
fn rows_are_those_after_the_instant() {
    let graph = graph();
    let ((show, is_shown), (edit, table)) = (graph.cell_sink(false), graph.table_sink([(1, 5), (2, 8), (3, 2)]));
    let even = table.sort_by_key(|_, n| *n).filter(|_, n| n % 2 == 0);
    let seen = graph.compute(move |r| {
        r.get(&is_shown).then(|| {
            r.rows(&even, |rows| {
                let keys: Vec<_> = rows.iter().map(|(key, _)| *key).collect();
                (keys, rows.len(), rows.get(&1).copied(), rows.position(&2), rows.get_index(0).map(|(_, n)| *n))
            })
        })
    });

    graph.transaction(|| {
        show.send(true);
        edit.send(Edit::new().insert(1, 4).remove(3).insert(4, 6));
    });
    assert_eq!(seen.sample(), Some((vec![1, 4, 2], 3, Some(4), Some(2), Some(4))));
}

#[test]
fn a_closed_table_can_be_read_while_its_source_changes() {
    let graph = graph();
    let ((set, number), scope) = (graph.cell_sink(1), graph.scope());
    let source = number.lift(&number, |n, _| *n).lift(&number, |n, _| *n).to_table(|n| vec![(*n, ())]);
    let (closed, newest) = (scope.build(|| source.filter(|_, ()| true)), source.get(2));
    scope.close();
    let both =
        graph.compute(move |r| (r.get(&number) > 1).then(|| r.rows(&closed, |rows| (r.get(&newest), rows.len()))));

    set.send(2);
    assert_eq!(both.sample(), Some((Some(()), 1)));
}

#[test]
fn a_failed_transaction_leaves_it_on_its_old_key() {
    let graph = graph();
    let ((set_key, key), (edit, table)) = (graph.cell_sink(1), graph.table_sink([(1, 10), (2, 13)]));
    let checked = graph.compute(move |r| r.row(&table, &r.get(&key)).unwrap()).map(unlucky);
    let nodes = graph.node_count();

    assert_eq!(panic_of(|| set_key.send(2)), "unlucky");
    edit.insert(1, 11);
    assert_eq!((checked.sample(), graph.node_count()), (11, nodes));
}

#[test]
fn a_row_is_read_in_the_cells_own_scope() {
    let graph = graph();
    let ((use_row, uses_row), (edit, table)) = (graph.cell_sink(false), graph.table_sink([(1, 10)]));
    let scope = graph.scope();
    let users_own = scope.build(|| table.get(1));
    let value = graph.compute(with!(scope => move |r| {
        if r.get(&uses_row) { scope.build(|| r.row(&table, &1)) } else { r.get(&users_own) }
    }));

    use_row.send(true);
    scope.close();
    edit.insert(1, 11);
    assert_eq!(value.sample(), Some(11));
}

#[test]
fn each_row_can_compute_from_other_rows() {
    let graph = graph();
    let (edit, managers) = graph.table_sink([("ada", "ada")]);
    let (same, all) = (graph.clone(), managers.clone());
    let two_up = managers.per_row(move |_, manager| same.compute(with!(all => move |r| r.row(&all, &r.get(&manager)))));
    let two_up = two_up.flatten();

    edit.send(Edit::new().insert("alan", "grace").insert("grace", "ada"));
    assert_eq!(two_up.sample(), [("ada", Some("ada")), ("alan", Some("ada")), ("grace", Some("ada"))]);
}
