//! All of the app's state, as one graph: [`Command`]s go in, and cells and tables come out. There is no egui in here.
//!
//! A command that alters a note becomes a numbered [`Change`], which enters the save queue at once. The note's [`Row`]
//! keeps its newest change, whatever happens to its editor or to the queue. Reopening, searching, retrying and quitting
//! all read that one table.

mod change;
mod list;
mod saver;
mod status;
mod tabs;

use std::{sync::Arc, time::Duration};

use seltzer::{Cell, Graph, Scope, Stream, StreamSink, Table, pipeline::Items};

pub use self::{
    change::Change,
    list::{Badge, Row},
    saver::{AUTOSAVE_AFTER, AUTOSAVE_WITHIN, Trouble, WRITES_AT_ONCE},
    status::{Notice, Phase},
};
use crate::{
    note::NoteId,
    store::{Store, StoreError},
};

/// What the user can ask for.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Adds an empty note and opens it.
    Create,
    /// Opens a note, or brings it to the front.
    Open(NoteId),
    /// Replaces the text of an open note.
    Edit(NoteId, Arc<str>),
    /// Closes a note, and saves it without waiting for a pause.
    Close(NoteId),
    /// Closes an open note and deletes it.
    Delete(NoteId),
    /// Queues a note's unsaved change again.
    Retry(NoteId),
    /// Saves every unsaved change, and reports how that went.
    SaveAll,
    /// Replaces the text of the search box.
    Search(String),
    /// Holds all writes back, or lets them go.
    SetOffline(bool),
    /// Makes writes slow and unreliable, or ends that.
    SetTrouble(Option<Trouble>),
    /// Saves everything and then closes the app. See [`Phase`].
    Quit,
    /// Calls off a quit.
    Stay,
    /// Closes the app although changes are unsaved.
    QuitWithoutSaving,
}

/// The view model of the whole app. Dropping it frees all of its nodes.
pub struct Notes {
    /// The notes that match the search, newest first.
    pub rows: Table<NoteId, Row>,
    /// The notes whose newest change is not in the file yet.
    pub unsaved: Table<NoteId, Row>,
    /// The texts of the open notes, in the order in which they were opened.
    pub tabs: Table<NoteId, Arc<str>>,
    /// The open note that is showing.
    pub front: Cell<Option<(NoteId, Arc<str>)>>,
    /// The text of the search box.
    pub query: Cell<String>,
    /// The writes that are waiting or running.
    pub queue: Cell<Items<Change>>,
    /// Whether writes are held back.
    pub offline: Cell<bool>,
    /// The trouble that writes are given.
    pub trouble: Cell<Option<Trouble>>,
    /// The latest news, until the next change.
    pub notice: Cell<Option<Notice>>,
    /// How far quitting has got.
    pub phase: Cell<Phase>,
    commands: StreamSink<Command>,
    writes: saver::Writes,
    _scope: Scope,
}

/// What most parts of the model read.
struct Shared {
    commands: Stream<Command>,
    changes: Stream<Change>,
    all: Table<NoteId, Row>,
    unsaved: Table<NoteId, Row>,
    store: Arc<Store>,
}

/// The commands that match a pattern, as a stream of what they carry.
macro_rules! on {
    ($commands:expr, $pattern:pat => $value:expr) => {
        $commands.filter_map(|command| if let $pattern = command { Some($value) } else { None })
    };
}
use on;

impl Notes {
    /// Builds the view model over the notes in `store`.
    pub fn new(graph: &Graph, store: Arc<Store>) -> Result<Self, StoreError> {
        let (titles, unused_id, scope) = (store.titles()?, store.unused_id()?, graph.scope());
        Ok(scope.build(|| {
            let (sink, commands) = graph.stream_sink::<Command>();
            let offline = on!(commands, Command::SetOffline(offline) => *offline).hold(false);
            let trouble = on!(commands, Command::SetTrouble(trouble) => *trouble).hold(None);
            let query = on!(commands, Command::Search(text) => text.clone()).hold(String::new());

            // What a command does depends on the rows, the tabs and the phase, and they depend on what it does.
            let ((row_loop, row_edits), (tab_loop, tab_edits)) = (graph.forward_stream(), graph.forward_stream());
            let (phase_loop, phase) = graph.forward_cell::<Phase>();
            let stored = |(note, title)| (note, Row { title, change: None, badge: Badge::Saved });
            let (all, tabs) = (row_edits.to_table(titles.into_iter().map(stored)), tab_edits.to_table([]));
            let unsaved = all.filter(|_, row| row.badge != Badge::Saved);
            let changes = change::changes(&commands.gate(&phase.map(|it| *it == Phase::Working)), &tabs, unused_id);
            let shared = Shared { commands, changes, all, unsaved, store };

            let writes = saver::writes(&shared, &offline, &trouble);
            row_loop.close(&list::edits(&shared.changes, &writes.transitions()));
            phase_loop.close(&status::phase(&shared, &phase, &writes));
            let (front, open_failed) = tabs::define(&shared, &tabs, tab_loop);
            let (rows, searched) = list::search(&shared, &query);
            let notice = status::notice(&shared, &writes, &open_failed.or_else(&searched.filter_map(Option::clone)));

            let (queue, unsaved) = (writes.items(), shared.unsaved);
            Notes {
                rows,
                unsaved,
                tabs,
                front,
                query,
                queue,
                offline,
                trouble,
                notice,
                phase,
                commands: sink,
                writes,
                _scope: scope.clone(),
            }
        }))
    }

    /// Carries out a command.
    pub fn send(&self, command: Command) {
        self.commands.send(command);
    }

    /// Ends the queue for good. Unless the user has quit, it first saves what it can, even offline, for `patience`.
    pub async fn shut_down(&self, patience: Duration) -> Result<(), String> {
        let has_quit = self.phase.sample() == Phase::Closed;
        if !has_quit {
            // A pause holds through a shutdown, so it has to end first.
            self.send(Command::SetTrouble(None));
            self.send(Command::SetOffline(false));
            self.send(Command::SaveAll);
        }
        let left = self.writes.shutdown(if has_quit { Duration::ZERO } else { patience }).await;
        let reason = left.ok().and_then(|left| Some(left.failed.last()?.1.to_string()));
        let is_lost = !has_quit && self.unsaved.with(|rows| !rows.is_empty());
        if is_lost { Err(reason.unwrap_or("the time ran out".into())) } else { Ok(()) }
    }
}
