//! One replica's part of the outbox's state machine: the server's rows, and the edits of the pending changes.

use std::{
    any::Any,
    collections::{BTreeSet, HashMap},
    mem,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use indexmap::{IndexMap, IndexSet};

use super::{
    news::{News, Versioned},
    saving::{Codec, Saving},
    server_rows::{Row, ServerRows},
};
use crate::{
    Key, Value,
    capacity::recycle,
    outbox::{
        Change, ChangeId,
        format::{Encoder, Values},
        id_map::IdMap,
        machine::{Shown, Trash},
        panics::Panics,
        queue::{Entry, Queue},
    },
    table::{Edit, RowStep},
};

type EditFn<C, K, V> = Arc<dyn Fn(&C) -> Edit<K, V> + Send + Sync>;
type AnswerFn<C, K, V> = Arc<dyn Fn(&C, &<C as Change>::Answer) -> News<K, V> + Send + Sync>;

/// The functions and options that the user has given for a replica.
#[derive(Clone)]
pub(super) struct Definition<C: Change, K, V> {
    pub(super) edit: EditFn<C, K, V>,
    pub(super) on_answer: Option<AnswerFn<C, K, V>>,
    pub(super) codec: Option<Codec<K, V>>,
}

/// A pending change and its edit of this replica.
#[derive(Clone)]
struct Layer<C, K, V> {
    change: Arc<C>,
    edit: Edit<K, V>,
    /// Whether server updates to the edited rows are deferred. This is true while the server may already have applied
    /// the change.
    defers_server_updates: bool,
}

/// What one transaction does to a replica's tables and cursor.
pub(super) struct Update<K, V> {
    pub(super) confirmed: Option<Edit<K, V>>,
    pub(super) edits: Option<Edit<ChangeId, Edit<K, V>>>,
    /// `None` leaves the cursor unchanged. `Some(cursor)` sets it, so `Some(None)` clears it.
    pub(super) cursor: Option<Option<String>>,
}

/// The rows, layers and cursor that have changed in this state machine's commits, but that the graph's tables and cells
/// do not show yet.
struct Backlog<K> {
    rows: IndexSet<K>,
    layers: BTreeSet<ChangeId>,
    cursor_changed: bool,
}

impl<K> Default for Backlog<K> {
    fn default() -> Self {
        Self { rows: IndexSet::new(), layers: BTreeSet::new(), cursor_changed: false }
    }
}

pub(super) struct ReplicaState<C: Change, K, V> {
    definition: Definition<C, K, V>,
    pub(super) server: ServerRows<K, V>,
    /// How many refreshes have started. The replica's handles increment it without taking the graph's lock.
    pub(super) refreshes: Arc<AtomicU64>,
    layers: IdMap<Layer<C, K, V>>,
    /// The undo log of `layers`, oldest first.
    layer_log: Vec<FormerLayer<C, K, V>>,
    backlog: Backlog<K>,
    saving: Option<Saving<K, V>>,
}

/// A change's id, and its previous layer if it had one.
type FormerLayer<C, K, V> = (ChangeId, Option<Layer<C, K, V>>);

/// A replica's state, with the types of its keys and values erased.
pub(in crate::outbox) trait AnyReplica<C: Change>: Any + Send {
    /// Adds, replaces or removes the layer of change `id` to match its queue entry. `entry` is `None` if the change has
    /// left the queue. Deferred server updates are applied to any rows that this unblocks. If `panics` is given, it
    /// catches a panic of the user's `edit` function, and the change then edits no row.
    fn sync_entry(&mut self, id: ChangeId, entry: Option<&Entry<C>>, panics: Option<&mut Panics>);

    /// Records that the server accepted change `id`. Removes the change's layer, and applies its edit and the news in
    /// `answer` to the confirmed rows.
    fn confirm(&mut self, id: ChangeId, answer: &C::Answer, panics: &mut Panics);

    /// Returns the [`Update`] that publishes the changes since the last commit. With `Shown::All` it includes the
    /// backlog.
    fn pending_update(&self, shown: Shown) -> Option<Box<dyn Any + Send + Sync>>;

    fn has_backlog(&self) -> bool;

    fn commit(&mut self, shown: Shown) -> Option<Trash>;

    fn roll_back(&mut self) -> Trash;

    fn has_unwritten(&self) -> bool;

    fn begin_write(&mut self) -> Option<Encoder>;

    fn end_write(&mut self, has_succeeded: bool);
}

impl<C: Change, K: Key, V: Value> ReplicaState<C, K, V> {
    /// Removes this replica's values from `stored`, decodes them, and adds the edits of the pending changes.
    pub(super) fn open(
        definition: Definition<C, K, V>,
        stored: &mut HashMap<String, Values>,
        queue: &Queue<C>,
        panics: &mut Panics,
    ) -> Self {
        let (saving, server) = match definition.codec.clone() {
            Some(codec) => {
                let values = stored.remove(&*codec.name).unwrap_or_default();
                let (saving, server) = Saving::load(codec, values);
                (Some(saving), server)
            }
            None => (None, ServerRows::new(IndexMap::new(), None)),
        };
        let mut state = Self {
            definition,
            server,
            refreshes: Arc::default(),
            layers: IdMap::new(),
            layer_log: Vec::new(),
            backlog: Backlog::default(),
            saving,
        };
        for (id, entry) in queue.iter() {
            state.sync_entry(id, Some(entry), Some(panics));
        }
        // Apply the stored server updates whose rows are no longer blocked. The change that blocked a row may have
        // become unreadable, or may edit different rows in this version of the program.
        let waiting = state.server.iter().filter(|(_, row)| row.waiting.is_some());
        for key in waiting.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            state.server.apply_deferred(&key);
        }
        state.commit(Shown::All);
        state
    }

    /// The confirmed rows. The iterator knows its length, so that a table can allocate room for all of them at once.
    pub(super) fn confirmed(&self) -> impl Iterator<Item = (K, V)> {
        let rows = self.server.iter().filter_map(|(key, row)| Some((key, row.confirmed.value.as_deref()?)));
        Vec::from_iter(rows).into_iter().map(|(key, value)| (key.clone(), value.clone()))
    }

    pub(super) fn edits(&self) -> impl Iterator<Item = (ChangeId, Edit<K, V>)> {
        self.layers.iter().map(|(id, layer)| (id, layer.edit.clone()))
    }

    /// Sets or removes a layer. If the new layer defers server updates, this blocks its rows. If the old layer did,
    /// this unblocks its rows and returns its edit, so that the caller can apply the deferred updates.
    fn set_layer(&mut self, id: ChangeId, layer: Option<Layer<C, K, V>>) -> Option<Edit<K, V>> {
        if let Some(layer) = layer.as_ref().filter(|layer| layer.defers_server_updates) {
            layer.edit.row_steps().for_each(|(key, _)| self.server.block(key));
        }
        let before = self.layers.set(id, layer);
        let unblocked = before.as_ref().filter(|before| before.defers_server_updates).map(|before| before.edit.clone());
        self.layer_log.push((id, before));
        unblocked.iter().flat_map(Edit::row_steps).for_each(|(key, _)| self.server.unblock(key));
        unblocked
    }

    fn edit_of(&self, change: &C, panics: Option<&mut Panics>) -> Edit<K, V> {
        let checked_edit = || {
            let edit = (self.definition.edit)(change);
            // `row_steps` panics if the edit has an operation that depends on other rows, such as `retain` or a move.
            // Iterate now, so that the panic happens here, where it is handled.
            edit.row_steps().for_each(drop);
            edit
        };
        match panics {
            Some(panics) => panics.catch(checked_edit).unwrap_or_default(),
            None => checked_edit(),
        }
    }

    /// Computes the confirmed rows after `edit`, in the form that [`ServerRows::answer`] takes.
    fn rows_after_edit(&self, edit: &Edit<K, V>, panics: &mut Panics) -> IndexMap<K, Option<Versioned<V>>> {
        let mut edited: IndexMap<K, Option<Versioned<V>>> = IndexMap::new();
        for (key, step) in edit.row_steps() {
            let row = edited.entry(key.clone()).or_default();
            let current = row.as_ref().or(self.server.get(key).map(|row| &row.confirmed));
            let version = current.map_or(0, |current| current.version);
            let value = panics.catch(|| match step {
                RowStep::Insert(value) => Some(Some(Arc::new(value.clone()))),
                RowStep::Remove => Some(None),
                RowStep::Update(change) => {
                    let mut value = V::clone(current?.value.as_ref()?);
                    change(&mut value);
                    Some(Some(Arc::new(value)))
                }
            });
            if let Ok(Some(value)) = value {
                *row = Some(Versioned { version, value });
            }
        }
        edited
    }

    /// The keys whose confirmed values have changed since the last commit. A key can appear many times.
    fn changed_rows(&self) -> impl Iterator<Item = &K> {
        let address = |row: Option<&Row<V>>| row?.confirmed.value.as_ref().map(Arc::as_ptr);
        let log = self.server.log().iter();
        log.filter(move |(key, before)| address(before.as_ref()) != address(self.server.get(key))).map(|(key, _)| key)
    }

    /// The ids of the changes whose layers were added, removed or given a different change value since the last commit.
    /// New changes appear in the order in which they were pushed.
    fn changed_layers(&self) -> impl Iterator<Item = ChangeId> {
        let address = |layer: Option<&Layer<C, K, V>>| layer.map(|layer| Arc::as_ptr(&layer.change));
        let log = self.layer_log.iter();
        log.filter(move |(id, before)| address(before.as_ref()) != address(self.layers.get(*id))).map(|(id, _)| *id)
    }
}

