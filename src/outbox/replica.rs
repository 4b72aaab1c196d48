//! A table of the server's rows, with the pending changes laid over it.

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

/// Takes a replica's options. Made by [`OutboxBuilder::replica`].
#[must_use = "nothing happens until `build` is called"]
pub struct ReplicaBuilder<'a, C: Change, K, V> {
    outbox: &'a mut OutboxBuilder<C>,
    definition: Definition<C, K, V>,
}

impl<C: Change> OutboxBuilder<C> {
    /// A table of the server's rows, with the pending changes laid over it.
    ///
    /// `edit` says what a change does to the table, as for [`Table::overlay`]: with `insert`, `extend`, `update` and
    /// `remove` only. It may name any row, and not just the change's keys. An outbox can have any number of replicas.
    ///
    /// If `edit` panics at a change that the user gives to the outbox, that transaction fails. At a change that was
    /// loaded or rebased, the panic goes to the graph's `on_panic`, and the change edits nothing.
    pub fn replica<K: Key, V: Value>(
        &mut self,
        edit: impl Fn(&C) -> Edit<K, V> + Send + Sync + 'static,
    ) -> ReplicaBuilder<'_, C, K, V> {
        ReplicaBuilder { outbox: self, definition: Definition { edit: Arc::new(edit), answered: None, codec: None } }
    }
}

impl<C: Change, K: Key, V: Value> ReplicaBuilder<'_, C, K, V> {
    /// Gives the server's rows after a change, from its answer.
    ///
    /// A row of the change's edit that this leaves out takes that edit, and keeps its version. So do all of them if this
    /// is not given, or if it panics.
    pub fn answered(mut self, news: impl Fn(&C, &C::Answer) -> News<K, V> + Send + Sync + 'static) -> Self {
        self.definition.answered = Some(Arc::new(news));
        self
    }

    /// Keeps the rows and the cursor in the outbox's storage, so that the next start has them with no network.
    ///
    /// Only the rows that change are written. Rows that a later release cannot decode are dropped, and the cursor with
    /// them, so that the program fetches again.
    ///
    /// # Panics
    ///
    /// If `name` has a `/` in it, or is the name of another of this outbox's replicas.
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

    /// Makes the replica. It has its stored rows and the stored changes at once.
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
            // The user's code runs as an operator's function, so that it cannot send while the machine is borrowed.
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

/// Returns its index among the machine's replicas.
fn add_replica<C: Change, K: Key, V: Value>(machine: &mut Machine<C>, definition: Definition<C, K, V>) -> usize {
    let state = ReplicaState::open(definition, &mut machine.stored_replicas, &machine.queue, &mut machine.panics);
    machine.replicas.push(Box::new(state));
    machine.replicas.len() - 1
}

fn state_of<C: Change, K: Key, V: Value>(machine: &mut Machine<C>, index: usize) -> &mut ReplicaState<C, K, V> {
    let state: &mut dyn Any = &mut *machine.replicas[index];
    state.downcast_mut().expect("a replica has the types that it was built with")
}

/// The server's rows, with an outbox's pending changes laid over them. Made by [`OutboxBuilder::replica`].
///
/// It is a handle, and cheap to clone. It and its tables keep the outbox alive.
///
/// # Which news wins
///
/// No change is shown twice, and older news takes none back:
///
/// - A row is never replaced by a lower version, and a deleted row is not brought back by one. For that, a replica keeps
///   the version of each deleted row until [`clear`](Self::clear).
/// - At equal versions the later news wins.
/// - News of a row waits while a change that edits the row is [sealed](super::Delivery::idempotency_key) and not parked,
///   since the news may or may not include that change. This holds for the answers of other changes too. What
///   [`receive`](Self::receive) brought counts as later than the answer that it waited for.
/// - When a change succeeds, the confirmed rows take its answer. A row of its edit that the answer lacks, or whose news
///   must wait, takes the edit itself and keeps its version.
///
/// There are two exceptions. A row that the replica has never had also shows its news at once, since a change that
/// counts twice for a while is better than a hidden row. And if answers have no versions, a row can be wrong until its
/// next news.
pub struct Replica<K, V> {
    rows: Table<K, V>,
    confirmed: Table<K, V>,
    cursor: Cell<Option<String>>,
    refreshes: Arc<AtomicU64>,
    sink: Arc<dyn AnySink<K, V>>,
}

impl<K: Key, V: Value> Replica<K, V> {
    /// What the user sees: the [`confirmed`](Self::confirmed) rows after the edit of every pending change, in the order
    /// of pushing. The order of the rows is not promised, so sort them.
    pub fn rows(&self) -> Table<K, V> {
        self.rows.clone()
    }

    /// What the server has said.
    pub fn confirmed(&self) -> Table<K, V> {
        self.confirmed.clone()
    }

    /// Where to resume the server's feed: the latest [cursor](News::cursor) that news has had.
    pub fn cursor(&self) -> Cell<Option<String>> {
        self.cursor.clone()
    }

    /// Takes some rows from a feed. It does nothing once the outbox has ended.
    ///
    /// # Panics
    ///
    /// It is a send, and panics as [`Outbox::push`] does.
    #[track_caller]
    pub fn receive(&self, news: News<K, V>) {
        let now = self.refreshes.load(SeqCst);
        self.sink.send(Box::new(move |rows| rows.receive(news, now)));
    }

    /// Takes all rows from a fetch, and removes the rows that it lacks. If the fetch fails, nothing changes.
    ///
    /// The fetched rows count as being as old as the fetch's beginning, which is this future's first poll. So they yield
    /// to news and answers that have come since, unless they have a higher version. They are ignored if a later
    /// `refresh` or a [`clear`](Self::clear) has been taken meanwhile.
    ///
    /// A row that the fetch only lacks has no version to compare, so a late answer can bring it back until the feed or
    /// the next refresh tells of its deletion. If the feed goes on from this fetch, list deleted rows as
    /// [`gone`](News::gone).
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

    /// Forgets all that the server has said, with its versions and the cursor, as after its restore from a backup. The
    /// pending changes stay.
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

/// Sends to a replica, without naming the type of its outbox's changes.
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
