//! Panics and misuse.

use std::{
    hash::{Hash, Hasher},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use seltzer::{Graph, strategy::Queue, table::Diff};

use crate::{
    support::{Log, graph, panic_of, unlucky, virtual_time, with},
    table::mirror::{keys, later_calls},
};

#[test]
fn a_panic_half_way_through_a_step_leaves_every_stage_as_it_was() {
    let graph = graph();
    let (edit, table) = graph.table_sink([('a', 1), ('b', 2)]);
    let sorted = table.sort_by_key(|_, n| -n);
    let (calls, _last) = (later_calls(&sorted), sorted.map(|_, n| unlucky(n)));

    assert_eq!(
        panic_of(|| edit.edit(|edit| edit.remove('b').insert('c', 5).insert('a', 13).insert('d', 0))),
        "unlucky"
    );
    assert_eq!((table.sample(), keys(&sorted)), (vec![('a', 1), ('b', 2)], vec!['b', 'a']));
    edit.insert('c', 0);
    assert_eq!(calls.take(), [[Diff::Insert { at: 2, key: 'c', value: 0 }]]);
}

#[test]
fn an_edit_that_panics_fails_its_transaction_even_if_the_body_goes_on() {
    let graph = graph();
    let (edit, table) = graph.table_sink([('a', 13)]);
    let message = panic_of(|| {
        graph.transaction(|| {
            panic_of(|| edit.edit(|edit| edit.insert('b', 1).update('a', |n| *n = unlucky(n))));
            edit.insert('c', 2);
        })
    });
    assert!(message.contains("catch the panic outside the transaction"), "{message}");
    edit.insert('d', 3);
    assert_eq!(keys(&table), ['a', 'd']);
}

#[test]
fn a_function_cannot_send() {
    let graph = graph();
    let ((edit, table), (other, _)) = (graph.table_sink([]), graph.table_sink([]));
    let _bad = table.map(with!(other => move |_, _: &()| other.insert(0, ())));
    assert!(panic_of(|| edit.insert(0, ())).contains("cannot send"));
    other.insert(1, ());
    assert!(panic_of(|| other.update(1, move |()| edit.remove(0))).contains("cannot send"));
}

#[test]
fn a_send_from_a_reader_or_a_listener_waits_its_turn() {
    let graph = graph();
    let (edit, table) = graph.table_sink([(0, ())]);
    let _echo = table.count().listen(with!(edit => move |count| if *count == 2 { edit.insert(9, ()) }));
    table.with(|rows| rows.iter().for_each(|(key, ())| edit.insert(key + 1, ())));
    assert_eq!(keys(&table), [0, 1, 9]);
}

#[test]
fn tables_of_two_graphs_do_not_mix() {
    let (graph, other) = (graph(), Graph::new());
    let ((edit, table), (_, foreign)) = (graph.table_sink([(0, 0)]), other.table_sink([(0, 0)]));
    assert!(panic_of(|| table.join(&foreign, |_, n| Some(*n), |_, _, _| ())).contains("two graphs"));
    assert!(panic_of(|| graph.constant(foreign).switch()).contains("two graphs"));
    assert!(panic_of(|| table.map(move |_, n| other.constant(*n)).flatten()).contains("another"));
    edit.insert(1, 1);
    assert_eq!(keys(&table), [0, 1]);
}

#[test]
fn a_table_that_waits_for_a_loop_cannot_be_read() {
    let graph = graph();
    let (_, table) = graph.table_sink([(0, 0)]);
    let message = panic_of(|| graph.loop_cell(|positions| graph.constant(0..table.window(positions).sample().len())));
    assert!(message.contains("a loop that has not been closed"), "{message}");
}

#[test]
fn a_closed_table_keeps_its_rows_even_if_a_clone_panics_while_it_copies_them() {
    static ARMED: AtomicBool = AtomicBool::new(false);
    #[derive(Debug, PartialEq)]
    struct Fragile(u32);
    impl Clone for Fragile {
        fn clone(&self) -> Self {
            assert!(!ARMED.swap(false, Relaxed), "fragile");
            Self(self.0)
        }
    }

    let (graph, rows) = (graph(), || [(1, Fragile(1)), (2, Fragile(2))]);
    let ((edit, table), scope) = (graph.table_sink(rows()), graph.scope());
    let closed = scope.build(|| table.filter(|_, _| true));
    scope.close();
    ARMED.store(true, Relaxed);
    assert_eq!(panic_of(|| edit.remove(1)), "fragile");
    edit.edit(|edit| edit.clear().insert(3, Fragile(3)));
    assert_eq!((closed.sample(), keys(&table)), (rows().into(), vec![3]));
}

#[test]
fn a_loop_whose_copy_of_the_rows_is_spoiled_by_a_panic_gets_a_reset_at_the_next_step() {
    static ARMED: AtomicBool = AtomicBool::new(false);
    #[derive(Clone, Debug, PartialEq, Eq)]
    struct Fragile(u32);
    impl Hash for Fragile {
        fn hash<H: Hasher>(&self, hasher: &mut H) {
            assert!(!ARMED.swap(false, Relaxed), "fragile");
            self.0.hash(hasher);
        }
    }

    let (main, graph) = virtual_time();
    let ((edit, table), log) = (graph.table_sink([]), Log::new());
    let _shown = table.listen_latest_on(&main, with!(log => move |diffs| log.push(diffs.to_vec())));
    for key in 0..4 {
        edit.insert(Fragile(key), ());
        ARMED.store(key == 1, Relaxed);
        main.run_until_stalled();
    }
    let reset = |count| Diff::Reset((0..count).map(|key| (Fragile(key), ())).collect());
    assert_eq!(log.take(), [[reset(1)], [reset(3)], [Diff::Insert { at: 3, key: Fragile(3), value: () }]]);
}

#[test]
fn keys_whose_hashes_are_all_equal_stay_apart() {
    #[derive(Clone, Debug, PartialEq, Eq)]
    struct Colliding(u32);
    impl Hash for Colliding {
        fn hash<H: Hasher>(&self, _: &mut H) {}
    }

    let graph = graph();
    let (edit, table) = graph.table_sink((0..50).map(|n| (Colliding(n), n)));
    let steps = table.get(Colliding(7)).updates().fold(0, |steps, _| steps + 1);
    let rows = table.per_row(|_, value| value).flatten();
    edit.insert(Colliding(8), 80);
    edit.remove(Colliding(9));
    assert_eq!((steps.sample(), rows.sample()), (0, table.sample()));
}

#[test]
fn a_cell_of_one_key_works_after_a_panic_has_undone_the_first_such_cell_in_the_same_listener() {
    let graph = graph();
    let ((edit, table), (go, going), made) = (graph.table_sink([]), graph.stream_sink(), Log::new());
    let _builder = going.listen(with!(made => move |()| {
        panic_of(|| table.graph().transaction(|| (table.get(1), unlucky(&13))));
        made.push(table.get(1));
    }));
    go.send(());
    edit.insert(1, 'a');
    assert_eq!(made.take()[0].sample(), Some('a'));
}

#[test]
fn a_cell_of_one_key_works_when_the_transaction_that_made_the_first_such_cell_fails_later() {
    let graph = graph();
    let ((edit, table), (go, going), made) = (graph.table_sink([]), graph.stream_sink(), Log::new());
    let (number, numbers) = graph.stream_sink();
    let _view = numbers.map(unlucky).listen(|_| ());
    let _builder = going.listen(with!(made => move |()| {
        let _first = table.graph().transaction(|| (table.get(1), number.send(13)));
        made.push(table.get(1));
    }));
    assert_eq!(panic_of(|| go.send(())), "unlucky");
    edit.insert(1, 'a');
    assert_eq!(made.take()[0].sample(), Some('a'));
}

#[test]
fn a_sort_that_escapes_from_a_construction_that_panics_keeps_its_rows() {
    let (main, graph) = virtual_time();
    let ((start, starts), (removal, removals)) = (graph.stream_sink(), graph.stream_sink());
    let (escaped, rows) = (Log::new(), [(1, 'b'), (2, 'a'), (3, 'c')]);
    let (edit, edits) = graph.stream_sink();
    let table = edits.or_else(&removals.map(|_| seltzer::table::Edit::new().remove(1))).to_table(rows);
    let pipeline =
        starts.map_async_with(Queue::new()).errors_to(&removal).run_construct(with!(table, escaped => move |(), _| {
            let (table, escaped) = (table.clone(), escaped.clone());
            async move {
                Ok::<_, ()>(move || {
                    escaped.push(table.sort_by_key(|_, letter| *letter));
                    unlucky(&13)
                })
            }
        }));
    start.send(());
    main.run_until_stalled();

    edit.send(seltzer::table::Edit::new().insert(4, 'd'));
    assert_eq!((keys(&escaped.take()[0]), keys(&table)), (vec![2, 1, 3], vec![2, 3, 4]));
    drop(pipeline);
}
