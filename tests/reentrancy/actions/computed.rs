//! Computed cells, which read other cells and tables at each run.

use seltzer::Reader;

use super::{act_a_few_times, cell, keep_cell, own_cell, scope, token};
use crate::{
    token::{Token, opportunity},
    world::{Place, Side, attempt, below, chance, spend_fuel},
};

/// In a scope, since it may come to read something that reads it.
pub fn compute(side: Side) -> Option<()> {
    let always = own_cell(side)?;
    let function = move |r: &Reader<'_>| {
        opportunity(Place::Function);
        r.with(&always, |_| read_some(side, r));
        token()
    };
    scope(side).build(|| keep_cell(side, side.graph().compute(function)))
}

fn read_some(side: Side, r: &Reader<'_>) {
    for _ in 0..below(4) {
        if chance(8) { attempt(|| _ = read(side, r)) } else { _ = read(side, r) }
    }
}

/// What is lent must outlast all that runs inside the reads which follow.
fn read(side: Side, r: &Reader<'_>) -> Option<()> {
    let read_on = |lent: &[&Token]| {
        if spend_fuel() {
            if chance(4) { act_a_few_times(Place::Function) } else { read_some(side, r) }
        }
        lent.iter().for_each(|value| value.assert_alive());
    };
    let table = || side.pick(|pools| &mut pools.tables);
    match below(6) {
        0 => drop(r.row(&table()?, &token())),
        1 => r.rows(&table()?, |rows| read_on(&rows.iter().map(|(_, value)| value).collect::<Vec<_>>())),
        2 => r.with(&cell(side)?, |value| read_on(&[value])),
        _ => r.get(&cell(side)?).assert_alive(),
    }
    Some(())
}
