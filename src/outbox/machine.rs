//! The queue and its replicas as one state machine. It does not use the graph, but it computes the updates for it.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use smallvec::SmallVec;

use super::{
    Change, ChangeId, Pending, State, Status,
    content::Footprint,
    format::{self, Encoder, Loaded, Values},
    panics::Panics,
    queue::{Body, Entry, Queue, Time, Written},
    replica::AnyReplica,
};
use crate::table::Edit;

/// User values that the machine no longer needs. The caller drops them later, when their `Drop` may safely use the
/// graph.
pub(super) type Trash = Box<dyn Send>;

/// Selects which of the machine's changes a transaction publishes to the outbox's tables and cells.
///
/// Some events cannot be rolled back, such as the success of an attempt. If a view panics while one is published, the
/// tables fall behind the machine. The changes that they are missing are the *backlog*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shown {
    /// Nothing is published. The changes since the last commit are added to the backlog.
    #[default]
    Nothing,
    /// Only the changes since the last commit are published. A push uses this, so that it cannot fail because a view
    /// panics on the backlog.
    Latest,
    /// The changes since the last commit are published, and so is the backlog.
    All,
}

/// What one transaction does to the outbox's tables, cells and streams.
pub(super) struct Update<C: Change> {
    pub(super) pending: Option<Edit<ChangeId, Pending<C>>>,
    pub(super) by_key: Option<Edit<C::Key, State>>,
    pub(super) unreadable: Option<Edit<ChangeId, String>>,
    pub(super) status: Option<Status>,
    pub(super) answer: Option<Answered<C>>,
    replicas: SmallVec<[Option<Box<dyn Any + Send + Sync>>; 2]>,
}

/// A change that has succeeded, and the server's answer.
pub(super) type Answered<C> = (Arc<C>, Arc<<C as Change>::Answer>);

impl<C: Change> Update<C> {
    pub(super) fn replica<U: Any>(&self, index: usize) -> Option<&U> {
        self.replicas.get(index)?.as_ref()?.downcast_ref()
    }
}

/// What is needed to publish the change of an entry, even after the entry has been removed.
#[derive(Clone)]
struct Changed<K> {
    footprint: Arc<Footprint<K>>,
    is_unreadable: bool,
}

pub(super) struct Machine<C: Change> {
    /// After changing the queue, call [`Self::sync_replicas`].
    pub(super) queue: Queue<C>,
    pub(super) replicas: Vec<Box<dyn AnyReplica<C>>>,
    /// The loaded values of the replicas that have not been built.
    pub(super) stored_replicas: HashMap<String, Values>,
    pub(super) panics: Panics,
    /// How many items of the queue's log have been passed to the replicas.
    synced: usize,
    backlog: BTreeMap<ChangeId, Changed<C::Key>>,
    shown_status: Status,
}

impl<C: Change> Machine<C> {
    pub(super) fn new(loaded: Loaded<C>, panics: Panics) -> Self {
        let queue = Queue::new(loaded.changes);
        Self {
            shown_status: queue.status(),
            queue,
            replicas: Vec::new(),
            stored_replicas: loaded.replicas,
            panics,
            synced: 0,
            backlog: BTreeMap::new(),
        }
    }

    /// Passes the queue's latest changes to the replicas. With `may_fail`, a panic in a replica's `edit` function
    /// unwinds, and the caller must roll back. Without it, the panic is caught and reported.
    pub(super) fn sync_replicas(&mut self, may_fail: bool) {
        for (id, _) in &self.queue.log()[self.synced..] {
            for replica in &mut self.replicas {
                replica.sync_entry(*id, self.queue.get(*id), (!may_fail).then_some(&mut self.panics));
            }
        }
        self.synced = self.queue.log().len();
    }

    /// Records a successful attempt. Returns the change, unless it was discarded during the attempt.
    pub(super) fn succeed(&mut self, id: ChangeId, answer: &C::Answer) -> Option<Arc<C>> {
        for replica in &mut self.replicas {
            replica.confirm(id, answer, &mut self.panics);
        }
        self.queue.succeed(id, answer, &mut self.panics)
    }

    pub(super) fn has_unwritten(&self) -> bool {
        self.queue.has_unwritten() || self.replicas.iter().any(|replica| replica.has_unwritten())
    }

