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

/// A save queue that survives a crash or a restart. Made by [`Graph::outbox`](crate::Graph::outbox).
///
/// It stores each change, and sends it until the server has accepted it. Changes that [conflict](Change) are sent one
/// at a time, in the order in which they were pushed, even across restarts. All others are sent concurrently. Every
/// pending change, and every row of a replica, is also held in memory.
///
/// # Costs
///
/// An operation takes O(log n) time in the number of pending changes, with two exceptions. If you implement
/// [`Change::rebase`], each success calls it for every later change that conflicts. And when a success or news changes a
/// replica's row, the edits of all the pending changes of that row are applied again. In those cases a queue of changes
/// to one entity takes quadratic time to send, so let them [merge](Change::merge).
///
/// # Ending
///
/// This is a handle, and cheap to clone. The outbox's replicas, tables, cells and streams also keep it alive. When
/// nothing keeps it alive, or when its scope closes, the outbox closes itself. That is like calling
/// [`close`](Self::close) with its [timeout](super::OutboxBuilder::timeout) as the patience. Each change that it could
/// not store is then reported to the graph's `on_unhandled`.
///
/// # Views that panic
///
/// The outbox opens transactions of its own, for example to publish an answer. If a view panics and rolls such a
/// transaction back, the panic goes to the graph's `on_panic`. The outbox keeps running, and no change is lost or
/// counted as failed. It tries to update its tables again within the first [back-off](super::OutboxBuilder::backoff).
/// If the same answer makes a view of [`answers`](Self::answers) panic twice, that answer is skipped.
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
        let mut pending = Vec::new();
        let mut by_key = Vec::new();
        let mut unreadable = Vec::new();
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

    /// Adds a change. It appears in [`pending`](Self::pending) and in every replica in the same transaction.
    ///
    /// This is a send, and it never waits for the disk. Use the [`Receipt`] to wait until the change is stored. A write
    /// to the storage starts as soon as the previous one has ended, and includes everything that is not stored yet. So
    /// the changes of one transaction are stored together or not at all.
    ///
    /// # Errors
    ///
    /// Fails if the outbox is closed, if the change takes more than 16 MiB as JSON, or if it is not equal to itself
    /// after encoding and decoding. `Some(None)` and NaN are the usual causes of that. The error gives the change back.
    ///
    /// # Panics
    ///
    /// If it is called from an operator's function: use [`Graph::post`](crate::Graph::post) there. It also passes on a
    /// panic of the [transaction](crate::Graph::transaction) that it opens, and the outbox is then unchanged.
    #[track_caller]
    #[doc(alias = "enqueue", alias = "mutate")]
    pub fn push(&self, change: C) -> Result<Receipt<C>, Rejected<C>> {
        if self.control.mode().is_closed {
            return Err(Rejected { change, reason: Rejection::Closed });
        }
        let content = Content::new(change)?;
        let (receipt, sender) = Receipt::new(&self.control.executor);
        self.control.engine.send(self, move |core, outbox| {
            let (shared, now) = (outbox.shared.get(core), outbox.control.now());
            match shared.edit(core, Shown::Latest, |machine| machine.queue.push(content, now, &mut machine.panics)) {
                Some(id) => shared.add_receipt(id, sender),
                // The outbox ended while this send was queued.
                None if outbox.control.mode().is_closed => {
                    sender.cancel(CancelReason::Disposed);
                    outbox.control.report_lost_change();
                }
                None => sender.cancel(CancelReason::Discarded),
            }
        });
        Ok(receipt)
    }

    /// The changes that the server has not accepted yet, in the order in which they were pushed. Changes that have
    /// merged are one row, with the id of the first.
    pub fn pending(&self) -> Table<ChangeId, Pending<C>> {
        self.views.pending.clone()
    }

    /// The entities that pending changes write, each with the state of its oldest change. Use it to show a badge on a
    /// row.
    pub fn by_key(&self) -> Table<C::Key, State> {
        self.views.by_key.clone()
    }

    /// Stored changes that this program cannot decode, in order, as JSON.
    ///
    /// They stay in the storage, so that a release which can decode them can send them. Later changes that conflict
    /// with them wait. They are not rebased, and they do not appear in `pending`, `by_key`, `status` or any replica.
    /// Pass an id to [`discard`](Self::discard) to remove one.
    pub fn unreadable(&self) -> Table<ChangeId, String> {
        self.views.unreadable.clone()
    }

    /// How many changes are pending, and whether the storage works.
    ///
    /// While writes to the storage fail, changes stay in memory and on screen, and the write is retried after a
    /// back-off. A change is not sent until its latest content and its idempotency key are stored.
    pub fn status(&self) -> Cell<Status> {
        self.views.status.clone()
    }

    /// Fires with each change that succeeds and its answer, in the transaction that removes it from `pending`.
    ///
    /// If the program stops before that removal is stored, the change is sent again after the restart, and this stream
    /// fires for it again.
    #[track_caller]
    pub fn answers(&self) -> Stream<(C, C::Answer)> {
        let answers = self.updates.part(|update| update.answer.as_ref());
        answers.map(|(change, answer)| (C::clone(change), C::Answer::clone(answer)))
    }

    /// Sends a parked change again, with the same content and idempotency key. It does nothing if `id` is not parked.
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`push`](Self::push) does.
    #[track_caller]
    pub fn retry(&self, id: ChangeId) {
        self.send(move |machine| machine.queue.retry(id));
    }

    /// Sends `change` in place of a parked one, with a new idempotency key. The new change keeps the id, the position
    /// in the queue and the receipts of the parked one.
    ///
    /// This does nothing if an earlier send, which has not committed yet, retries, replaces or discards the same
    /// change.
    ///
    /// # Errors
    ///
    /// Fails if `id` is not a parked change, if `change` has different keys or needs, or for any reason for which
    /// [`push`](Self::push) fails.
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

    /// Removes a pending or unreadable change, so that the changes that waited for it can be sent.
    ///
    /// If an attempt is under way, it is canceled, and the later changes wait until its work has stopped. A change that
    /// is [sealed](super::Delivery::idempotency_key) and was not refused may already have reached the server.
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`push`](Self::push) does.
    #[track_caller]
    #[doc(alias = "cancel", alias = "remove")]
    pub fn discard(&self, id: ChangeId) {
        self.send(move |machine| machine.queue.discard(id));
    }

    /// Ends the debounce and the back-offs of the changes that have been pushed so far, so that they are sent now. It
    /// does not override a pause or a [`Failure::busy`](super::Failure::busy).
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`push`](Self::push) does.
    #[track_caller]
    pub fn flush(&self) {
        self.send(|machine| machine.queue.flush());
    }

    /// Closes the outbox. It rejects further pushes and starts no more attempts. It waits at most `patience` for the
    /// attempts that are under way and for the storage, and then drops the storage. Stored changes that have not been
    /// sent stay there for the next start.
    ///
    /// The result lists the changes that could not be stored, in order. Canceling the result does not stop the outbox
    /// from closing. The tables and cells keep their last values.
    #[doc(alias = "shutdown")]
    pub fn close(&self, patience: Duration) -> Deferred<Vec<C>> {
        let (promise, unstored) = Promise::new(&self.control.executor);
        self.control.close(patience, Some(promise));
        unstored
    }

    /// Applies `change` to the machine as a send: in the open transaction, or else in a new one.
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
