//! The table of all notes, and the search of it. A keystroke touches one row, however many there are.

use std::{sync::Arc, time::Duration};

use seltzer::{
    Cell, Stream, Table,
    pipeline::{Stage, Transition},
    table::Edit,
};

use super::{AUTOSAVE_AFTER, Change, Shared};
use crate::note::{NoteId, Query, title_of};

/// One note in the list. A deleted note keeps its row until the deletion is written, since that too can fail.
#[derive(Clone)]
pub struct Row {
    /// Its first line.
    pub title: String,
    /// Its newest change, written or not, if it has had one since the app started.
    pub change: Option<Change>,
    /// How far that has got.
    pub badge: Badge,
}

/// How far a note's newest change has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Badge {
    /// Waiting for a pause in the typing.
    Edited,
    /// Waiting for its turn.
    Waiting,
    /// Being written.
    Saving,
    /// An attempt has failed, and there will be another.
    Retrying,
    /// In the file.
    Saved,
    /// Every attempt failed. The change is kept for [`Command::Retry`](super::Command::Retry).
    Failed,
}

pub(super) fn edits(changes: &Stream<Change>, writes: &Stream<Transition<Change>>) -> Stream<Edit<NoteId, Row>> {
    let made = changes.map(|change| {
        let (note, change, badge) = (change.note, Some(change.clone()), Badge::Edited);
        match change.as_ref().and_then(|change| change.text.as_deref()) {
            Some(text) => Edit::new().insert(note, Row { title: title_of(text), change, badge }),
            None => Edit::new().update(note, move |row: &mut Row| (row.change, row.badge) = (change.clone(), badge)),
        }
    });
    let paused = changes.map(|change| mark(change, Badge::Waiting, |old| old == Badge::Edited)).delay(AUTOSAVE_AFTER);
    let progress = writes.filter_map(|write| {
        let badge = match write.stage() {
            Stage::Waiting if write.input().is_urgent => Badge::Waiting,
            // Going offline sends a write that has not reached the disk back to waiting.
            Stage::Waiting => return Some(mark(write.input(), Badge::Waiting, |old| old == Badge::Saving)),
            Stage::Running if write.attempt() == 1 => Badge::Saving,
            Stage::Running | Stage::Retrying => Badge::Retrying,
            Stage::Succeeded if write.input().text.is_none() => return Some(Edit::new().remove(write.input().note)),
            Stage::Succeeded => Badge::Saved,
            Stage::Failed => Badge::Failed,
            _ => return None,
        };
        // A change can be queued twice, and once it is in the file it stays there.
        Some(mark(write.input(), badge, |old| old != Badge::Saved))
    });
    made.or_else(&paused).merge(&progress, |first, then| first.clone().then(then.clone()))
}

/// Sets the badge of a row whose newest change this is: an older one says nothing of the note.
fn mark(&Change { note, revision, .. }: &Change, badge: Badge, replaces: fn(Badge) -> bool) -> Edit<NoteId, Row> {
    Edit::new().update(note, move |row: &mut Row| {
        if row.change.as_ref().is_some_and(|newest| newest.revision == revision) && replaces(row.badge) {
            row.badge = badge;
        }
    })
}

/// The rows that match, newest first. The stream fires at each step of the search, with its failure if it has one.
pub(super) fn search(shared: &Shared, text: &Cell<String>) -> (Table<NoteId, Row>, Stream<Option<String>>) {
    let store = shared.store.clone();
    let find = move |query, _| store.search(&query).map(|found| Arc::new((query, found)));
    let options = text.map(|text| Query::new(text)).resource_with().when(|query| !query.is_empty());
    let search = options.debounce(Duration::from_millis(100)).keep_previous().run_blocking(find).state();

    // A note that has changed is judged by its own text, so typing and saving never call for another search.
    let rows = shared.all.reverse().filter_with(&search.map(|it| it.value().cloned()).dedup(), |answer, note, row| {
        let text = row.change.as_ref().and_then(|change| change.text.as_ref());
        answer.as_deref().is_none_or(|(query, found)| text.map_or_else(|| found.contains(note), |it| query.matches(it)))
    });
    (rows, search.updates().map(|search| search.error().map(|error| format!("Could not search: {error}"))))
}
