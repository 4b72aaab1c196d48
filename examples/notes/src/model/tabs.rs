//! The open notes.

use std::sync::Arc;

use seltzer::{Cell, Stream, StreamLoop, Table, strategy::SwitchLatest, table::Edit};

use super::{Change, Command, Shared, on};
use crate::note::NoteId;

type Tab = (NoteId, Arc<str>);

/// Gives `tabs` its edits. Returns the tab in front, and a message for each note that could not be opened.
pub(super) fn define(
    Shared { commands, changes, all, store, .. }: &Shared,
    tabs: &Table<NoteId, Arc<str>>,
    edits: StreamLoop<Edit<NoteId, Arc<str>>>,
) -> (Cell<Option<Tab>>, Stream<String>) {
    let tab_after = |change: &Change| Some((change.note, change.text.clone()?));
    let asked = on!(commands, Command::Open(note) => *note);
    let asked = asked.snapshot_table(tabs, |note, tabs| tabs.get(note).map(|text| (*note, text.clone())).ok_or(*note));
    let created = changes.filter(|change| change.is_urgent).filter_map(tab_after);
    let at_hand = asked.filter_map(|asked| asked.clone().ok()).or_else(&created);

    // A change is never older than the file, and a note that is not open cannot change while it loads.
    let wanted = asked.filter_map(|asked| asked.clone().err()).snapshot_table(all, |note, all| {
        let change = all.get(note).and_then(|row| row.change.as_ref());
        change.map_or(Some((*note, None)), |change| Some((*note, Some(change.text.clone()?))))
    });
    let store = store.clone();
    let read = move |(note, known): (_, Option<_>), _| {
        known.map_or_else(|| store.read(note).map(Arc::from), Ok).map(|text| (note, text))
    };
    let loads = wanted.filter_map(Option::clone).map_async_with(SwitchLatest::new());
    let loads = loads.cancel_all(&at_hand).run_blocking(read);

    let picked = at_hand.or_else(&loads.results());
    let shown = picked.or_else(&changes.filter_map(tab_after)).map(|tab| Edit::new().extend([tab.clone()]));
    let deleted = changes.filter(|change| change.text.is_none()).map(|change| change.note);
    let closed = on!(commands, Command::Close(note) => *note).or_else(&deleted).map(|note| Edit::new().remove(*note));
    edits.close(&shown.or_else(&closed));

    // When the one that was picked has closed, the last tab shows.
    let front = tabs.to_cell().lift(&picked.map(|(note, _)| Some(*note)).hold(None), |tabs, picked| {
        tabs.iter().find(|(note, _)| Some(*note) == *picked).or(tabs.last()).cloned()
    });
    (front, loads.errors().map(|error| format!("Could not open the note: {error}")))
}
