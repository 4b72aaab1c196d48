//! A pipeline's live items as a table, which is updated from the ledger's journal.

use std::{collections::BTreeMap, panic::Location};

use super::{
    control::{PipelineState, TransactionState},
    handle::Pipeline,
    monitor::Monitor,
    outcome::Transition,
};
use crate::{
    Stream, Table, Value,
    engine::{Fire, Input, Role},
    graph::derive::{Rule, kind},
    item::ItemId,
    table::Edit,
};

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// The items that have not ended, each with its last transition, in the order of admission. The table changes in
    /// the same transaction as the items, and each change touches only one row.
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
            Fire::value(if state.graph_is_behind { Some(replace_all(&state)) } else { edit(&state) })
        });
        self.control.engine.transaction(|core| {
            let state = self.control.state_for(core, "table");
            let mut initial = rows(&state);
            if state.transaction != TransactionState::Committed {
                undo_journal(&state, &mut initial);
            }
            drop(state);
            let edits =
                core.in_scope_of(self.node.as_any(), || core.add(origin, Role::STREAM, self.node.trigger(), rule));
            core.within_scope_of(&self.control.node(core), || Stream(edits).to_table(initial))
        })
    }
}

/// The live items, with their times as of the last commit.
fn rows<I: Value>(state: &PipelineState) -> BTreeMap<ItemId, Transition<I>> {
    let live = state.ledger().live().zip(state.ledger().typed::<I>().items().iter());
    live.map(|((id, status), item)| {
        (id, Transition::new(item, status, state.times.committed(state.ledger().times(id))))
    })
    .collect()
}

/// An edit that replaces every row, for a table that has missed changes.
fn replace_all<I: Value>(state: &PipelineState) -> Edit<ItemId, Transition<I>> {
    let mut rows = rows(state);
    for change in state.ledger.journal.changes.iter().filter(|change| change.is_transition) {
        if let Some(row) = rows.get_mut(&change.id) {
            row.times = state.times.changing(state.ledger().times(change.id));
        }
    }
    Edit::new().clear().extend(rows)
}

fn undo_journal<I: Value>(state: &PipelineState, rows: &mut BTreeMap<ItemId, Transition<I>>) {
    let ledger = state.ledger();
    for change in ledger.journal.changes.iter().rev() {
        let later = rows.remove(&change.id).map(|row| (row.item, row.times));
        let ended = change.ended.map(|place| {
            (ledger.typed::<I>().ended_item(place).clone(), state.times.committed(ledger.journal.times_of_ended(place)))
        });
        if let Some(((item, times), before)) = ended.or(later).zip(change.before) {
            rows.insert(change.id, Transition::new(&item, before, times));
        }
    }
}

/// The edit that the journal makes to the table, or `None` if it changes no row.
fn edit<I: Value>(state: &PipelineState) -> Option<Edit<ItemId, Transition<I>>> {
    let ledger = state.ledger();
    let live = ledger.typed::<I>().items();
    let mut changes = ledger.journal.changes.iter().filter(|change| change.is_transition).peekable();
    let mut edit = None;
    while let Some(change) = changes.next() {
        // Consecutive changes are often about one item, which is admitted and then started. Only the last needs an
        // edit.
        if changes.peek().is_none_or(|next| next.id != change.id) {
            let so_far = edit.take().unwrap_or_else(Edit::new);
            edit = Some(match live.get(change.id) {
                Some(item) => {
                    let times = state.times.changing(ledger.times(change.id));
                    so_far.insert(change.id, Transition::new(item, change.after, times))
                }
                None => so_far.remove(change.id),
            });
        }
    }
    edit
}
