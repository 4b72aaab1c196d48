//! A table of the server's rows, with the pending changes applied on top.

mod news;
mod saving;
mod server_rows;
mod state;

use std::{
    any::Any,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

pub use news::News;
use serde::{Serialize, de::DeserializeOwned};
pub(super) use state::AnyReplica;

use self::{
    saving::Codec,
    server_rows::ServerRows,
    state::{Definition, ReplicaState, Update},
};
use super::{Change, Outbox, OutboxBuilder, machine::Machine};
use crate::{Cell, Key, Stream, Table, Value, table::Edit};

/// Sets a replica's options. Made by [`OutboxBuilder::replica`].
#[must_use = "nothing happens until `build` is called"]
pub struct ReplicaBuilder<'a, C: Change, K, V> {
    outbox: &'a mut OutboxBuilder<C>,
    definition: Definition<C, K, V>,
}

impl<C: Change> OutboxBuilder<C> {
    /// Adds a [`Replica`]: a table of the server's rows, with the pending changes applied on top. An outbox can have
    /// any number of replicas.
    ///
    /// `edit` returns what a change does to the table. As for [`Table::overlay`], the edit may use only `insert`,
    /// `extend`, `update` and `remove`. It may name any row, not just the change's keys.
    ///
    /// If `edit` panics on a change that is being pushed or replaced, that transaction fails. If it panics on a change
    /// that was loaded or rebased, the panic goes to the graph's `on_panic`, and the change edits no row.
    pub fn replica<K: Key, V: Value>(
        &mut self,
        edit: impl Fn(&C) -> Edit<K, V> + Send + Sync + 'static,
    ) -> ReplicaBuilder<'_, C, K, V> {
        ReplicaBuilder { outbox: self, definition: Definition { edit: Arc::new(edit), on_answer: None, codec: None } }
    }
}

impl<C: Change, K: Key, V: Value> ReplicaBuilder<'_, C, K, V> {
    /// Sets the function that reads the server's rows from the answer to a change.
    ///
    /// If the change edits a row that this function leaves out, the replica applies the edit to its confirmed row, and
    /// keeps the row's version. It does that for all the change's rows if you set no function, or if it panics.
    pub fn answered(mut self, news: impl Fn(&C, &C::Answer) -> News<K, V> + Send + Sync + 'static) -> Self {
        self.definition.on_answer = Some(Arc::new(news));
        self
    }

    /// Keeps the rows and the cursor in the outbox's storage, so that the program has them at its next start, even
    /// offline.
    ///
    /// Only the rows that change are written. If a later release cannot decode a row, the replica drops that row and
    /// its cursor, so that the program fetches the rows again.
    ///
    /// # Panics
    ///
    /// If `name` contains a `/`, or if another replica of this outbox has the same name.
    #[track_caller]
    #[doc(alias = "persist")]
    pub fn stored(mut self, name: &str) -> Self
    where
        K: Serialize + DeserializeOwned,
        V: Serialize + DeserializeOwned,
    {
        assert!(!name.contains('/'), "the name of a stored replica cannot have a `/` in it, and {name:?} does");
        let is_taken = self.outbox.stored_replicas.contains_key(name);
        assert!(!is_taken, "each stored replica needs a name of its own, and this outbox already has {name:?}");
        self.definition.codec = Some(Codec::new(name));
        self
    }

    /// Builds the replica. It starts with its stored rows, with the stored changes applied on top.
    #[track_caller]
    pub fn build(self) -> Replica<K, V> {
        let Self { outbox: builder, definition } = self;
        if let Some(codec) = &definition.codec {
            let definition = definition.clone();
            let add = move |machine: &mut Machine<C>| _ = add_replica(machine, definition.clone());
            builder.stored_replicas.insert(codec.name.clone(), Box::new(add));
        }
        let outbox = &builder.outbox;
        outbox.control.engine.transaction(|core| {
            // Run user code as an operator's function, so that it cannot send while the machine is borrowed.
            let (index, confirmed, edits, cursor, refreshes) = core.function(|| {
                let mut machine = outbox.shared.get(core).machine.borrow_mut();
                let index = add_replica(&mut machine, definition);
                machine.panics.report(core.engine());
                let state = state_of::<C, K, V>(&mut machine, index);
                let confirmed =
                    part::<C, K, V, _>(outbox, index, |update| &update.confirmed).to_table(state.confirmed());
                let edits = part::<C, K, V, _>(outbox, index, |update| &update.edits).to_table(state.edits());
                let cursor =
                    part::<C, K, V, _>(outbox, index, |update| &update.cursor).hold(state.server.cursor().clone());
                (index, confirmed, edits, cursor, state.refreshes.clone())
            });
            let sink = Arc::new(ReplicaSink { outbox: outbox.clone(), index });
            Replica { rows: confirmed.overlay(&edits), confirmed, cursor, refreshes, sink }
        })
    }
}