    /// Starts a write of everything that is not stored yet. Call it only after a commit, so that the storage always
    /// holds the state after a whole transaction.
    pub(super) fn begin_write(&mut self) -> Vec<Encoder> {
        let changes = self.queue.begin_write();
        let mut encoders: Vec<Encoder> = vec![Box::new(move |batch| {
            for (id, entry) in changes {
                format::encode_change(batch, id, entry.as_ref());
            }
        })];
        encoders.extend(self.replicas.iter_mut().filter_map(|replica| replica.begin_write()));
        encoders
    }

    pub(super) fn end_write(&mut self, result: Result<(), String>, now: Time) {
        for replica in &mut self.replicas {
            replica.end_write(result.is_ok());
        }
        match result {
            Ok(()) => self.queue.write_succeeded(),
            Err(error) => self.queue.write_failed(error, now),
        }
    }

    /// The entries that have changed since the last commit in a way that the user can see.
    fn changed(&self) -> impl Iterator<Item = (ChangeId, Changed<C::Key>)> {
        self.queue.log().iter().filter_map(|(id, before)| {
            let entry: &Entry<C> = match (before, self.queue.get(*id)) {
                (Some(before), Some(after)) if before.looks_like(after) => return None,
                (before, after) => after.or(before.as_ref())?,
            };
            let is_unreadable = matches!(entry.body, Body::Unreadable { .. });
            Some((*id, Changed { footprint: entry.footprint().clone(), is_unreadable }))
        })
    }

    /// Computes what the open transaction does to the outbox's tables, cells and streams.
    pub(super) fn update(&self, shown: Shown, answer: Option<Answered<C>>) -> Update<C> {
        let status = Some(self.queue.status()).filter(|status| *status != self.shown_status);
        let replicas = self.replicas.iter().map(|replica| replica.pending_update(shown)).collect();
        let mut update = Update { pending: None, by_key: None, unreadable: None, status, answer, replicas };
        if shown == Shown::All {
            for (id, changed) in &self.backlog {
                self.show(*id, changed, &mut update);
            }
        }
        for (id, changed) in self.changed() {
            self.show(id, &changed, &mut update);
        }
        update
    }

    /// Adds the current state of one entry to `update`.
    fn show(&self, id: ChangeId, changed: &Changed<C::Key>, update: &mut Update<C>) {
        if changed.is_unreadable {
            // An unreadable change can only be discarded, so it has been removed.
            update.unreadable = Some(update.unreadable.take().unwrap_or_default().remove(id));
            return;
        }
        let pending = update.pending.take().unwrap_or_default();
        update.pending = Some(match self.queue.get(id).and_then(Entry::pending) {
            Some(row) => pending.insert(id, row),
            None => pending.remove(id),
        });
        for key in &changed.footprint.writes {
            let oldest = self.queue.oldest_writer(key);
            if oldest.is_none_or(|(oldest, _)| oldest >= id) {
                let by_key = update.by_key.take().unwrap_or_default();
                update.by_key = Some(match oldest {
                    Some((_, state)) => by_key.insert(key.clone(), state),
                    None => by_key.remove(key.clone()),
                });
            }
        }
    }

    pub(super) fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
            || self.queue.status() != self.shown_status
            || self.replicas.iter().any(|replica| replica.has_backlog())
    }

    /// Commits the changes since the last commit, of which the graph has received `shown`. Returns what
    /// [`Queue::commit`] does.
    pub(super) fn commit(&mut self, shown: Shown, discard: impl FnMut(Trash)) -> Vec<Written<C>> {
        match shown {
            Shown::Nothing => self.backlog.extend(self.changed().collect::<Vec<_>>()),
            Shown::Latest => {}
            Shown::All => self.backlog.clear(),
        }
        if shown != Shown::Nothing {
            self.shown_status = self.queue.status();
        }
        self.replicas.iter_mut().filter_map(|replica| replica.commit(shown)).for_each(discard);
        self.synced = 0;
        self.queue.commit()
    }

    pub(super) fn roll_back(&mut self, mut discard: impl FnMut(Trash)) {
        self.synced = 0;
        discard(Box::new(self.queue.roll_back()));
        self.replicas.iter_mut().map(|replica| replica.roll_back()).for_each(discard);
    }
}
