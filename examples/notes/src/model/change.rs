//! Changes to notes.

use std::sync::Arc;

use seltzer::{Stream, Table};

use super::{Command, on};
use crate::note::NoteId;

/// One change to one note. It holds all of the note's text, so it makes every earlier change needless.
#[derive(Clone, Debug)]
pub struct Change {
    /// The note.
    pub note: NoteId,
    /// From 1, and higher for each later change.
    pub revision: u64,
    /// The note's text after this change, or `None` if it is deleted.
    pub text: Option<Arc<str>>,
    /// Whether it is to be written without waiting for a pause. All but typing is.
    pub is_urgent: bool,
}

/// Only an open note can be changed, and deleting closes it. So a deletion is always a note's last change.
pub(super) fn changes(commands: &Stream<Command>, tabs: &Table<NoteId, Arc<str>>, unused_id: NoteId) -> Stream<Change> {
    let created =
        on!(commands, Command::Create => ()).scan(unused_id, |note, ()| (note.next(), (*note, Some("".into()), true)));
    let altered = commands.snapshot_table(tabs, |command, tabs| match command {
        Command::Edit(note, text) => tabs.get(note).map(|_| (*note, Some(text.clone()), false)),
        Command::Delete(note) => tabs.get(note).map(|_| (*note, None, true)),
        _ => None,
    });
    created.or_else(&altered.filter_map(Option::clone)).scan(1, |&revision, &(note, ref text, is_urgent)| {
        (revision + 1, Change { note, revision, text: text.clone(), is_urgent })
    })
}