/// A stream of one part of what each transaction does to a replica.
#[track_caller]
fn part<C: Change, K: Key, V: Value, T: Value>(
    outbox: &Outbox<C>,
    index: usize,
    part: fn(&Update<K, V>) -> &Option<T>,
) -> Stream<T> {
    outbox.updates.part(move |update| part(update.replica(index)?).as_ref())
}

/// Adds a replica to the machine, and returns its index there.
fn add_replica<C: Change, K: Key, V: Value>(machine: &mut Machine<C>, definition: Definition<C, K, V>) -> usize {
    let state = ReplicaState::open(definition, &mut machine.stored_replicas, &machine.queue, &mut machine.panics);
    machine.replicas.push(Box::new(state));
    machine.replicas.len() - 1
}

fn state_of<C: Change, K: Key, V: Value>(machine: &mut Machine<C>, index: usize) -> &mut ReplicaState<C, K, V> {
    let state: &mut dyn Any = &mut *machine.replicas[index];
    state.downcast_mut().expect("a replica does not have the types that it was built with")
}

/// A table of the server's rows, with an outbox's pending changes applied on top. Made by [`OutboxBuilder::replica`].
///
/// It is a handle, and cheap to clone. The replica and its tables keep the outbox alive.
///
/// # Which news wins
///
/// [`News`] may arrive late, twice or in any order. The replica never shows a change twice, and never lets older news
/// undo a change:
///
/// - A lower version never replaces a row, and never brings a deleted row back. To ensure that, the replica keeps the
///   version of each deleted row until you call [`clear`](Self::clear).
/// - If the versions are equal, the news that arrives later wins.
/// - While a change that edits a row is [sealed](super::Delivery::idempotency_key) and not parked, news of that row
///   waits, because it may or may not include the change. That also applies to news from the answers of other changes.
///   News from [`receive`](Self::receive) counts as later than the answer that it waited for.
/// - When a change succeeds, the rows of its answer become confirmed. If the answer leaves out a row that the change
///   edits, or if news of that row still has to wait, the edit is applied to the confirmed row, which keeps its
///   version.
///
/// There are two exceptions:
///
/// - News of a row that the replica has never had is shown at once, even if it would otherwise wait. A change may then
///   count twice for a while, which is better than hiding the row.
/// - If answers have no versions, a row can be wrong until the next news of it arrives.
pub struct Replica<K, V> {
    rows: Table<K, V>,
    confirmed: Table<K, V>,
    cursor: Cell<Option<String>>,
    refreshes: Arc<AtomicU64>,
    sink: Arc<dyn AnySink<K, V>>,
}

impl<K: Key, V: Value> Replica<K, V> {
    /// The rows to show to the user: the [`confirmed`](Self::confirmed) rows, with the edits of all pending changes
    /// applied in the order in which they were pushed. The rows are in no particular order, so sort them.
    pub fn rows(&self) -> Table<K, V> {
        self.rows.clone()
    }

