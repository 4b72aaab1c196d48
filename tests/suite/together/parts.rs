//! Each kind of part, with the plain function that says what it should show.

use std::{
    convert::Infallible,
    fmt::Debug,
    sync::{Arc, Mutex},
};

use seltzer::{Cell, Key, Load, Table, Value, resource::Page, strategy::Queue, table::Edit};

use super::{
    program::{KEYS, Kind, Plan},
    world::{Fetched, World},
};
use crate::support::{ms, with};

pub type Rows = Vec<(u8, i32)>;

/// A table, and the rows that it should have.
#[derive(Clone)]
pub struct Checked {
    pub table: Table<u8, i32>,
    pub rows: Cell<Rows>,
}

pub struct Part {
    pub plan: Plan,
    /// What later parts may be built on.
    pub table: Option<Checked>,
    pub check: Check,
}

/// Compares a part with its model. It is told whether all work has ended.
type Check = Box<dyn Fn(&World, bool) + Send + Sync>;

fn find(rows: &Rows, key: u8) -> Option<i32> {
    rows.iter().find(|row| row.0 == key).map(|row| row.1)
}

fn only(rows: &Rows, keep: impl Fn(u8, i32) -> bool) -> Rows {
    rows.iter().copied().filter(|&(key, value)| keep(key, value)).collect()
}

fn each(rows: &Rows, new_value: impl Fn(u8, i32) -> i32) -> Rows {
    rows.iter().map(|&(key, value)| (key, new_value(key, value))).collect()
}

pub fn build(world: &World, plan: Plan) -> Part {
    let ([Checked { table, rows }, other], key) = (plan.tables.map(|index| world.table(index)), plan.key);
    let (selected, wanted) = (&world.selected, || world.selected.map(|key| Some(*key)));
    match plan.kind {
        Kind::Filter => table_part(
            plan,
            table.filter_with(selected, |by, key, _| key != by),
            rows.lift(selected, |rows, by| only(rows, |key, _| key != *by)),
        ),
        Kind::Map => table_part(plan, table.map(|_, n| n + 1), rows.map(|rows| each(rows, |_, n| n + 1))),
        Kind::Sort => {
            let sort = |rows: &Rows| {
                let mut rows = rows.clone();
                rows.sort_by_key(|row| row.1);
                rows
            };
            table_part(plan, table.sort_by_key(|_, n| *n), rows.map(sort))
        }
        Kind::Window => {
            let positions = selected.map(|from| usize::from(*from) / 2..usize::from(*from) + 1);
            let slice = rows.lift(&positions, |rows, at| rows.iter().copied().take(at.end).skip(at.start).collect());
            table_part(plan, table.window(&positions), slice)
        }
        Kind::Join => table_part(
            plan,
            table.join(&other.table, |key, _| Some(*key), |_, n, m| n + m.unwrap_or(&-1)),
            rows.lift(&other.rows, |rows, others| each(rows, |key, n| n + find(others, key).unwrap_or(-1))),
        ),
        Kind::Group => {
            table_part(plan, table.group_by(|_, n| n % 2).get(0), rows.map(|rows| only(rows, |_, n| n % 2 == 0)))
        }
        Kind::RowCells => table_part(
            plan,
            table.per_row(|_, value| value.map(|n| n * 2)).flatten(),
            rows.map(|rows| each(rows, |_, n| n * 2)),
        ),
        Kind::Get => cell_part(plan, table.get(key), rows.map(move |rows| find(rows, key))),
        Kind::Follow => cell_part(plan, table.follow(&wanted()), rows.lift(selected, |rows, key| find(rows, *key))),
        Kind::Position => cell_part(
            plan,
            table.position(&wanted()),
            rows.lift(selected, |rows, key| rows.iter().position(|row| row.0 == *key)),
        ),
        Kind::Diffs => diffs_part(world, plan, &table, &rows),
        Kind::CacheGet => fetched_part(world, plan, world.cache.get(key), world.graph.constant(key)),
        Kind::CacheFollow => fetched_part(world, plan, world.cache.follow(&wanted()), selected.map(|key| *key)),
        Kind::Resource => {
            let (key, clock) =
                (selected.lift(&world.versions, |key, all| (*key, all[usize::from(*key)])), world.clock());
            let resource = key.resource(move |fetched, _| {
                let answer = clock.sleep(ms(10));
                async move {
                    answer.await;
                    Ok(fetched)
                }
            });
            fetched_part(world, plan, resource.state(), selected.map(|key| *key))
        }
        Kind::Saves => saves_part(world, plan),
        Kind::Union => table_part(
            plan,
            table.union(&other.table, |_, n, m| n - m),
            rows.lift(&other.rows, |rows, others| {
                let own = each(rows, |key, n| n - find(others, key).unwrap_or(0));
                [own, only(others, |key, _| find(rows, key).is_none())].concat()
            }),
        ),
        Kind::FlatMap => {
            let copies = |n: i32| (0..n.rem_euclid(3)).map(move |copy| (copy, n));
            let plain = rows.map(move |rows| {
                Vec::from_iter(rows.iter().flat_map(|&(key, n)| copies(n).map(move |(copy, n)| ((key, copy), n))))
            });
            rows_part(plan, table.flat_map(move |_, n| copies(*n).collect()), plain)
        }
        Kind::Overlay => {
            let edits = other.table.map(|&key, &by| Edit::new().update(key, move |n: &mut i32| *n += by));
            let plain = rows.lift(&other.rows, |rows, others| each(rows, |key, n| n + find(others, key).unwrap_or(0)));
            table_part(plan, table.overlay(&edits), plain)
        }
        Kind::Tree => table_part(
            plan,
            table.tree(|key, _| key.checked_sub(2)).roll_up(|_, n| *n, |a, b| a + b),
            rows.map(|rows| {
                let attached = only(rows, |key, _| (0..=key).rev().step_by(2).all(|key| find(rows, key).is_some()));
                each(&attached, |key, _| (key..KEYS).step_by(2).map_while(|key| find(rows, key)).sum())
            }),
        ),
        Kind::Reduce => cell_part(
            plan,
            table.reduce(|_, n| *n, |a, b| *a.max(b)),
            rows.map(|rows| rows.iter().map(|row| row.1).max()),
        ),
        Kind::Draft => cell_part(plan, rows.draft(selected).whole().cell(), rows.map(Rows::clone)),
        Kind::Pages => {
            let key = selected.lift(&world.versions, |key, all| (*key, all[usize::from(*key)]));
            let pages =
                key.resource_with().load_until(&world.graph.constant(2)).run_paged(|fetched, cursor, _| async move {
                    Ok(Page { rows: vec![(cursor, fetched)], next: cursor.is_none().then_some(()) })
                });
            let load = pages.state().lift(&pages.rows().to_cell(), |state, rows| state.map(|_| rows[rows.len() - 1].1));
            fetched_part(world, plan, load, selected.map(|key| *key))
        }
    }
}

