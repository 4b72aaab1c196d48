//! The view model under virtual time.

use std::{path::Path, sync::Arc, time::Duration};

use notes::{
    model::{Badge, Command, Notes, Row, Trouble},
    note::NoteId,
    store::Store,
};
use seltzer::{EventLoop, Graph, Stream};
use tempfile::TempDir;

pub const WRITE_TIME: Duration = Duration::from_secs(2);
pub const SLOW: Command = Command::SetTrouble(Some(Trouble { delay: WRITE_TIME, failure_rate: 0.0 }));
pub const BROKEN: Command = Command::SetTrouble(Some(Trouble { delay: Duration::ZERO, failure_rate: 1.0 }));
pub const MENDED: Command = Command::SetTrouble(None);

/// Long enough for every debounce, write and retry.
pub const A_WHILE: Duration = Duration::from_secs(60);

pub struct Bench {
    pub notes: Notes,
    pub time: EventLoop,
    pub graph: Graph,
    pub store: Arc<Store>,
    pub folder: Option<TempDir>,
}

impl Bench {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let bench = Bench::at(&folder.path().join("notes.db"));
        Bench { folder: Some(folder), ..bench }
    }

    pub fn at(path: &Path) -> Self {
        let (time, store) = (EventLoop::with_virtual_time(), Arc::new(Store::open(path).unwrap()));
        let graph = Graph::on(&time);
        Bench { notes: Notes::new(&graph, store.clone()).unwrap(), time, graph, store, folder: None }
    }

    /// Sends a command, and does all the work that takes no time.
    pub fn send(&self, command: Command) {
        self.notes.send(command);
        self.time.advance(Duration::ZERO);
    }

    /// A new note that is open and saved.
    pub fn note(&self, text: &str) -> NoteId {
        self.send(Command::Create);
        let note = self.notes.front.sample().unwrap().0;
        self.edit(note, text);
        self.time.advance(A_WHILE);
        note
    }

    pub fn edit(&self, note: NoteId, text: &str) {
        self.send(Command::Edit(note, text.into()));
    }

    pub fn badge(&self, note: NoteId) -> Badge {
        self.notes.rows.with(|rows| rows.get(&note).unwrap().badge)
    }

    /// Fires a note's row whenever its badge changes.
    pub fn badge_changes(&self, note: NoteId) -> Stream<Row> {
        let row = self.notes.rows.get(note).map(|row| row.clone().unwrap());
        row.dedup_by(|old, new| old.badge == new.badge).updates()
    }

    pub fn titles(&self) -> Vec<String> {
        self.notes.rows.sample().into_iter().map(|(_, row)| row.title).collect()
    }

    /// The text in the editor in front.
    pub fn showing(&self) -> Option<String> {
        self.notes.front.sample().map(|(_, text)| text.to_string())
    }

    pub fn stored(&self, note: NoteId) -> String {
        self.store.read(note).unwrap()
    }

    /// The texts in the save queue.
    pub fn queue(&self) -> Vec<String> {
        let queue = self.notes.queue.sample();
        queue.iter().map(|item| item.input().text.as_deref().unwrap_or("(deletion)").to_owned()).collect()
    }
}
