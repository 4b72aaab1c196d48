//! What a step holds, and how a history gets on with the rest of a graph.

use seltzer::{Field, Graph, History, Table, TableSink, table::Edit};

use crate::support::{Log, graph, hear, hear_cell, ms, panic_of, unlucky, virtual_time, with};

fn letters(graph: &Graph, text: &str) -> (History, TableSink<char, u8>, Table<char, u8>) {
    let (history, (sink, table)) = (graph.history(100), graph.table_sink(text.chars().map(|key| (key, 0))));
    history.track_table(&sink);
    (history, sink, table)
}

fn keys(table: &Table<char, u8>) -> String {
    table.sample().into_iter().map(|(key, _)| key).collect()
}

#[test]
fn a_step_is_undone_and_redone_in_one_transaction_each() {
    let graph = graph();
    let ((history, edit, table), (set_title, title)) = (letters(&graph, "abc"), graph.cell_sink("old"));
    history.track_cell(&set_title);
    let seen = hear(&title.lift(&table.count(), |title, len| (*title, *len)).updates());
    let labels = hear_cell(&history.next_undo().lift(&history.next_redo(), |undo, redo| [undo.clone(), redo.clone()]));
    history.edit("Tidy", || {
        set_title.send("new");
        history.edit("Delete", || edit.remove('b'));
    });
    history.undo();
    assert_eq!(keys(&table), "abc");
    history.redo();
    assert_eq!(seen.take(), [("new", 2), ("old", 3), ("new", 2)]);
    let tidy = || Some("Tidy".to_owned());
    assert_eq!(labels.take(), [[None, None], [tidy(), None], [None, tidy()], [tidy(), None]]);
}

#[test]
fn a_row_goes_back_in_front_of_its_follower_wherever_that_is_now() {
    let graph = graph();
    let (history, edit, table) = letters(&graph, "abcde");
    history.edit("Delete", || edit.send(Edit::new().remove('c').remove('b')));
    edit.send(Edit::new().insert('x', 0).move_to('x', 0).move_before('d', None));
    history.undo();
    assert_eq!(keys(&table), "xaebcd");

    history.edit("Both", || edit.send(Edit::new().remove('x').move_to('c', 0)));
    edit.send(Edit::new().remove('a').remove('d'));
    history.undo();
    assert_eq!(keys(&table), "cebx");
}

#[test]
fn undo_overwrites_news_of_its_own_rows_but_brings_back_none_that_something_else_removed() {
    let graph = graph();
    let (history, edit, table) = letters(&graph, "abcd");
    history.edit("Edit", || edit.send(Edit::new().insert('a', 1).insert('b', 1).move_before('c', None)));
    edit.send(Edit::new().insert('a', 2).remove('b').insert('c', 2).insert('d', 2));
    history.undo();
    assert_eq!(table.sample(), [('a', 0), ('c', 2), ('d', 2)]);
    history.redo();
    assert_eq!(table.sample(), [('a', 2), ('d', 2), ('c', 2)]);
}

#[test]
fn a_step_that_added_and_removed_a_key_never_deletes_a_row_that_something_else_gave_that_key() {
    let (_main, graph) = virtual_time();
    let (history, edit, table) = letters(&graph, "a");
    history.edit_merging("Edit", || edit.send(Edit::new().insert('b', 1).insert('c', 1).remove('b').remove('c')));
    edit.send(Edit::new().insert('b', 2).insert('c', 2));
    history.edit_merging("Edit", || edit.insert('c', 3));
    history.undo();
    assert_eq!(table.sample(), [('a', 0), ('b', 2), ('c', 2)]);
    history.redo();
    assert_eq!(table.sample(), [('a', 0), ('b', 2), ('c', 3)]);
}

#[test]
fn what_changes_nothing_and_what_listeners_send_make_no_step() {
    let graph = graph();
    let ((history, edit, table), (ring, bell)) = (letters(&graph, "ab"), graph.stream_sink());
    let (absent, _) = graph.cell_sink(None);
    history.track_cell(&absent);
    let _adds = bell.listen(with!(edit => move |()| edit.insert('x', 0)));
    history.edit("Nothing", || {
        edit.send(Edit::new().remove('z').move_to('a', 0).retain(|_, _| true).replace([('a', 0), ('b', 0)]));
        Field::from(absent.clone()).or(0).send(1);
        ring.send(());
    });
    assert_eq!((keys(&table), history.next_undo().sample()), ("abx".into(), None));
}

#[test]
fn typing_merges_until_a_pause_of_a_second() {
    let (main, graph) = virtual_time();
    let (history, (set_form, form)) = (graph.history(100), graph.cell_sink(("", 0)));
    history.track_cell(&set_form);
    let name = set_form.field(|form| &form.0, |form| &mut form.0);
    for (text, pause) in [("A", 999), ("Ad", 999), ("Ada", 1000), ("Ada L", 0)] {
        history.edit_merging("Typing", || name.send(text));
        main.advance(ms(pause));
    }
    history.undo();
    assert_eq!(form.sample().0, "Ada");
    history.undo();
    assert_eq!(form.sample().0, "");
}

