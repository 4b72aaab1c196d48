//! A step costs in proportion to what it changed: not to its table, and not to the calls that it joined.

use std::cell::Cell;

use allocation_counter::measure;
use seltzer::{Graph, History, TableSink, table::Edit};

use crate::support::virtual_time;

thread_local! {
    static KEY_USES: Cell<u64> = const { Cell::new(0) };
}

/// Counts its clones and hashes, which any look at a row needs.
#[derive(PartialEq, Eq)]
struct Key(usize);

impl Clone for Key {
    fn clone(&self) -> Self {
        KEY_USES.set(KEY_USES.get() + 1);
        Self(self.0)
    }
}

impl std::hash::Hash for Key {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        KEY_USES.set(KEY_USES.get() + 1);
        self.0.hash(state);
    }
}

fn key_uses(work: impl FnOnce()) -> u64 {
    KEY_USES.set(0);
    work();
    KEY_USES.get()
}

fn tracked(graph: &Graph, rows: usize) -> (History, TableSink<Key, usize>) {
    let (history, (sink, _)) = (graph.history(10), graph.table_sink((0..rows).map(|row| (Key(row), 0))));
    history.track_table(&sink);
    (history, sink)
}

/// The bytes that `clear` gives back.
fn memory_of(history: &History) -> i64 {
    -measure(|| history.clear()).bytes_current
}

#[test]
fn a_step_costs_the_same_in_a_table_of_any_size() {
    let [small, large] = [100, 20_000].map(|rows| {
        let (_main, graph) = virtual_time();
        let (history, sink) = tracked(&graph, rows);
        let uses = key_uses(|| {
            history.edit("Edit", || sink.send(Edit::new().remove(Key(5)).move_to(Key(9), 50).insert(Key(1), 1)));
            history.undo();
            history.redo();
        });
        (uses, memory_of(&history))
    });
    assert!(large.0 <= 2 * small.0 && large.1 <= 2 * small.1, "{small:?} and {large:?}");
}

#[test]
fn a_long_drag_takes_no_more_room_or_time_to_undo_than_a_short_one() {
    let [short, long] = [20, 2_000].map(|calls| {
        let (_main, graph) = virtual_time();
        let ((history, sink), (set_text, _)) = (tracked(&graph, 3_000), graph.cell_sink(0));
        history.track_cell(&set_text);
        let drag = || {
            for call in 0..calls {
                history.edit_merging("Drag", || {
                    set_text.send(call);
                    // Two rows that overtake each other.
                    sink.send(Edit::new().move_to(Key(call % 2), call + 2).insert(Key(0), call));
                });
            }
        };
        drag();
        let uses = key_uses(|| history.undo());
        assert!(sink.table().sample().into_iter().eq((0..3_000).map(|row| (Key(row), 0))));
        history.clear();
        drag();
        (uses, memory_of(&history))
    });
    assert!(long.0 <= 2 * short.0 && long.1 <= 2 * short.1, "{short:?} and {long:?}");
}

#[test]
fn joining_a_step_costs_no_more_when_the_step_is_large() {
    let [small, large] = [300, 3_000].map(|rows| {
        let (_main, graph) = virtual_time();
        let (history, sink) = tracked(&graph, rows);
        key_uses(|| {
            for row in (0..rows).rev() {
                history.edit_merging("Reverse", || sink.send(Edit::new().move_before(Key(row), None)));
            }
            history.undo();
        })
    });
    assert!(large <= 12 * small, "{small} and {large}");
}

#[test]
fn steps_beyond_the_limit_are_freed() {
    let (_main, graph) = virtual_time();
    let (history, sink) = tracked(&graph, 10);
    let edit = |count| (0..count).for_each(|value| history.edit("Edit", || sink.insert(Key(0), value)));
    edit(100);
    assert_eq!(measure(|| edit(1_000)).bytes_current, 0);
}