    /// The rows as the server has reported them, without the pending changes.
    pub fn confirmed(&self) -> Table<K, V> {
        self.confirmed.clone()
    }

    /// The position at which to resume the server's feed: the latest [cursor](News::cursor) that came with any news. If
    /// it is `None`, call [`refresh`](Self::refresh) first.
    pub fn cursor(&self) -> Cell<Option<String>> {
        self.cursor.clone()
    }

    /// Applies news of some rows, such as an event from the server's feed. It does nothing once the outbox has ended.
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`Outbox::push`] does.
    #[track_caller]
    pub fn receive(&self, news: News<K, V>) {
        let now = self.refreshes.load(SeqCst);
        self.sink.send(Box::new(move |rows| rows.receive(news, now)));
    }

    /// Calls `fetch` for all the rows, applies them, and removes the rows that the result lacks. If the fetch fails,
    /// nothing changes.
    ///
    /// The fetched rows count as being from the time when the fetch started, which is this future's first poll. So news
    /// and answers that have arrived since then win, unless the fetched row has a higher version. The whole result is
    /// ignored if a later `refresh` or a [`clear`](Self::clear) has been applied in the meantime.
    ///
    /// A row that is merely missing from the result has no version to compare. So a late answer can bring it back,
    /// until the feed or the next refresh reports its deletion. If the feed resumes from this fetch, list the deleted
    /// rows as [`gone`](News::gone).
    ///
    /// # Panics
    ///
    /// It ends with a send, and panics as [`Outbox::push`] does.
    #[doc(alias = "reload", alias = "refetch")]
    pub async fn refresh<E, Fut>(&self, fetch: impl FnOnce() -> Fut) -> Result<(), E>
    where
        Fut: Future<Output = Result<News<K, V>, E>>,
    {
        let number = self.refreshes.fetch_add(1, SeqCst) + 1;
        let news = fetch().await?;
        self.sink.send(Box::new(move |rows| rows.refresh(news, number)));
        Ok(())
    }

    /// Forgets the confirmed rows, their versions and the cursor. The pending changes stay. Use it when the server has
    /// been restored from a backup.
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`Outbox::push`] does.
    #[track_caller]
    pub fn clear(&self) {
        let now = self.refreshes.load(SeqCst);
        self.sink.send(Box::new(move |rows| rows.clear(now)));
    }
}

type RowsChange<K, V> = Box<dyn FnOnce(&mut ServerRows<K, V>) + Send>;

/// Sends to a replica. The trait hides the outbox's `Change` type, so that `Replica` needs no parameter for it.
trait AnySink<K, V>: Send + Sync {
    #[track_caller]
    fn send(&self, change: RowsChange<K, V>);
}

struct ReplicaSink<C: Change> {
    outbox: Outbox<C>,
    index: usize,
}

impl<C: Change, K: Key, V: Value> AnySink<K, V> for ReplicaSink<C> {
    fn send(&self, change: RowsChange<K, V>) {
        let index = self.index;
        self.outbox.send(move |machine| change(&mut state_of::<C, K, V>(machine, index).server));
    }
}

impl<K, V> Clone for Replica<K, V> {
    fn clone(&self) -> Self {
        Self {
            rows: self.rows.clone(),
            confirmed: self.confirmed.clone(),
            cursor: self.cursor.clone(),
            refreshes: self.refreshes.clone(),
            sink: self.sink.clone(),
        }
    }
}

impl<K, V> fmt::Debug for Replica<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replica").field("rows", &self.rows).finish_non_exhaustive()
    }
}

impl<C: Change, K, V> fmt::Debug for ReplicaBuilder<'_, C, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stored = self.definition.codec.as_ref().map(|codec| &codec.name);
        f.debug_struct("ReplicaBuilder").field("stored", &stored).finish_non_exhaustive()
    }
}
