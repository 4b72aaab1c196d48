//! Pipelines in the rows of a `per_row`, whose keys leave and come back.

use seltzer::{
    Cell, Graph, Table, TableSink,
    strategy::{Debounce, KeepLatest, Queue, SwitchLatest},
};

use super::support::*;

/// Saves each new value of each row, in a pipeline of the row's own.
fn autosaves(world: &World, rows: &Table<u32, Name>) -> Table<u32, Named> {
    let save = world.operations.scripted();
    rows.per_row(move |_, text| text.updates().map_async(Queue::new(), save.clone()))
}

fn reopen(edit: &TableSink<u32, Name>, key: u32) {
    edit.remove(key);
    edit.insert(key, "");
}

#[test]
fn an_edit_is_saved_though_its_row_is_scrolled_out_of_view() {
    let world = World::new();
    let ((edit, notes), (scroll, on_screen)) = (world.table_sink([(1, ""), (2, "")]), world.cell_sink(0..1));
    let save = world.operations.scripted();
    let _rows = notes
        .window(&on_screen)
        .per_row(move |_, text| text.updates().map_async(Debounce::new(ms(500), KeepLatest::new()), save.clone()));

    edit.insert(1, "edited");
    scroll.send(1..2);
    world.run();
    world.finish("edited");
    assert_eq!((world.begun(), world.unhandled.take()), (vec!["edited"], vec![]));
}

#[test]
fn a_key_that_comes_back_waits_for_every_write_that_it_left_behind_and_other_keys_do_not() {
    let world = World::new();
    let (edit, notes) = world.table_sink([(1, ""), (2, "")]);
    let _rows = autosaves(&world, &notes);
    edit.insert(1, "first");
    edit.insert(1, "second");
    reopen(&edit, 1);
    edit.insert(1, "third");
    reopen(&edit, 1);
    edit.insert(1, "fourth");
    reopen(&edit, 2);
    edit.insert(2, "other");
    world.run();
    assert_eq!(world.begun(), ["first", "other"]);

    for (ends, begins) in [("first", "second"), ("second", "third"), ("third", "fourth")] {
        // No wait counts against the five minutes of a pipeline that is waiting its turn.
        world.advance(200_000);
        world.finish(ends);
        assert_eq!(world.begun(), [begins]);
    }
    world.finish("fourth");
    assert_eq!(world.unhandled.take(), NONE);
}

#[test]
fn a_new_row_waits_even_if_it_is_built_and_written_to_before_the_old_one_has_closed() {
    let world = World::new();
    let (edit, notes) = world.table_sink([(1, "")]);
    let _rows = autosaves(&world, &notes);
    edit.insert(1, "old");
    world.run();
    world.transaction(|| {
        edit.remove(1);
        world.post(with!(edit => move || edit.insert(1, "")));
        world.post(with!(edit => move || edit.insert(1, "new")));
    });
    world.run();
    assert_eq!(world.begun(), ["old"]);
    world.finish("old");
    assert_eq!(world.begun(), ["new"]);
}

#[test]
fn pipelines_that_a_row_builds_later_or_in_inner_rows_and_scopes_wait_too() {
    type Build = fn(&Graph, Cell<Name>, Box<dyn Fn() -> Named + Send + Sync>) -> Box<dyn Send + Sync>;
    let builds: [Build; 3] = [
        |_, text, make| Box::new(text.updates().once().map(move |_| make()).map(|it| Some(it.clone())).hold(None)),
        |graph, _, make| Box::new(graph.table_sink([(0, ())]).1.per_row(move |_, _| make())),
        |graph, _, make| {
            let scope = graph.scope();
            Box::new((scope.build(make), scope))
        },
    ];
    for (index, build) in builds.into_iter().enumerate() {
        let world = World::new();
        let (edit, notes) = world.table_sink([(1, "")]);
        let (graph, save) = (world.graph.0.clone(), world.operations.scripted());
        let _rows = notes.per_row(move |_, text| {
            let (edits, save) = (text.updates().filter(|text| !text.is_empty()), save.clone());
            std::sync::Arc::new(build(&graph, text, Box::new(move || edits.map_async(Queue::new(), save.clone()))))
        });
        for text in ["old", "new"] {
            reopen(&edit, 1);
            edit.insert(1, "");
            edit.insert(1, text);
        }
        world.run();
        assert_eq!(world.begun(), ["old"], "case {index}");
        world.finish("old");
        assert_eq!(world.begun(), ["new"], "case {index}");
    }
}

#[test]
fn a_read_does_not_wait_and_is_not_waited_for() {
    let world = World::new();
    let (edit, notes) = world.table_sink([(1, "")]);
    let work = world.operations.scripted();
    let _rows = notes.per_row(move |_, text| {
        let edits = |is_read| text.updates().filter(move |text| text.starts_with("read") == is_read);
        let reads = edits(true).map_async_with(SwitchLatest::new()).cancel_grace(ms(60_000)).run(work.clone());
        (reads, edits(false).map_async(Queue::new(), work.clone()))
    });
    for name in ["read 1", "write", "read 2"] {
        reopen(&edit, 1);
        edit.insert(1, name);
        world.run();
        assert_eq!(world.begun(), [name]);
    }
    world.finish("write");
}

#[test]
fn the_event_that_deletes_a_row_can_cancel_its_save() {
    let world = World::new();
    let ((edit, notes), (delete, deleted)) = (world.table_sink([(1, "")]), world.stream_sink::<u32>());
    let save = world.operations.scripted();
    let _rows = notes.per_row(move |&key, text| {
        let options = text.updates().map_async_with(Debounce::new(ms(500), KeepLatest::new()));
        options.cancel_all(&deleted.filter(move |deleted| *deleted == key)).run(save.clone())
    });
    edit.insert(1, "edited");
    world.transaction(|| {
        edit.remove(1);
        delete.send(1);
    });
    world.run();
    assert_eq!((world.begun(), world.unhandled.take()), (vec![], vec![]));
}
