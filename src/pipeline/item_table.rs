//! A pipeline's live items as a table, which follows the ledger by its journal.

use std::{collections::BTreeMap, panic::Location};

use super::{
    control::InstantState, handle::Pipeline, journal::Shown, ledger::Ledger, monitor::Monitor, outcome::Transition,
};
use crate::{
    Stream, Table, Value,
    engine::{Fire, Input, Role},
    graph::derive::{Rule, kind},
    item::{Item, ItemId},
    table::Edit,
};

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// The items that have not ended, each with its last transition, in the order of admission. It steps in the
    /// transaction of the cause, and a change costs only the row that it is about.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let (edit, edits) = Graph::on(&main).stream_sink::<(u32, &str)>();
    /// let saves = edits.map_async(Queue::new(), |_, _| async { Ok::<_, std::io::Error>(()) });
    /// let unsaved = saves.table().group_by(|_, item| item.input().0).count().get(7);
    ///
    /// [(7, "a"), (8, "x"), (7, "ab")].into_iter().for_each(|save| edit.send(save));
    /// assert_eq!(unsaved.sample(), Some(2));
    /// main.run_until_stalled();
    /// assert_eq!(unsaved.sample(), None);
    /// ```
    ///
    /// # Panics
    ///
    /// If the pipeline's own strategy calls it.
    #[track_caller]
    pub fn table(&self) -> Table<ItemId, Transition<I>> {
        self.monitor.table()
    }
}

impl<I: Value> Monitor<I> {
    /// See [`Pipeline::table`].
    #[track_caller]
    pub fn table(&self) -> Table<ItemId, Transition<I>> {
        let (origin, control) = (Location::caller(), self.control.clone());
        let rule = Rule::new(kind!("item changes"), move |_: &Input<()>, cx| {
            let state = control.state(cx.core()).borrow();
            let ledger = state.ledger();
            Fire::value(if state.graph_is_behind {
                Some(Edit::new().clear().extend(rows(ledger)))
            } else {
                edit(ledger)
            })
        });
        self.control.engine.transaction(|core| {
            let state = self.control.state_for(core, "table");
            let mut initial = rows(state.ledger());
            if state.instant != InstantState::Committed {
                undo_journal(state.ledger(), &mut initial);
            }
            drop(state);
            let edits = core.beside(self.node.as_any(), || core.add(origin, Role::STREAM, self.node.trigger(), rule));
            core.within_that_of(&self.control.node, || Stream(edits).to_table(initial))
        })
    }
}

fn row<I>(item: &Item<I>, Shown { stage, attempt, .. }: Shown) -> Transition<I> {
    Transition { item: item.clone(), attempt, stage }
}

fn rows<I: Value>(ledger: &Ledger) -> BTreeMap<ItemId, Transition<I>> {
    let items = ledger.typed::<I>().items().iter();
    ledger.live().zip(items).map(|((id, shown), item)| (id, row(item, shown))).collect()
}

fn undo_journal<I: Value>(ledger: &Ledger, rows: &mut BTreeMap<ItemId, Transition<I>>) {
    for change in ledger.journal.changes.iter().rev() {
        let later = rows.remove(&change.id).map(|row| row.item);
        let item = change.ended.map(|place| ledger.typed::<I>().ended_item(place)).or(later.as_ref());
        rows.extend(item.zip(change.before).map(|(item, before)| (change.id, row(item, before))));
    }
}

/// What the journal does to the table, unless that is nothing.
fn edit<I: Value>(ledger: &Ledger) -> Option<Edit<ItemId, Transition<I>>> {
    let live = ledger.typed::<I>().items();
    let mut changes = ledger.journal.changes.iter().filter(|change| change.is_transition).peekable();
    let mut edit = None;
    while let Some(change) = changes.next() {
        // An item is often admitted and started in a row.
        if changes.peek().is_none_or(|next| next.id != change.id) {
            let so_far = edit.take().unwrap_or_else(Edit::new);
            edit = Some(match live.get(change.id) {
                Some(item) => so_far.insert(change.id, row(item, change.after)),
                None => so_far.remove(change.id),
            });
        }
    }
    edit
}
