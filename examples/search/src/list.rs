//! One query's hits, as a table: kept in order as they come, with a selection and a window around it.

use std::{path::Path, sync::Arc};

use seltzer::{Cell, Scope, Stream, Table, table::Edit};

use crate::{hit::Hit, scan::Batch};

/// Hits in order of path and line. A hit's key says when it came, since two paths may be shown as the same text.
pub type Hits = Table<usize, Arc<Hit>>;

/// The part of the list that is on screen.
#[derive(Clone, Debug)]
pub struct Page {
    /// The position of the first of `rows` in the whole list.
    pub first: usize,
    /// As many hits as fit, with their keys.
    pub rows: Arc<[(usize, Arc<Hit>)]>,
    /// The position of the selected hit in the whole list; 0 while there are none.
    pub selected: usize,
}

#[derive(Clone)]
pub(crate) struct List {
    pub(crate) hits: Hits,
    pub(crate) page: Cell<Page>,
    pub(crate) scope: Scope,
}

impl List {
    /// An empty list, which takes the batches and the moves of the selection that come from now on.
    pub(crate) fn new(batches: &Stream<Batch>, moves: &Stream<isize>, height: &Cell<usize>) -> Self {
        let scope = batches.graph().scope();
        let (hits, page) = scope.build(|| {
            let edits = batches.scan(0, |next: &usize, batch| {
                (next + batch.hits.len(), Edit::new().extend((*next..).zip(batch.hits.iter().cloned())))
            });
            let hits = edits.to_table([]).sort_by(|(_, a), (_, b)| place(a).cmp(&place(b)));

            let selected = hits.position(&selection(&hits, moves)).map(|position| position.unwrap_or(0));
            let positions = selected.lift3(&hits.count(), height, |selected, count, height| {
                let first = selected.saturating_sub(height / 2).min(count.saturating_sub(*height));
                // Enter needs the selected hit, even on a screen with no room for it.
                first..(first + height).max(selected + 1)
            });
            let rows = hits.window(&positions).to_cell();
            let page = rows.lift3(&positions, &selected, |rows, positions, &selected| Page {
                first: positions.start,
                rows: rows.clone(),
                selected,
            });
            (hits, page)
        });
        List { hits, page, scope }
    }
}

fn place(hit: &Hit) -> (&Path, u64) {
    (Path::new(&hit.path), hit.line)
}

/// The key of the selected hit, so that hits which come in above it leave it selected. It is `None`, which stands for
/// the top row, until the user moves.
fn selection(hits: &Hits, moves: &Stream<isize>) -> Cell<Option<usize>> {
    moves.graph().loop_cell(|selected| {
        let moves = moves.snapshot(selected, |by, from: &Option<usize>| (*from, *by));
        let moved = moves.snapshot_table(hits, |(from, by), rows| {
            let from = from.and_then(|key| rows.position(&key)).unwrap_or(0);
            rows.get_index(from.saturating_add_signed(*by).min(rows.len().checked_sub(1)?)).map(|(key, _)| *key)
        });
        moved.hold(None)
    })
}
