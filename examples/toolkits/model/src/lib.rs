//! The view model of a list of 100,000 contacts, with a filter, a sort, a form with a slow check, autosave and undo.
//!
//! It has no toolkit code. Each of the four views only shows its cells and tables, edits its fields and calls its methods.

mod directory;
mod list;
#[cfg(test)]
mod tests;

use std::{convert::Infallible, time::Duration};

pub use directory::{CONTACTS, Contact, Directory, Id};
use list::List;
pub use list::PAGE;
use seltzer::{
    Cell, CellSink, Field, Graph, History, Load, Pipeline, Table, TableSink,
    strategy::{Debounce, KeepLatest, PerGroup},
};

/// How long the typing must pause before an edit is saved, or an address is checked.
const PAUSE: Duration = Duration::from_millis(400);

/// A line of the list.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub contact: Contact,
    /// Whether this is the contact in the form.
    pub is_open: bool,
}

/// The view model. Clones share their state.
#[derive(Clone)]
pub struct Contacts {
    /// The text of the search box.
    pub query: Field<String>,
    /// Whether the list is sorted by address rather than by name.
    pub by_email: Field<bool>,
    /// How far the list is scrolled, from 0 to 1.
    pub scroll: Field<f32>,
    /// The rows that are in sight.
    pub page: Table<Id, Row>,
    /// Which rows those are, in words.
    pub summary: Cell<String>,
    /// The name of the contact in the form.
    pub title: Cell<String>,
    /// The address of the contact in the form.
    pub email: Field<String>,
    /// What the server says about that address.
    pub check: Cell<Load<String, Infallible>>,
    /// The same as text, for a toolkit that has no way of its own to show loading.
    pub verdict: Cell<String>,
    /// Whether everything is saved, in words.
    pub status: Cell<String>,
    /// Whether there is an edit to undo.
    pub can_undo: Cell<bool>,
    editor: Editor,
    _saves: Pipeline<(Id, Contact), (), Infallible>,
}

/// What an edit changes.
#[derive(Clone)]
struct Editor {
    contacts: TableSink<Id, Contact>,
    open: CellSink<Id>,
    history: History,
    list: List,
}

impl Contacts {
    /// Loads the directory's contacts into `graph`.
    pub fn new(graph: &Graph, directory: &Directory) -> Self {
        let (contacts, all) = graph.table_sink(directory.all());
        let (open, open_id) = graph.cell_sink(0);
        let editor = Editor { contacts, open, history: graph.history(100), list: List::new(&all) };
        editor.history.track_table(&editor.contacts);
        editor.history.track_cell(&editor.open);
        editor.history.track_cell(&editor.list.place);

        let contact = all.follow(&open_id.map(|id| Some(*id))).map(|contact| contact.clone().unwrap_or_default());
        let (address, form, clock) = (contact.project(|contact| &contact.email), editor.clone(), graph.clock());
        let check = address.resource_with().debounce(PAUSE).run(move |email, _| Directory::check(clock.clone(), email));
        let check = check.state();
        let email = Field::new(&address, move |email| {
            form.edit(form.open.cell().sample(), "address", |contact| contact.email = email)
        });

        let saves = autosave(&all, directory.clone());
        let is_saving = saves.stats().map(|stats| stats.waiting + stats.running > 0);
        let List { query, by_email, scroll, page, summary, .. } = editor.list.clone();
        let row = |open: &Id, id: &Id, contact: &Contact| Some(Row { contact: contact.clone(), is_open: id == open });
        Contacts {
            query,
            by_email,
            scroll,
            page: page.filter_map_with(&open_id, row).dedup(),
            summary,
            title: contact.project(|contact| &contact.name),
            email,
            verdict: check.map(|check| check.value().cloned().unwrap_or("Checking…".into())),
            check,
            status: is_saving.map(|is_saving| if *is_saving { "Saving…" } else { "All saved" }.into()),
            can_undo: editor.history.next_undo().map(Option::is_some),
            editor,
            _saves: saves,
        }
    }

    /// Shows a contact in the form.
    pub fn open(&self, id: Id) {
        self.page.graph().transaction(|| self.editor.open(id));
    }

    /// Shows the next contact of the list in the form.
    pub fn open_next(&self) {
        if let Some(next) = self.editor.list.after(self.editor.open.cell().sample()) {
            self.open(next);
        }
    }

    /// Changes a contact's name. The list scrolls along if the contact sorts to another place.
    pub fn rename(&self, id: Id, name: String) {
        self.editor.edit(id, "name", |contact| contact.name = name);
    }

    /// Scrolls down by a number of rows, or up if it is negative.
    pub fn scroll_by(&self, rows: f32) {
        self.editor.list.scroll_by(rows);
    }

    /// Takes back the last edit. That is saved like any other change.
    pub fn undo(&self) {
        self.editor.history.undo();
    }
}

impl Editor {
    fn open(&self, id: Id) {
        self.open.send(id);
        self.list.pin(id);
    }

    /// Typing in one part of one contact is a single step to undo.
    fn edit(&self, id: Id, part: &str, change: impl FnOnce(&mut Contact) + Send + 'static) {
        self.history.edit_merging(format!("{part} of {id}"), || {
            self.contacts.update(id, change);
            self.open(id);
        });
    }
}

/// Saves each contact's newest state, after a pause in its changes.
fn autosave(all: &Table<Id, Contact>, directory: Directory) -> Pipeline<(Id, Contact), (), Infallible> {
    let changed = all
        .changes()
        .map(|changes| Vec::from_iter(changes.iter().filter_map(|(id, _, after)| Some((*id, after?.clone())))));
    let (strategy, clock) = (Debounce::new(PAUSE, KeepLatest::new()), all.graph().clock());
    changed.split().map_async(PerGroup::new(|(id, _): &(Id, Contact)| *id, strategy), move |(id, contact), _| {
        directory.clone().save(clock.clone(), id, contact)
    })
}
