//! The inputs that a pipeline has admitted, as strategies and users see them.

pub(crate) mod id_map;
pub(crate) mod items;
pub(crate) mod snapshot;
pub(crate) mod stopping;
pub(crate) mod view;

use std::{
    any::Any,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
};

use crate::CancelReason;

/// Identifies an item. Ids are unique within a pipeline, are never reused, and are ordered by admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemId(pub(crate) u64);

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The state of an item in a pipeline's [`Items`](crate::pipeline::Items). An item moves down this list, except that a
/// pause sends an item back to `Starting` if its operation has not been called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ItemState {
    /// Its strategy has not started it.
    Queued,
    /// Its strategy has started it, but it is held back by `paused` or a wrapper such as
    /// [`Limit`](crate::strategy::Limit), or is in a batch that has not begun. A strategy also sees this state for the
    /// rest of the transaction in which it starts an item.
    Starting,
    /// Its operation is under way, is to be retried, or waits only for earlier work to stop.
    Running,
}

/// The stage that an item enters in a [`Transition`](crate::pipeline::Transition).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// The item has been admitted, or the pipeline paused before the item's operation was called.
    Waiting,
    /// It is [running](ItemState::Running), or a retry has begun.
    Running,
    /// An attempt has failed, and another will follow.
    Retrying,
    /// It ended with a result.
    Succeeded,
    /// It ended with an error.
    Failed,
    /// It ended with nothing published.
    Canceled(CancelReason),
}

/// Like [`ItemState`], but it splits `Running` in two. The pipeline's ledger derives it from the item's phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Queued,
    Starting,
    /// Waits for earlier work to stop.
    Blocked,
    Begun,
}

const PROGRESS: u8 = 0b11;
const STOPPING: u8 = 0b100;

/// An input that a pipeline has admitted. Clones share the input.
pub struct Item<I> {
    record: Arc<Record<I>>,
    /// The item's progress in the list that holds this copy. A group's list can be ahead of the pipeline's list.
    pub(crate) progress: Progress,
    /// Whether this copy is in a snapshot, and so ignores later changes to `record`.
    frozen: bool,
}

struct Record<I> {
    id: ItemId,
    status: Status,
    input: I,
}

/// The item's progress and its `STOPPING` bit. It is written only under the graph's lock, between calls of the
/// strategy.
enum Status {
    Own(AtomicU8),
    /// The status of the item that this one was mapped from.
    Of(Arc<dyn HasStatus + Send + Sync>),
}

trait HasStatus {
    fn status(&self) -> &AtomicU8;
}

impl<I> HasStatus for Record<I> {
    fn status(&self) -> &AtomicU8 {
        match &self.status {
            Status::Own(status) => status,
            Status::Of(original) => original.status(),
        }
    }
}

impl<I> Item<I> {
    pub(crate) fn new(id: ItemId, input: I) -> Self {
        let record = Arc::new(Record { id, status: Status::Own(AtomicU8::new(0)), input });
        Self { record, progress: Progress::Queued, frozen: false }
    }

    /// Erases the item's type, for code that only needs to drop it.
    pub(crate) fn into_garbage(self) -> Arc<dyn Any>
    where
        I: 'static,
    {
        self.record
    }

    /// The id that identifies the item to a [`Plan`](crate::strategy::Plan) or to [`cancel`](crate::Pipeline::cancel).
    pub fn id(&self) -> ItemId {
        self.record.id
    }

    /// The value that the source fired.
    pub fn input(&self) -> &I {
        &self.record.input
    }

    /// The item's state. In a snapshot, this is the state when the snapshot was taken, and in a strategy it is the
    /// current one. An item that has ended keeps its last state.
    pub fn state(&self) -> ItemState {
        match self.furthest() {
            Progress::Queued => ItemState::Queued,
            Progress::Starting => ItemState::Starting,
            Progress::Blocked | Progress::Begun => ItemState::Running,
        }
    }

    /// Whether an attempt has started for the item. This is still false for a running item that waits for earlier work
    /// to stop.
    pub fn has_begun(&self) -> bool {
        self.furthest() == Progress::Begun
    }

    /// Whether the item has ended and its work has not stopped yet. If so, the strategy receives it again in
    /// `on_stopped`.
    pub fn is_stopping(&self) -> bool {
        !self.frozen && self.record.status().load(Relaxed) & STOPPING != 0
    }

    /// The same item with another input, for a wrapped strategy.
    pub fn map<J>(&self, convert: impl FnOnce(&I) -> J) -> Item<J>
    where
        I: Send + Sync + 'static,
    {
        let record = Record { id: self.id(), status: Status::Of(self.record.clone()), input: convert(self.input()) };
        Item { record: Arc::new(record), progress: self.progress, frozen: self.frozen }
    }

    fn furthest(&self) -> Progress {
        const ALL: [Progress; 4] = [Progress::Queued, Progress::Starting, Progress::Blocked, Progress::Begun];
        let recorded = if self.frozen { 0 } else { self.record.status().load(Relaxed) & PROGRESS };
        self.progress.max(ALL[usize::from(recorded)])
    }

    /// Makes this copy's progress visible to all other copies of the item.
    pub(crate) fn record_progress(&self) {
        self.record.status().store(self.progress as u8, Relaxed);
    }

    pub(crate) fn record_stopping(&self, stopping: bool) {
        self.record.status().store(self.progress as u8 | if stopping { STOPPING } else { 0 }, Relaxed);
    }

    pub(crate) fn frozen_at(&self, progress: Progress) -> Self {
        Self { record: self.record.clone(), progress, frozen: true }
    }

    pub(crate) fn frozen(&self) -> Self {
        self.frozen_at(self.furthest())
    }
}

/// An [`Item`] of any type.
pub(crate) type AnyItem = Arc<dyn Any + Send + Sync>;

impl<I: Send + Sync + 'static> Item<I> {
    /// Panics unless `item` is an `Item<I>`.
    pub(crate) fn downcast(item: &dyn Any) -> &Self {
        item.downcast_ref().expect("an item does not have its pipeline's type")
    }

    pub(crate) fn erase(&self) -> AnyItem {
        self.record.clone()
    }

    pub(crate) fn restore(item: AnyItem) -> Self {
        let record = item.downcast().expect("an item does not have its pipeline's type");
        Self { record, progress: Progress::Queued, frozen: false }
    }

    pub(crate) fn input_of(item: &AnyItem) -> &I {
        &item.downcast_ref::<Record<I>>().expect("an item does not have its pipeline's type").input
    }
}

impl<I> Clone for Item<I> {
    fn clone(&self) -> Self {
        Self { record: self.record.clone(), ..*self }
    }
}

impl<I: fmt::Debug> fmt::Debug for Item<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Item")
            .field("id", &self.id())
            .field("state", &self.state())
            .field("input", self.input())
            .finish()
    }
}
