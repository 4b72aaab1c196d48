//! The queue and its replicas as one state machine, and what the graph has to be told of it. It knows no graph.

use std::{
    any::Any,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    Change, ChangeId, Pending, State, Status,
    content::Footprint,
    format::{self, Encoder, Loaded, Values},
    panics::Panics,
    queue::{Body, Entry, Queue, Time, Written},
    replica::AnyReplica,
};
use crate::table::Edit;

/// The user's values that the machine has let go of. The caller drops them where their `Drop` may call back.
pub(super) type Trash = Box<dyn Send>;

/// How much of the machine's state a transaction shows in the graph.
///
/// The graph falls behind when a view panics at a step that cannot be undone, such as a success. What it lacks is the
/// *backlog*.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shown {
    /// The changes since the last commit join the backlog.
    #[default]
    Nothing,
    /// Only the changes since the last commit. That is for pushes, which a view must not be able to fail by panicking
    /// at the backlog.
    Latest,
    /// Those changes, and the backlog.
    All,
}

/// What one transaction does to the outbox's tables, cells and streams.
pub(super) struct Update<C: Change> {
    pub(super) pending: Option<Edit<ChangeId, Pending<C>>>,
    pub(super) by_key: Option<Edit<C::Key, State>>,
    pub(super) unreadable: Option<Edit<ChangeId, String>>,
    pub(super) status: Option<Status>,
    pub(super) answer: Option<Answered<C>>,
    replicas: Vec<Option<Box<dyn Any + Send + Sync>>>,
}

pub(super) type Answered<C> = (Arc<C>, Arc<<C as Change>::Answer>);

impl<C: Change> Update<C> {
    pub(super) fn replica<U: Any>(&self, index: usize) -> Option<&U> {
        self.replicas.get(index)?.as_ref()?.downcast_ref()
    }
}

/// What is needed to show that an entry has changed, even if it is gone.
#[derive(Clone)]
struct Changed<K> {
    footprint: Arc<Footprint<K>>,
    is_unreadable: bool,
}

pub(super) struct Machine<C: Change> {
    /// Whoever changes it calls [`Self::sync_replicas`] afterwards.
    pub(super) queue: Queue<C>,
    pub(super) replicas: Vec<Box<dyn AnyReplica<C>>>,
    /// The loaded values of the replicas that have not been built.
    pub(super) stored_replicas: HashMap<String, Values>,
    pub(super) panics: Panics,
    /// How much of the queue's log the replicas have heard.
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

    /// Tells the replicas what has happened in the queue. With `may_fail`, a panic of a replica's `edit` unwinds, and
    /// the caller must roll back.
    pub(super) fn sync_replicas(&mut self, may_fail: bool) {
        for (id, _) in &self.queue.log()[self.synced..] {
            for replica in &mut self.replicas {
                replica.follow(*id, self.queue.get(*id), (!may_fail).then_some(&mut self.panics));
            }
        }
        self.synced = self.queue.log().len();
    }

    /// Returns the change, unless it was discarded.
    pub(super) fn succeed(&mut self, id: ChangeId, answer: &C::Answer) -> Option<Arc<C>> {
        for replica in &mut self.replicas {
            replica.succeed(id, answer, &mut self.panics);
        }
        self.queue.succeed(id, answer, &mut self.panics)
    }

    pub(super) fn has_unwritten(&self) -> bool {
        self.queue.has_unwritten() || self.replicas.iter().any(|replica| replica.has_unwritten())
    }

    /// Takes all that the storage lacks. There must be nothing to commit, so that this is the state after a transaction.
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

    /// The entries that look different since the last commit.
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

    pub(super) fn update(&self, shown: Shown, answer: Option<Answered<C>>) -> Update<C> {
        let status = Some(self.queue.status()).filter(|status| *status != self.shown_status);
        let replicas = self.replicas.iter().map(|replica| replica.update(shown)).collect();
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

    fn show(&self, id: ChangeId, changed: &Changed<C::Key>, update: &mut Update<C>) {
        if changed.is_unreadable {
            // All that can happen to such a change is that it is discarded.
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

    /// Keeps what has happened since the last commit. Returns the queue's log.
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