impl<C: Change, K: Key, V: Value> AnyReplica<C> for ReplicaState<C, K, V> {
    fn sync_entry(&mut self, id: ChangeId, entry: Option<&Entry<C>>, panics: Option<&mut Panics>) {
        let change = entry.and_then(Entry::content).map(|content| &content.change);
        let defers_server_updates = entry.is_some_and(Entry::may_have_arrived);
        let layer = match (self.layers.get(id), change) {
            (None, None) => return,
            (Some(_), None) => None,
            (Some(layer), Some(change)) if Arc::ptr_eq(&layer.change, change) => {
                if layer.defers_server_updates == defers_server_updates {
                    return;
                }
                Some(Layer { defers_server_updates, ..layer.clone() })
            }
            (_, Some(change)) => {
                Some(Layer { change: change.clone(), edit: self.edit_of(change, panics), defers_server_updates })
            }
        };
        let unblocked = self.set_layer(id, layer);
        unblocked.iter().flat_map(Edit::row_steps).for_each(|(key, _)| self.server.apply_deferred(key));
    }

    fn confirm(&mut self, id: ChangeId, answer: &C::Answer, panics: &mut Panics) {
        let Some(Layer { change, edit, .. }) = self.layers.get(id).cloned() else { return };
        self.set_layer(id, None);
        let on_answer = self.definition.on_answer.as_ref();
        let news = on_answer.and_then(|on_answer| panics.catch(|| on_answer(&change, answer)).ok());
        let edited = self.rows_after_edit(&edit, panics);
        self.server.answer(news.unwrap_or_default(), edited, self.refreshes.load(SeqCst));
    }

