//! The handle of a running outbox.

use std::{collections::HashSet, fmt, panic::Location, sync::Arc, time::Duration};

use super::{
    Change, ChangeId, Pending, Receipt, Rejected, State, Status,
    change::Rejection,
    content::Content,
    control::Control,
    machine::{Machine, Shown},
    node::{Shared, Updates},
    queue::Body,
};
use crate::{CancelReason, Cell, Deferred, Promise, Stream, Table, engine::Guarded};

/// A save queue that survives the end of its program. Made by [`Graph::outbox`](crate::Graph::outbox).
///
/// It stores each change, and sends it until the server has taken it. Changes that [conflict](Change) are sent one at a
/// time, in the order of pushing, across restarts too. All others go side by side.
///
/// # Ending
///
/// This is a handle, and cheap to clone. The outbox's replicas, tables, cells and streams keep it alive too. When nothing
/// does, or its scope closes, it ends as by [`close`](Self::close) with its [timeout](super::OutboxBuilder::timeout) as
/// the patience. Each change that it could not store then goes to the graph's `on_unhandled`.
///
/// # Views that panic
///
/// If a view's panic undoes a transaction that the outbox opened, as for an answer, the panic goes to the graph's
/// `on_panic`. No change is lost or failed, and the outbox goes on. It tries to update its tables again within the first
/// [back-off](super::OutboxBuilder::backoff). An answer that makes a view of [`answers`](Self::answers) panic twice does
/// not fire.
#[doc(alias = "offline", alias = "sync", alias = "mutation queue")]
#[must_use = "an outbox that nothing holds is closed"]
pub struct Outbox<C: Change> {
    pub(super) control: Arc<Control<C>>,
    pub(super) shared: Arc<Guarded<Shared<C>>>,
    pub(super) updates: Updates<C>,
    views: Arc<Views<C>>,
}

struct Views<C: Change> {
    pending: Table<ChangeId, Pending<C>>,
    by_key: Table<C::Key, State>,
    unreadable: Table<ChangeId, String>,
    status: Cell<Status>,
}

impl<C: Change> Outbox<C> {
    #[track_caller]
    pub(super) fn new(control: Arc<Control<C>>, mut machine: Machine<C>) -> Self {
        let origin = Location::caller();
        machine.panics.report(&control.engine);
        let (mut pending, mut by_key, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        let mut keys = HashSet::new();
        for (id, entry) in machine.queue.iter() {
            if let Some(row) = entry.pending() {
                let new_keys = entry.footprint().writes.iter().filter(|key| keys.insert(*key));
                by_key.extend(new_keys.map(|key| (key.clone(), row.state)));
                if row.state == State::Refused {
                    control.parked.lock().insert(id, entry.footprint().clone());
                }
                pending.push((id, row));
            } else if let Body::Unreadable { json, .. } = &entry.body {
                unreadable.push((id, json.to_string()));
            }
        }
        let status = machine.queue.status();
        control.engine.clone().transaction(|core| {
            let (updates, shared) = Updates::add(core, origin, &control, machine);
            let views = Views {
                pending: updates.part(|update| update.pending.as_ref()).to_table(pending),
                by_key: updates.part(|update| update.by_key.as_ref()).to_table(by_key),
                unreadable: updates.part(|update| update.unreadable.as_ref()).to_table(unreadable),
                status: updates.part(|update| update.status.as_ref()).hold(status),
            };
            Self { control, shared, updates, views: Arc::new(views) }
        })
    }

    /// Adds a change. It is in [`pending`](Self::pending), and in every replica, in this transaction.
    ///
    /// This is a send, and never waits for the disk. A write begins as soon as the last has ended, and carries all that
    /// is not stored yet, so the changes of one transaction are stored together or not at all. The [`Receipt`] tells
    /// when this one is.
    ///
    /// # Errors
    ///
    /// If the outbox is closed, if the change does not come back equal from JSON (as `Some(None)` and NaN do not), or if
    /// it takes more than 16 MiB as JSON. The error gives the change back.
    ///
    /// # Panics
    ///
    /// In an operator's function: use [`Graph::post`](crate::Graph::post) there. And with a panic of the
    /// [transaction](crate::Graph::transaction) that it opens, which leaves the outbox as it was.
    #[track_caller]
    #[doc(alias = "enqueue", alias = "mutate")]
    pub fn push(&self, change: C) -> Result<Receipt<C>, Rejected<C>> {
        if self.control.mode().is_closed {
            return Err(Rejected { change, reason: Rejection::Closed });
        }
        let content = Content::new(change)?;
        let (receipt, ticket) = Receipt::new(&self.control.executor);
        self.control.engine.send(self, move |core, outbox| {
            let (shared, now) = (outbox.shared.get(core), outbox.control.now());
            match shared.edit(core, Shown::Latest, |machine| machine.queue.push(content, now, &mut machine.panics)) {
                Some(id) => shared.add_ticket(id, ticket),
                // The outbox has ended while this send waited its turn.
                None if outbox.control.mode().is_closed => {
                    ticket.cancel(CancelReason::Disposed);
                    outbox.control.report_lost_change();
                }
                None => ticket.cancel(CancelReason::Discarded),
            }
        });
        Ok(receipt)
    }

    /// The changes that the server has not taken, in the order of pushing. Changes that have merged are one row, under
    /// the first one's id.
    pub fn pending(&self) -> Table<ChangeId, Pending<C>> {
        self.views.pending.clone()
    }

    /// For a badge on each row: the entities that pending changes write, each with the state of its oldest change.
    pub fn by_key(&self) -> Table<C::Key, State> {
        self.views.by_key.clone()
    }

    /// Stored changes that this program cannot decode, in order, as JSON.
    ///
    /// They stay in the storage, for a release that can decode them, and hold back the later changes that conflict with
    /// them. They are not rebased, and are not in `pending`, `by_key`, `status` or a replica.
    /// [`discard`](Self::discard) takes their ids.
    pub fn unreadable(&self) -> Table<ChangeId, String> {
        self.views.unreadable.clone()
    }

    /// How many changes are pending, and whether the storage works.
    ///
    /// While writes fail, changes stay in memory and on screen, and the write is tried again after a back-off. A change
    /// is not sent until all that has happened to it is stored.
    pub fn status(&self) -> Cell<Status> {
        self.views.status.clone()
    }

    /// Fires each change with its answer, in the transaction in which it leaves `pending` with success.
    ///
    /// If the program stops before that is stored, the change is sent again after the restart, and fires again.
    #[track_caller]
    pub fn answers(&self) -> Stream<(C, C::Answer)> {
        let answers = self.updates.part(|update| update.answer.as_ref());
        answers.map(|(change, answer)| (C::clone(change), C::Answer::clone(answer)))
    }

    /// Sends a parked change again as it is, with the same idempotency key. It does nothing to any other change.
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`push`](Self::push) does.
    #[track_caller]
    pub fn retry(&self, id: ChangeId) {
        self.send(move |machine| machine.queue.retry(id));
    }

