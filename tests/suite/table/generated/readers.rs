//! Everything that reads a table, each checked against the model.

use std::{fmt::Debug, mem};

use seltzer::{Cell, EventLoop, Listener, Value, table::Diff};

use super::{
    build::{Numbers, add},
    functions::{followed, sum, weight},
    model::{Keys, Model, State, find, keys_of, value_of},
    program::{Definition, Row},
};
use crate::support::{Log, hear};

/// Called after each instant, with the models before and after it.
pub type Check = Box<dyn FnMut(&Model, &Model) + Send>;

type Calls = Log<Vec<Diff<u32, i64>>>;

/// The readers of table number `index`, which may be built in the middle of an instant.
pub fn attach(table: &Numbers, index: usize, definition: &Definition, knob: &Cell<u32>) -> Vec<Check> {
    let (key, wanted) = (definition.key, || knob.map(|setting| followed(*setting)));
    let kinds: [&dyn Fn() -> Check; 10] = [
        &|| merged(table, index, knob),
        &|| diffs(table, index),
        &|| changes(table, index),
        &|| cell(table.count(), index, |_, state| state.rows.len(), |_, _, differs| differs),
        &|| {
            let total = table.fold(0, add, |total, _, value| *total -= value);
            cell(
                total,
                index,
                |_, state| state.rows.iter().map(|row| row.1).sum(),
                |_, state, _| !state.touched.is_empty(),
            )
        },
        &|| {
            cell(
                table.get(key),
                index,
                move |_, state| value_of(&state.rows, key),
                move |_, state, _| state.touched.contains(&key),
            )
        },
        &|| {
            let steps = |model: &Model, state: &State, _| {
                model.turned[0] || followed(model.knobs[0]).is_some_and(|key| state.touched.contains(&key))
            };
            cell(table.follow(&wanted()), index, |model, state| value_of(&state.rows, followed(model.knobs[0])?), steps)
        },
        &|| {
            cell(
                table.position(&wanted()),
                index,
                |model, state| find(&state.rows, followed(model.knobs[0])?),
                |_, _, differs| differs,
            )
        },
        &|| {
            cell(
                table.to_cell(),
                index,
                |_, state| state.rows.clone().into(),
                |_, state, differs| differs || !state.touched.is_empty(),
            )
        },
        &|| {
            let total = |_: &Model, state: &State| {
                state.rows.iter().map(|(key, value)| weight(key, value)).reduce(|a, b| sum(&a, &b))
            };
            cell(table.reduce(weight, sum), index, total, |_, state, _| !state.touched.is_empty())
        },
    ];
    kinds.iter().enumerate().filter(|(bit, _)| definition.readers >> bit & 1 == 1).map(|(_, kind)| kind()).collect()
}

/// `steps` is told whether the value differs from the one before.
fn cell<T: Value + PartialEq + Debug>(
    cell: Cell<T>,
    index: usize,
    value: impl Fn(&Model, &State) -> T + Send + 'static,
    steps: impl Fn(&Model, &State, bool) -> bool + Send + 'static,
) -> Check {
    let heard = hear(&cell.updates());
    Box::new(move |before, after| {
        let (old, new) = (value(before, &before.tables[index]), value(after, &after.tables[index]));
        assert_eq!(cell.sample(), new, "{cell:?} of table {index}");
        let steps = steps(after, &after.tables[index], old != new);
        assert_eq!(heard.take(), Vec::from_iter(steps.then_some(new)), "the steps of {cell:?} of table {index}");
    })
}

fn changes(table: &Numbers, index: usize) -> Check {
    let heard = hear(&table.changes().map(|changes| {
        let mut rows: Vec<_> = changes.iter().map(|(key, old, new)| (*key, old.copied(), new.copied())).collect();
        rows.sort();
        rows
    }));
    Box::new(move |before, after| {
        let (old, new) = (&before.tables[index], &after.tables[index]);
        let rows: Vec<_> =
            new.touched.iter().map(|&key| (key, value_of(&old.rows, key), value_of(&new.rows, key))).collect();
        assert_eq!(heard.take(), Vec::from_iter((!rows.is_empty()).then_some(rows)), "the changes of table {index}");
    })
}

