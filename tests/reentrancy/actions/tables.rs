//! The calls on tables. Keys and values are both tokens.

use seltzer::{Table, table::Edit};

use super::{act_a_few_times, cell, keep_cell, keep_other, keep_stream, own_cell, own_stream, scope, stream, token};
use crate::{
    token::{Token, opportunity},
    world::{Place, Side, below, chance, world},
};

fn table(side: Side) -> Option<Table<Token, Token>> {
    side.pick(|pools| &mut pools.tables)
}

fn keep_table(side: Side, table: Table<Token, Token>) -> Option<()> {
    side.keep(|pools| &mut pools.tables, table);
    Some(())
}

pub fn edit() -> Edit<Token, Token> {
    (0..=below(3)).fold(Edit::new(), |edit, _| match below(8) {
        0 | 1 => edit.remove(token()),
        2 => edit.update(token(), |value| *value = value.plus(value)),
        3 => edit.move_to(token(), 0),
        4 => edit.replace([(token(), token()), (token(), token())]),
        _ => edit.insert(token(), token()),
    })
}

fn pending_edit(key: &Token, value: &Token) -> Edit<Token, Token> {
    match below(3) {
        0 => Edit::new().remove(value.clone()),
        1 => Edit::new().update(value.clone(), |value: &mut Token| *value = value.plus(value)),
        _ => Edit::new().insert(value.clone(), key.clone()),
    }
}

fn by_inner_key(table: &Table<(Token, Token), Token>) -> Table<Token, Token> {
    let (_, empty) = table.graph().table_sink([]);
    empty.overlay(&table.map(|(_, inner), value| Edit::new().insert(inner.clone(), value.clone())))
}

pub fn edit_table(side: Side) -> Option<()> {
    if world(|world| !world.has_tables) {
        return None;
    }
    if let Some(sink) = side.pick(|pools| &mut pools.table_sinks).filter(|_| !chance(5)) {
        sink.send(edit());
        return Some(());
    }
    let (sink, table) = side.graph().table_sink([(token(), token())]);
    side.keep(|pools| &mut pools.table_sinks, sink);
    keep_table(side, table)
}

pub fn derive_table(side: Side) -> Option<()> {
    let from = table(side)?;
    let derived = match below(14) {
        0 => from.map(Token::plus),
        1 => from.filter_with(&cell(side)?, |by, _, value| by.plus(value).number > 0),
        2 => from.sort_by_key(|key, value| key.plus(value).number).window(&side.graph().constant(0..2)),
        3 => from.dedup(),
        4 => from.group_by(|key, value| key.plus(value).number).get(0),
        5 => from.join(&table(side)?, |_, value| Some(value.clone()), |_, own, other| own.plus(other.unwrap_or(own))),
        6 => own_stream(side)?.map(|_| edit()).to_table([]),
        7 => from.union(&table(side)?, |_, own, other| own.plus(other)),
        8 => from.overlay(&table(side)?.map(pending_edit)),
        9 => by_inner_key(&from.flat_map(|key, value| vec![(key.plus(value), value.clone()), (token(), token())])),
        10 => {
            let other = table(side)?;
            scope(side)
                .build(|| by_inner_key(&from.map(move |_, _| table(side).unwrap_or_else(|| other.clone())).concat()))
        }
        11 | 12 => {
            let tree = from.tree(|key, value| {
                // Rust leaks a closure's result if dropping one of its temporaries panics, so the sum is dropped first.
                let has_parent = key.plus(value).number > 0;
                has_parent.then(|| value.clone())
            });
            match below(3) {
                0 => tree.visible(&table(side)?.map(|_, _| ())).map(|_, line| line.value.clone()),
                1 => tree.roll_up(Token::plus, Token::plus),
                _ => tree.detached(),
            }
        }
        _ => {
            let selector = own_cell(side)?;
            scope(side).build(|| selector.map(move |_| table(side).unwrap_or_else(|| from.clone())).switch())
        }
    };
    keep_table(side, derived)
}

/// In a scope, since a row may hold a handle to something that reads the result.
pub fn build_for_each_row(side: Side) -> Option<()> {
    let (from, graph) = (table(side)?, side.graph());
    scope(side).build(|| {
        if chance(2) {
            let row = move |_: &Token, own| {
                (act_a_few_times(Place::Function), cell(side).filter(|_| chance(2)).unwrap_or(own)).1
            };
            keep_table(side, from.per_row(row).flatten())
        } else {
            let row =
                move |_: &Token, _| (act_a_few_times(Place::Function), stream(side).unwrap_or_else(|| graph.never())).1;
            keep_stream(side, from.per_row(row).merge_rows().map(|fired| fired[0].1.clone()))
        }
    })
}

pub fn read_table(side: Side) -> Option<()> {
    let from = table(side)?;
    match below(7) {
        0 | 1 => keep_other(side, from.listen(|_| opportunity(Place::Listener))),
        2 => keep_cell(side, from.get(token()).map(|value| value.clone().unwrap_or_else(token))),
        3 => side.take(|pools| &mut pools.tables).map(drop),
        4 => {
            let main = world(|world| world.main.clone());
            keep_other(side, from.listen_latest_on(&main, |_| opportunity(Place::Listener)))
        }
        5 => keep_cell(side, from.reduce(Token::plus, Token::plus).map(|total| total.clone().unwrap_or_else(token))),
        _ => from.with(|rows| {
            let held: Vec<_> = rows.iter().collect();
            act_a_few_times(Place::Read);
            held.into_iter().for_each(|(_, value)| value.assert_alive());
            Some(())
        }),
    }
}