#[test]
fn edits_from_inside_a_read_of_the_table_are_recorded() {
    let graph = graph();
    let (history, edit, table) = letters(&graph, "abc");
    let delete_all =
        || history.edit("Delete", || table.with(|rows| rows.iter().for_each(|(key, _)| edit.remove(*key))));
    delete_all();
    assert_eq!(keys(&table), "");
    history.undo();
    assert_eq!(keys(&table), "abc");

    graph.transaction(|| {
        delete_all();
        history.undo();
    });
    assert_eq!(keys(&table), "abc");
    history.redo();
    assert_eq!(keys(&table), "");
}

#[test]
fn two_histories_can_track_one_sink() {
    let graph = graph();
    let ((inner, edit, table), outer) = (letters(&graph, "ab"), graph.history(1));
    outer.track_table(&edit);
    outer.edit("Both", || {
        edit.remove('a');
        inner.edit("One", || edit.remove('b'));
    });
    inner.undo();
    assert_eq!(keys(&table), "b");
    outer.undo();
    assert_eq!(keys(&table), "ab");
}

#[test]
fn a_recorded_function_may_use_the_edit_that_recorded_it() {
    fn add(history: History, log: Log<i32>, number: i32) {
        history.clone().edit("Add", || {
            log.push(number);
            let call = |number| with!(history, log => move || add(history.clone(), log.clone(), number));
            history.record(call(-number), call(number));
        });
    }
    let graph = graph();
    let (scope, log) = (graph.scope(), Log::new());
    let history = scope.build(|| graph.history(10));
    add(history.clone(), log.clone(), 1);
    for _ in 0..2 {
        history.undo();
    }
    history.redo();
    assert_eq!(log.take(), [1, -1, 1]);
    // The step holds the history, until this.
    scope.close();
}

#[test]
fn sinks_that_rows_build_can_be_tracked_and_are_freed_with_their_steps() {
    let graph = graph();
    let (history, (edit, rows)) = (graph.history(10), graph.table_sink([]));
    let sinks = rows.per_row(with!(graph, history => move |_, _| {
        let (sink, _) = graph.cell_sink(0);
        history.track_cell(&sink);
        sink
    }));
    let without_rows = graph.node_count();
    edit.insert(1, ());
    let (_, sink) = sinks.sample().remove(0);
    history.edit("Set", || sink.send(1));
    history.undo();
    assert_eq!(sink.cell().sample(), 0);

    edit.remove(1);
    history.redo();
    assert_eq!(sink.cell().sample(), 0);
    drop(sink);
    history.clear();
    assert!(graph.node_count() <= without_rows + 1, "only the table's router may be left");
}

#[test]
fn sends_before_a_panic_that_the_transaction_catches_keep_their_step() {
    let graph = graph();
    let (history, edit, table) = letters(&graph, "ab");
    graph.transaction(|| panic_of(|| history.edit("Delete", || (edit.remove('a'), unlucky(&13)))));
    assert_eq!(keys(&table), "b");
    history.undo();
    assert_eq!(keys(&table), "ab");
}

#[test]
fn a_recorded_function_that_panics_fails_the_undo_even_if_that_is_caught() {
    let graph = graph();
    let (history, edit, table) = letters(&graph, "ab");
    history.edit("Delete", || (edit.remove('a'), history.record(|| _ = unlucky(&13), || ())));
    assert_eq!(panic_of(|| history.undo()), "unlucky");
    assert!(panic_of(|| graph.transaction(|| panic_of(|| history.undo()))).contains("nothing was committed"));
    assert_eq!((keys(&table), history.next_undo().sample()), ("b".into(), Some("Delete".into())));
}

#[test]
fn misuse_panics_with_its_cause_and_loses_nothing() {
    let (graph, other) = (graph(), graph());
    let (history, edit, table) = letters(&graph, "ab");
    history.edit("Delete", || edit.remove('a'));
    assert!(panic_of(|| history.record(|| (), || ())).contains("call it inside `History::edit`"));
    assert!(panic_of(|| history.edit("", || history.undo())).contains("`History::undo` was called inside an edit"));
    assert!(panic_of(|| graph.read(|| history.edit("", || history.redo()))).contains("`History::redo`"));
    assert!(panic_of(|| history.track_cell(&other.cell_sink(0).0)).contains("two graphs"));
    assert!(panic_of(|| table.count().map(with!(history => move |_| history.edit("", || ())))).contains("cannot send"));
    history.undo();
    assert_eq!(keys(&table), "ab");
}
