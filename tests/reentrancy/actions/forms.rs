//! Drafts and histories.

use super::{act_a_few_times, cell, keep_cell, listener, own_cell, tables::edit, token};
use crate::world::{Place, Side, below, chance};

pub fn use_draft(side: Side) -> Option<()> {
    let Some(draft) = side.pick(|pools| &mut pools.drafts).filter(|_| !chance(5)) else {
        let draft = own_cell(side)?.draft(&cell(side)?);
        side.keep(|pools| &mut pools.drafts, draft);
        return Some(());
    };
    match below(6) {
        0 => draft.reset(),
        1 => keep_cell(side, draft.base())?,
        2 => keep_cell(side, draft.whole().cell())?,
        3 => draft
            .whole()
            .field_or(token(), |whole| Some(whole), |whole| (whole.number > 0).then_some(whole))
            .send(token()),
        _ => draft.whole().update(|value| *value = value.plus(value)),
    }
    Some(())
}

pub fn make_history(side: Side) -> Option<()> {
    let history = side.graph().history(below(4));
    side.keep(|pools| &mut pools.histories, history);
    Some(())
}

pub fn use_history(side: Side) -> Option<()> {
    let history = side.pick(|pools| &mut pools.histories)?;
    let record = || {
        let [undo, redo] = [(); 2].map(|()| listener());
        history.record(move || undo(&token()), move || redo(&token()));
    };
    let body = || {
        if let Some(sink) = side.pick(|pools| &mut pools.cell_sinks).filter(|_| chance(2)) {
            history.track_cell(&sink);
            if chance(2) { sink.send(token()) } else { sink.update(|value| *value = value.plus(value)) }
        }
        if let Some(sink) = side.pick(|pools| &mut pools.table_sinks) {
            history.track_table(&sink);
            sink.send(edit());
        }
        if chance(3) {
            record();
        }
        act_a_few_times(Place::Body);
    };
    match below(12) {
        0 => history.clear(),
        1 => record(),
        2..5 => history.undo(),
        5 | 6 => history.redo(),
        7 => history.edit("edit", body),
        _ => history.edit_merging("merging", body),
    }
    Some(())
}
