//! The job that updates widgets: its order, whose scope it builds in, and what follows a listener's panic.

use seltzer::{Cell, Listener};

use super::two_way::settle;
use crate::support::{Log, virtual_time, with};

#[test]
fn widgets_are_updated_in_the_order_in_which_their_listeners_were_made() {
    let (ui, graph) = virtual_time();
    let ((set_rows, rows), (set_options, options)) = (graph.table_sink([(1, ())]), graph.cell_sink(0));
    let (set_value, value) = graph.cell_sink(0);
    let log = Log::new();
    let _rows = rows.sort_by_key(|key, ()| *key).listen_latest_on(&ui, with!(log => move |_| log.push("rows")));
    let options = options.lift(&value, |options, _| *options);
    let _options = options.listen_latest_on(&ui, with!(log => move |_| log.push("options")));
    let _value = value.bind(&ui, |_| (), with!(log => move |_| log.push("value")));
    let send_all = |number| {
        set_value.send(number);
        set_options.send(number);
        set_rows.insert(number, ());
    };
    settle(&ui);
    assert_eq!(log.take(), ["rows", "options", "value"]);

    graph.transaction(|| send_all(2));
    settle(&ui);
    assert_eq!(log.take(), ["rows", "options", "value"]);

    send_all(3);
    settle(&ui);
    assert_eq!(log.take(), ["rows", "options", "value"]);
}

#[test]
fn what_a_listener_builds_on_its_loop_ends_with_the_listeners_scope() {
    let (ui, graph) = virtual_time();
    let ((input, numbers), (_, table), shown) = (graph.stream_sink(), graph.table_sink([(1, ())]), graph.constant(()));
    let (scope, built) = (graph.scope(), Log::new());
    let build = with!(built, shown => move || {
        built.push(numbers.hold(0));
        shown.with(|()| built.push(numbers.hold(0)));
    });
    let _ended = scope.build(|| {
        shown.listen_on(&ui, with!(build => move |()| build())).detach();
        shown.listen_latest_on(&ui, with!(build => move |()| build())).detach();
        table.listen_latest_on(&ui, with!(build => move |_| build())).detach();
        shown.bind(&ui, |()| (), with!(build => move |()| build()))
    });
    settle(&ui);
    let in_scope = built.take();
    let unscoped = shown.listen_latest_on(&ui, move |()| build());
    settle(&ui);

    input.send(1);
    scope.close();
    input.send(2);
    assert_eq!(in_scope.iter().map(Cell::sample).collect::<Vec<_>>(), [1; 8]);
    assert_eq!(built.take().iter().map(Cell::sample).collect::<Vec<_>>(), [2; 2]);
    drop(unscoped);
    settle(&ui);
}

#[test]
fn a_listener_that_closes_its_own_scope_builds_nothing_that_lasts_but_what_it_sets_off_does() {
    let (ui, graph) = virtual_time();
    let ((input, numbers), scope, built) = (graph.stream_sink(), graph.scope(), Log::new());
    let build = with!(built => move |name| built.push((name, numbers.hold(0))));
    let (ring, bell) = graph.stream_sink();
    let _bell = bell.listen(with!(build => move |()| build("another listener")));
    scope.on_close(with!(build => move || build("on_close")));
    let (poster, shown) = (graph.0.clone(), graph.constant(()));
    let close = with!(scope => move |_: &()| {
        poster.post(with!(build => move || build("posted")));
        ring.send(());
        scope.close();
        build("after closing");
    });
    let _listener: Listener = scope.build(|| shown.listen_latest_on(&ui, close));
    settle(&ui);

    input.send(1);
    let values: Vec<_> = built.take().into_iter().map(|(name, cell)| (name, cell.sample())).collect();
    assert_eq!(values, [("posted", 1), ("another listener", 1), ("on_close", 1), ("after closing", 0)]);
}

#[cfg(panic = "unwind")]
#[test]
fn after_a_tables_listener_panics_its_next_call_is_a_reset() {
    use seltzer::table::Diff;

    use crate::support::{panic_of, unlucky};

    for is_on_loop in [false, true] {
        let (ui, graph) = virtual_time();
        let (edit, table) = graph.table_sink([(1, ())]);
        let log = Log::new();
        let show = with!(log => move |diffs: &[Diff<i32, ()>]| {
            if let [Diff::Insert { key, .. }] = diffs {
                unlucky(key);
            }
            log.push(diffs.to_vec());
        });
        let _shown = if is_on_loop { table.listen_latest_on(&ui, show) } else { table.listen(show) };
        settle(&ui);
        if is_on_loop {
            edit.insert(13, ());
        } else {
            assert_eq!(panic_of(|| edit.insert(13, ())), "unlucky");
        }
        for key in [2, 3] {
            settle(&ui);
            edit.insert(key, ());
        }
        settle(&ui);
        let reset = |keys: &[i32]| vec![Diff::Reset(keys.iter().map(|key| (*key, ())).collect())];
        assert_eq!(log.take(), [reset(&[1]), reset(&[1, 13, 2]), vec![Diff::Insert { at: 3, key: 3, value: () }]]);
    }
}