/// For a `per_row` inside a new row. It starts empty, and stays so if the transaction that adds that row fails.
pub fn while_connected(world: &World, part: Part) -> Part {
    let pings = world.pings.map(|count| *count);
    let check = move |world: &World, is_settled| {
        if pings.sample() == world.pings.sample() {
            (part.check)(world, is_settled);
        }
    };
    Part { plan: part.plan, table: None, check: Box::new(check) }
}

fn table_part(plan: Plan, table: Table<u8, i32>, rows: Cell<Rows>) -> Part {
    Part { table: Some(Checked { table: table.clone(), rows: rows.clone() }), ..rows_part(plan, table, rows) }
}

fn rows_part<K: Key + Debug>(plan: Plan, table: Table<K, i32>, rows: Cell<Vec<(K, i32)>>) -> Part {
    Part { plan, table: None, check: Box::new(move |_, _| assert_eq!(table.sample(), rows.sample(), "{plan:?}")) }
}

fn cell_part<T: Value + PartialEq + Debug>(plan: Plan, cell: Cell<T>, expected: Cell<T>) -> Part {
    Part { plan, table: None, check: Box::new(move |_, _| assert_eq!(cell.sample(), expected.sample(), "{plan:?}")) }
}

/// A list that follows a table's diffs must have what a plain listener hears.
fn diffs_part(world: &World, plan: Plan, table: &Table<u8, i32>, rows: &Cell<Rows>) -> Part {
    let [shown, heard] = [(); 2].map(|()| Arc::new(Mutex::new(None)));
    let listeners = (
        table.listen(with!(shown => move |diffs| {
            diffs.iter().for_each(|diff| diff.apply(shown.lock().unwrap().get_or_insert_default()));
        })),
        rows.listen(with!(heard => move |rows| *heard.lock().unwrap() = Some(rows.clone()))),
    );
    let pings = world.pings.map(|count| *count);
    let check = move |world: &World, _| {
        let (_kept, shown, heard) = (&listeners, shown.lock().unwrap().clone(), heard.lock().unwrap().clone());
        // If the transaction that built them failed, only one may have been called while that waited its turn.
        if shown.is_some() && heard.is_some() || pings.sample() == world.pings.sample() {
            assert_eq!(shown, heard, "{plan:?}");
        }
    };
    Part { plan, table: None, check: Box::new(check) }
}

/// It never shows another key's value. Once all work has ended, one that is still connected shows the server's.
fn fetched_part(world: &World, plan: Plan, load: Cell<Load<Fetched, Infallible>>, key: Cell<u8>) -> Part {
    let pings = world.pings.map(|count| *count);
    let check = move |world: &World, is_settled| {
        let (load, key) = (load.sample(), key.sample());
        assert!(load.error().is_none() && load.value().is_none_or(|value| value.0 == key), "{plan:?}: {load:?}");
        if is_settled && pings.sample() == world.pings.sample() {
            let newest = (key, world.versions.sample()[usize::from(key)]);
            assert!(!load.is_loading() && load.value() == Some(&newest), "{plan:?}: {load:?}, not {newest:?}");
        }
    };
    Part { plan, table: None, check: Box::new(check) }
}

/// A queue writes all that it was given, in order, however it ends.
fn saves_part(world: &World, plan: Plan) -> Part {
    let (written, clock) = (Arc::new(Mutex::new(Vec::new())), world.clock());
    let saves = world.saves.map_async(
        Queue::new(),
        with!(written => move |number, _| {
            let (written, done) = (written.clone(), clock.sleep(ms(10)));
            async move {
                done.await;
                written.lock().unwrap().push(number);
                Ok::<_, Infallible>(())
            }
        }),
    );
    let given = world.saves.fold(Vec::new(), |given: &Vec<u32>, number| [&given[..], &[*number]].concat());
    let check = move |_: &World, is_settled| {
        saves.check_invariants();
        let (written, given) = (written.lock().unwrap().clone(), given.sample());
        assert!(if is_settled { written == given } else { given.starts_with(&written) }, "{written:?} of {given:?}");
    };
    Part { plan, table: None, check: Box::new(check) }
}