    fn pending_update(&self, shown: Shown) -> Option<Box<dyn Any + Send + Sync>> {
        let backlog = Some(&self.backlog).filter(|_| shown == Shown::All);
        let mut update = Update { confirmed: None, edits: None, cursor: None };
        for key in backlog.into_iter().flat_map(|backlog| &backlog.rows).chain(self.changed_rows()) {
            let edit = update.confirmed.take().unwrap_or_default();
            update.confirmed = Some(match self.server.get(key).and_then(|row| row.confirmed.value.as_deref()) {
                Some(value) => edit.insert(key.clone(), value.clone()),
                None => edit.remove(key.clone()),
            });
        }
        for id in backlog.into_iter().flat_map(|backlog| &backlog.layers).copied().chain(self.changed_layers()) {
            let edits = update.edits.take().unwrap_or_default();
            update.edits = Some(match self.layers.get(id) {
                Some(layer) => edits.insert(id, layer.edit.clone()),
                None => edits.remove(id),
            });
        }
        if self.server.has_cursor_changed() || backlog.is_some_and(|backlog| backlog.cursor_changed) {
            update.cursor = Some(self.server.cursor().clone());
        }
        let is_empty = update.confirmed.is_none() && update.edits.is_none() && update.cursor.is_none();
        (!is_empty).then(|| Box::new(update) as _)
    }

    fn has_backlog(&self) -> bool {
        !self.backlog.rows.is_empty() || !self.backlog.layers.is_empty() || self.backlog.cursor_changed
    }

    fn commit(&mut self, shown: Shown) -> Option<Trash> {
        let has_cursor_changed = self.server.has_cursor_changed();
        match shown {
            Shown::Nothing => {
                let mut backlog = mem::take(&mut self.backlog);
                backlog.rows.extend(self.changed_rows().cloned());
                backlog.layers.extend(self.changed_layers());
                backlog.cursor_changed |= has_cursor_changed;
                self.backlog = backlog;
            }
            Shown::Latest => {}
            Shown::All => self.backlog = Backlog::default(),
        }
        self.layers.compact_if_sparse();
        let mut rows = self.server.commit();
        if let Some(saving) = &mut self.saving {
            for (key, before) in &mut rows {
                saving.row_changed(key.clone(), before);
            }
            if has_cursor_changed {
                saving.cursor_changed();
            }
        }
        if rows.is_empty() && self.layer_log.iter().all(|(_, before)| before.is_none()) {
            recycle(&mut self.layer_log);
            return None;
        }
        Some(Box::new((rows, mem::take(&mut self.layer_log))))
    }

    fn roll_back(&mut self) -> Trash {
        let undo = |(id, before)| self.layers.set(id, before);
        let layers: Vec<_> = mem::take(&mut self.layer_log).into_iter().rev().filter_map(undo).collect();
        Box::new((layers, self.server.roll_back()))
    }

    fn has_unwritten(&self) -> bool {
        self.saving.as_ref().is_some_and(Saving::has_unwritten)
    }

    fn begin_write(&mut self) -> Option<Encoder> {
        Some(self.saving.as_mut().filter(|saving| saving.has_unwritten())?.begin_write(&self.server))
    }

    fn end_write(&mut self, has_succeeded: bool) {
        if let Some(saving) = &mut self.saving {
            saving.end_write(has_succeeded);
        }
    }
}
