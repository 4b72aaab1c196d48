//! When tables end, and what they leave.

use std::sync::Arc;

use seltzer::{Table, table::Edit};

use crate::{
    support::{Log, graph, ms, on_small_stack, virtual_time},
    table::mirror::keys,
};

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

#[test]
fn a_long_chain_of_tables_is_dropped_without_recursion() {
    for is_closed in [false, true] {
        on_small_stack(move || {
            let (graph, mut chain) = (graph(), Vec::new());
            let ((edit, source), scope) = (graph.table_sink([(1, 1)]), graph.scope());
            chain.push(source);
            for link in 0..6000 {
                let last = chain.last().unwrap();
                let next =
                    scope.build(|| if link % 2 == 0 { last.map(|_, n| n + 1) } else { last.filter(|_, _| true) });
                chain.push(next);
            }
            if is_closed {
                scope.close();
                edit.insert(1, 0);
            }
            assert_eq!(chain.last().unwrap().sample(), [(1, 3001)]);
            drop(edit);
        });
    }
}

#[test]
fn closed_tables_that_are_rows_of_each_other_are_dropped_without_recursion() {
    #[derive(Clone)]
    struct Folder(#[expect(dead_code, reason = "it is only dropped")] Option<Table<(), Folder>>);

    on_small_stack(|| {
        let graph = graph();
        let scope = graph.scope();
        let nest = |inner, _| Folder(Some(graph.table_sink([((), inner)]).1));
        let outermost = scope.build(|| (0..6000).fold(Folder(None), nest));
        scope.close();
        assert_eq!(graph.node_count(), 6000);
        drop(outermost);
    });
}

#[test]
fn a_closed_window_keeps_only_its_own_rows_once_its_source_has_gone() {
    for closes_the_source in [false, true] {
        let (graph, token) = (graph(), Arc::new(0));
        let (scope, source_scope) = (graph.scope(), graph.scope());
        let (edit, table) = source_scope.build(|| graph.table_sink((0..1000).map(|key| (key, token.clone()))));
        let copies = table.map(|_, token| token.clone());
        let window = scope.build(|| copies.window(&graph.constant(0..10)));
        scope.close();
        if closes_the_source {
            source_scope.close();
        }
        drop((edit, table, copies));
        assert_eq!(Arc::strong_count(&token), 1 + 10);
        assert_eq!(keys(&window), Vec::from_iter(0..10));
    }
}

#[test]
fn a_closed_table_that_has_copied_its_rows_does_not_keep_its_source() {
    let (graph, token) = (graph(), Arc::new(0));
    let ((edit, table), scope) = (graph.table_sink((0..100).map(|key| (key, token.clone()))), graph.scope());
    let closed = scope.build(|| table.filter(|key, _| *key < 60));
    scope.close();
    edit.remove(0);
    drop((edit, table));
    assert_eq!((Arc::strong_count(&token), keys(&closed).len()), (1 + 60, 60));
}

#[test]
fn a_loop_through_per_row_is_freed_with_no_scope() {
    for first_rows in [vec![], vec![(1, "Saved"), (2, "Sent")]] {
        let (_main, graph) = virtual_time();
        let (show, shown) = graph.stream_sink::<u32>();
        let toasts = graph.transaction(|| {
            let (edits_loop, edits) = graph.forward_stream::<Edit<u32, &str>>();
            let toasts = edits.to_table(first_rows);
            let expired = toasts.per_row(|_, text| text.values().debounce(ms(3000))).merge_rows();
            let removals = expired.map(|rows| Edit::new().remove(rows[0].0));
            edits_loop.close(&removals.or_else(&shown.map(|id| Edit::new().insert(*id, "New"))));
            toasts
        });
        show.send(3);
        graph.check_invariants();

        drop(toasts);
        assert_eq!(graph.node_count(), 1);
    }
}

#[test]
fn rows_hear_the_edits_that_were_queued_before_their_table_was_dropped() {
    let (graph, heard) = (graph(), Log::new());
    let (edit, table) = graph.table_sink([(1, 'a')]);
    let log = heard.clone();
    let rows = table.map(|_, letter| *letter).per_row(move |_, letter| letter.listen(log.writer()).detach());

    graph.read(|| {
        edit.insert(1, 'b');
        drop(rows);
    });
    edit.insert(1, 'c');
    assert_eq!(heard.take(), ['a', 'b']);
}
