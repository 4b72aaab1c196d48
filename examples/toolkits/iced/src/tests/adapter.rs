//! The adapter's own rules, on iced's runtime.

use std::{cell::Cell, convert::identity, rc::Rc, sync::mpsc, time::Duration};

use contacts_scenario::wait_until_freed;
use iced::{
    Element, Subscription,
    futures::{StreamExt, executor::block_on},
    widget::{column, container},
};
use iced_test::runtime::{Action, task};
use seltzer::{Field, Graph, strategy::Queue, table::Diff, toolkit::iced as toolkit};

use super::Messages;

#[test]
fn a_cell_sends_its_value_and_its_changes_until_it_is_unsubscribed() {
    let (graph, mut messages) = (Graph::new(), Messages::new());
    let (set, cell) = graph.cell_sink(1);
    messages.track(toolkit::cell(&cell));
    assert_eq!(messages.next(), 1);

    messages.track(toolkit::cell(&cell.clone()));
    set.send(2);
    assert_eq!(messages.next(), 2, "an equal handle is the same subscription, so it does not start again");

    messages.track(Subscription::none());
    drop((set, cell));
    wait_until_freed(&graph);
}

#[test]
fn a_stream_sends_every_value() {
    let (mut messages, (send, stream)) = (Messages::new(), Graph::new().stream_sink());
    messages.track(toolkit::stream(&stream));
    (0..100).for_each(|number| send.send(number));
    assert!((0..100).all(|number| messages.next() == number));
}

#[test]
fn a_program_that_falls_behind_a_table_catches_up_with_a_reset() {
    let (mut messages, (edit, table)) = (Messages::new(), Graph::new().table_sink([(0, 0)]));
    messages.track(toolkit::table(&table));
    assert_eq!(messages.next(), [Diff::Reset(vec![(0, 0)])]);
    edit.insert(1, 1);
    assert_eq!(messages.next(), [Diff::Insert { at: 1, key: 1, value: 1 }]);

    (0..30_000).for_each(|number| edit.insert(number % 50, number));
    let (mut rows, mut diffs) = (vec![(0, 0), (1, 1)], 0);
    while rows != table.sample() {
        let message = messages.next();
        message.iter().for_each(|diff| diff.apply(&mut rows));
        diffs += message.len();
    }
    assert!(diffs < 20_000, "{diffs} diffs were kept");
}

#[test]
fn a_deferred_is_a_task() {
    let (send, stream) = Graph::new().stream_sink();
    let mut actions = task::into_stream(toolkit::task(stream.next())).unwrap();
    send.send(7);
    assert!(matches!(block_on(actions.next()), Some(Action::Output(Ok(7)))));
}

#[test]
fn a_timer_of_the_loop_brings_a_message() {
    let (adapter, mut messages) = (toolkit::Adapter::new(), Messages::new());
    let (is_done, nap) = (Rc::new(Cell::new(false)), adapter.event_loop().clock().sleep(Duration::from_millis(20)));
    let done = is_done.clone();
    let _task = adapter.event_loop().spawn_local(async move {
        nap.await;
        done.set(true);
    });
    while !is_done.get() {
        messages.track(adapter.subscription());
        adapter.update(messages.next());
    }
}

#[test]
fn the_edits_of_one_view_apply_until_something_else_changes_the_field() {
    let adapter = toolkit::Adapter::new();
    let (set, text) = adapter.graph().cell_sink("");
    let on_edit = adapter.view(|now| now.on_edit(&Field::from(set.clone()), identity));

    ["a", "ab"].into_iter().for_each(|typed| adapter.update(on_edit(typed)));
    assert_eq!(text.sample(), "ab");
    set.send("another record");
    adapter.update(on_edit("abc"));
    assert_eq!(text.sample(), "another record");
}

#[test]
#[should_panic = "given 2 keys for a widget with 1 children"]
fn keyed_refuses_a_widget_that_is_not_the_list() {
    let list: Element<()> = toolkit::keyed([1, 2], column![container(column!["one", "two"])]);
    iced_test::simulator(list);
}

/// With its feature `tokio`, iced boots the program inside a runtime, and drops that runtime before the program.
#[test]
fn a_save_that_needs_tokio_finishes_after_iceds_runtime_has_gone() {
    let (iceds, (save, saved)) = (tokio::runtime::Builder::new_current_thread().build().unwrap(), mpsc::channel());
    let adapter = iceds.block_on(async { toolkit::Adapter::new() });
    let saves = adapter.graph().pipeline(Queue::new()).run(move |text: &str, _| {
        let save = save.clone();
        async move {
            tokio::time::sleep(Duration::from_millis(20)).await;
            save.send(text)
        }
    });

    let _answer = saves.execute("lime");
    drop((iceds, adapter));
    assert_eq!(saved.try_recv(), Ok("lime"));
}