/// Rows with odd values fire when the first knob turns.
fn merged(table: &Numbers, index: usize, knob: &Cell<u32>) -> Check {
    let streams = [table.graph().never(), knob.updates()];
    let heard = hear(&table.map(move |_, value| streams[*value as usize % 2].clone()).merge_rows());
    Box::new(move |before, after| {
        let firing = before.tables[index].rows.iter().filter(|row| after.turned[0] && row.1 % 2 == 1);
        let events: Vec<_> = firing.map(|row| (row.0, after.knobs[0])).collect();
        assert_eq!(heard.take(), Vec::from_iter((!events.is_empty()).then_some(events)), "the rows of table {index}");
    })
}

fn diffs(table: &Numbers, index: usize) -> Check {
    let (calls, mut mirror) = (Calls::new(), None);
    let log = calls.clone();
    let listener = table.listen(move |diffs| log.push(diffs.to_vec()));
    Box::new(move |_, after| {
        let _kept = &listener;
        check_calls(&calls, &mut mirror, &after.tables[index].rows, &after.tables[index].touched);
    })
}

/// A listener on a loop, which runs only now and then.
pub struct Latest {
    pub index: usize,
    /// Since the last call.
    pub touched: Keys,
    calls: Calls,
    mirror: Option<Vec<Row>>,
    _listener: Listener,
}

impl Latest {
    pub fn new(table: &Numbers, index: usize, main: &EventLoop) -> Self {
        let calls = Calls::new();
        let log = calls.clone();
        let listener = table.listen_latest_on(main, move |diffs| log.push(diffs.to_vec()));
        Self { index, touched: Keys::new(), calls, mirror: None, _listener: listener }
    }

    pub fn check(&mut self, model: &Model) {
        check_calls(&self.calls, &mut self.mirror, &model.tables[self.index].rows, &mem::take(&mut self.touched));
    }
}

/// The calls must be the one that takes `mirror` to `rows` with the fewest diffs, or none if none is needed.
fn check_calls(calls: &Calls, mirror: &mut Option<Vec<Row>>, rows: &[Row], touched: &Keys) {
    let calls = calls.take();
    let Some(mirror) = mirror else {
        assert_eq!(calls, [[Diff::Reset(rows.to_vec())]]);
        return *mirror = Some(rows.to_vec());
    };
    assert!(calls.len() <= 1 && calls.iter().all(|diffs| !diffs.is_empty()), "{calls:?}");
    let (before, after) = (keys_of(mirror), keys_of(rows));
    let new_positions: Vec<_> = mirror.iter().filter_map(|row| find(rows, row.0)).collect();
    let (mut inserted, mut removed, mut updated, mut moves) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for diff in calls.iter().flatten() {
        match *diff {
            Diff::Reset(_) => panic!("a reset of a small table"),
            Diff::Insert { key, .. } => inserted.push(key),
            Diff::Remove { at, key } => removed.extend(Some(key).filter(|key| mirror[at].0 == *key)),
            Diff::Update { at, key, .. } => updated.extend(Some(key).filter(|key| mirror[at].0 == *key)),
            Diff::Move { from, key, .. } => moves += usize::from(mirror[from].0 == key),
        }
        diff.apply(mirror);
    }
    assert_eq!(mirror, rows, "after {calls:?}");
    for (mut keys, expected) in
        [(inserted, &after - &before), (removed, &before - &after), (updated, &(&before & &after) & touched)]
    {
        keys.sort();
        assert_eq!(keys, Vec::from_iter(expected), "in {calls:?}");
    }
    assert_eq!(moves, new_positions.len() - longest_rising(&new_positions), "moves in {calls:?}");
}

fn longest_rising(numbers: &[usize]) -> usize {
    let mut lowest_ends: Vec<usize> = Vec::new();
    for &number in numbers {
        let length = lowest_ends.partition_point(|end| *end < number);
        lowest_ends.splice(length..lowest_ends.len().min(length + 1), [number]);
    }
    lowest_ends.len()
}

/// Reads a table in every way that needs its positions.
pub fn check_positions(table: &Numbers, expected: &[Row]) {
    table.with(|rows| {
        let copied = |(key, value): (&u32, &i64)| (*key, *value);
        assert_eq!(rows.len(), expected.len());
        assert!(rows.iter().rev().map(copied).eq(expected.iter().rev().copied()));
        assert!(rows.range(2..5).map(copied).eq(expected.iter().take(5).skip(2).copied()));
        for probe in (0..10).chain([expected.len() as u32]) {
            assert_eq!(rows.get_index(probe as usize).map(copied), expected.get(probe as usize).copied());
            assert_eq!(
                (rows.position(&probe), rows.get(&probe).copied()),
                (find(expected, probe), value_of(expected, probe))
            );
        }
    });
}
