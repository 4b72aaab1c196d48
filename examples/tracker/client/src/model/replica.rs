//! What the server has said. Answers and events can come in any order, and their revisions say which is newer.

use std::{cell::RefCell, collections::HashSet, rc::Rc, sync::Arc, time::Duration};

use seltzer::{Cache, Cell, EventLoop, Table, TableSink, table::Edit};
use tracker_api::{Changes, Id, Issue, Revision, Summary};

use super::{Key, Row, TIMEOUT};
use crate::server::{Failure, Server};

pub(super) struct Replica {
    rows: TableSink<Key, Arc<Row>>,
    /// Whole issues, for their descriptions.
    pub details: Cache<Id, Issue, Failure>,
    selection: Cell<Option<Key>>,
    session: String,
    /// The id of each [`Key::New`], by its number, and the reverse.
    new_ids: RefCell<Vec<Option<Id>>>,
    new_keys: TableSink<Id, Key>,
    /// So that a late answer or event does not bring an issue back.
    deleted: RefCell<HashSet<Id>>,
}

impl Replica {
    pub fn new(event_loop: &EventLoop, server: Rc<Server>, selection: Cell<Option<Key>>, session: String) -> Self {
        let graph = selection.graph();
        // Events say when an entry is out of date, so age alone hardly does.
        let details = graph.cache().stale_after(Duration::from_secs(3600)).timeout(TIMEOUT);
        let details = details.run_local(event_loop, move |id, _| {
            let server = server.clone();
            async move { server.issue(id).await }
        });
        let (new_ids, deleted) = Default::default();
        Replica {
            rows: graph.table_sink([]).0,
            details,
            selection,
            session,
            new_ids,
            new_keys: graph.table_sink([]).0,
            deleted,
        }
    }

    pub fn rows(&self) -> Table<Key, Arc<Row>> {
        self.rows.table()
    }

    pub fn new_keys(&self) -> Table<Id, Key> {
        self.new_keys.table()
    }

    pub fn key_of(&self, id: Id) -> Key {
        self.new_keys().with(|keys| keys.get(&id).copied()).unwrap_or(Key::Listed(id))
    }

    pub fn id_of(&self, key: Key) -> Option<Id> {
        match key {
            Key::Listed(id) => Some(id),
            Key::New(number) => self.new_ids.borrow()[number as usize],
        }
    }

    /// An empty row for an issue that the server does not have yet.
    pub fn add_new(&self) -> Key {
        let key = Key::New(self.new_ids.borrow().len() as u32);
        self.new_ids.borrow_mut().push(None);
        self.rows.insert(key, Arc::default());
        key
    }

    pub fn creation_key(&self, number: u32) -> String {
        format!("{}-{number}", self.session)
    }

    pub fn created(&self, number: u32, id: Id) {
        if let Some(slot) = self.new_ids.borrow_mut().get_mut(number as usize) {
            *slot = Some(id);
            self.new_keys.insert(id, Key::New(number));
        }
    }

    pub fn load(&self, rows: Vec<(Key, Arc<Row>)>) {
        self.rows.send(Edit::new().extend(rows));
    }

    /// Takes the answer to a write.
    pub fn answered(&self, issue: &Issue) {
        let known = self.revision_of(issue.id);
        self.rows.send(self.newer_rows([issue.summary()]));
        self.details.set(issue.id, issue.clone());
        if known > issue.revision {
            self.details.invalidate(issue.id);
        }
    }

    /// Takes an event.
    pub fn changed(&self, changes: Changes) {
        for (id, key) in &changes.creation_keys {
            let number = key.strip_prefix(&self.session).and_then(|rest| rest.strip_prefix('-')?.parse().ok());
            number.into_iter().for_each(|number| self.created(number, *id));
        }
        let news = changes.issues.iter().filter(|issue| issue.revision > self.revision_of(issue.id));
        let stale: HashSet<Id> = news.map(|issue| issue.id).collect();
        self.deleted.borrow_mut().extend(&changes.deleted);
        let edit = self.newer_rows(changes.issues);
        self.rows.send(changes.deleted.iter().fold(edit, |edit, id| edit.remove(self.key_of(*id))));
        // The description that is open stays until its successor comes, since the user may be about to type in it.
        let open = self.selection.sample().and_then(|key| self.id_of(key));
        open.filter(|id| stale.contains(id)).into_iter().for_each(|id| self.details.invalidate(id));
        self.details.reset_where(move |id| stale.contains(id) && Some(*id) != open);
    }

    pub fn remove(&self, key: Key) {
        self.deleted.borrow_mut().extend(self.id_of(key));
        self.rows.remove(key);
    }

    /// Fetches again the descriptions that could not be had.
    pub fn reconnected(&self) {
        let failed: HashSet<Id> = (self.details.entries())
            .with(|entries| entries.iter().filter(|(_, load)| load.error().is_some()).map(|(id, _)| *id).collect());
        self.details.invalidate_where(move |id| failed.contains(id));
    }

    fn revision_of(&self, id: Id) -> Revision {
        self.rows().with(|rows| rows.get(&self.key_of(id)).map_or(0, |row| row.revision))
    }

    fn newer_rows(&self, issues: impl IntoIterator<Item = Summary>) -> Edit<Key, Arc<Row>> {
        let is_news =
            |issue: &Summary| issue.revision > self.revision_of(issue.id) && !self.deleted.borrow().contains(&issue.id);
        let rows = issues.into_iter().filter(is_news).map(|issue| (self.key_of(issue.id), Arc::new(Row::from(issue))));
        Edit::new().extend(rows)
    }
}