    /// Sends `change` in place of a parked one, with a new idempotency key. It keeps the id, the place in the order and
    /// the receipts of the parked change.
    ///
    /// If an earlier send that has not committed yet retries, replaces or discards that change, this does nothing.
    ///
    /// # Errors
    ///
    /// If `id` is not a parked change, if `change` has other keys or needs, and as for [`push`](Self::push).
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`push`](Self::push) does.
    #[track_caller]
    pub fn replace(&self, id: ChangeId, change: C) -> Result<(), Rejected<C>> {
        if self.control.mode().is_closed {
            return Err(Rejected { change, reason: Rejection::Closed });
        }
        let Some(footprint) = self.control.parked.lock().get(&id).cloned() else {
            return Err(Rejected { change, reason: Rejection::NotParked });
        };
        let content = Content::replacing(&footprint, change)?;
        self.send(move |machine| machine.queue.replace(id, content));
        Ok(())
    }

    /// Takes a pending or unreadable change out, and lets those behind it go on.
    ///
    /// An attempt that is under way is canceled, and those behind it wait until its work has stopped. A change that is
    /// [sealed](super::Delivery::idempotency_key) and was not refused may have reached the server all the same.
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`push`](Self::push) does.
    #[track_caller]
    #[doc(alias = "cancel", alias = "remove")]
    pub fn discard(&self, id: ChangeId) {
        self.send(move |machine| machine.queue.discard(id));
    }

    /// Ends the waits of the debounce and of back-offs, for the changes that have been pushed so far. A pause holds, and
    /// so does [`Failure::busy`](super::Failure::busy).
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`push`](Self::push) does.
    #[track_caller]
    pub fn flush(&self) {
        self.send(|machine| machine.queue.flush());
    }

    /// Rejects pushes, begins no attempt, waits at most `patience` for the attempts under way and for storing, and drops
    /// the storage. Stored changes that have not been sent stay there for the next start.
    ///
    /// The answer is the changes that could not be stored, in order. Canceling it does not stop the closing. The tables
    /// and cells keep their last values.
    #[doc(alias = "shutdown")]
    pub fn close(&self, patience: Duration) -> Deferred<Vec<C>> {
        let (promise, unstored) = Promise::new(&self.control.executor);
        self.control.close(patience, Some(promise));
        unstored
    }

    /// Makes a change to the machine in the transaction that a send belongs to.
    #[track_caller]
    pub(super) fn send(&self, change: impl FnOnce(&mut Machine<C>) + Send + 'static) {
        self.control.engine.send(self, |core, outbox| _ = outbox.shared.get(core).edit(core, Shown::All, change));
    }
}

impl<C: Change> Clone for Outbox<C> {
    fn clone(&self) -> Self {
        Self {
            control: self.control.clone(),
            shared: self.shared.clone(),
            updates: self.updates.clone(),
            views: self.views.clone(),
        }
    }
}

impl<C: Change> fmt::Debug for Outbox<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.updates.0.0.as_any().describe("Outbox", f)
    }
}
