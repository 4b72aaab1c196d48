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

/// Unique within a pipeline, never reused, and ordered by admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemId(pub(crate) u64);

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where an item is among a pipeline's [`Items`](crate::pipeline::Items). It moves down this list, except that a pause
/// sends an item back to `Starting` if its operation has not been called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ItemState {
    /// Its strategy has not started it.
    Queued,
    /// Started by its strategy, but held back by `paused` or a wrapper such as [`Limit`](crate::strategy::Limit), or
    /// in a batch that has not begun. A strategy also sees this for the rest of the instant in which it starts an item.
    Starting,
    /// Its operation is under way, is to be retried, or waits only for earlier work to stop.
    Running,
}

/// What an item has come to, in a [`Transition`](crate::pipeline::Transition).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// It has been admitted, or a pause has come before its operation was called.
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

/// [`ItemState`], with `Running` told apart. It is what an item shows of its phase, which its pipeline's ledger owns.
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
    /// How far the item has come in the list that this copy is in, which can be ahead of the pipeline's.
    pub(crate) progress: Progress,
    /// In a snapshot it no longer follows the record.
    frozen: bool,
}

struct Record<I> {
    id: ItemId,
    status: Status,
    input: I,
}

/// Written only under the graph's lock, between calls of the strategy.
enum Status {
    Own(AtomicU8),
    /// That of the item which this one was mapped from.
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

    /// The input and nothing else, for code that drops it without knowing its type.
    pub(crate) fn into_garbage(self) -> Arc<dyn Any>
    where
        I: 'static,
    {
        self.record
    }

    /// What names it to a [`Plan`](crate::strategy::Plan) or to [`cancel`](crate::Pipeline::cancel).
    pub fn id(&self) -> ItemId {
        self.record.id
    }

    /// The value that the source fired.
    pub fn input(&self) -> &I {
        &self.record.input
    }

    /// Its state when the snapshot was taken, or, in a strategy, now. An item that has ended keeps its last state.
    pub fn state(&self) -> ItemState {
        match self.furthest() {
            Progress::Queued => ItemState::Queued,
            Progress::Starting => ItemState::Starting,
            Progress::Blocked | Progress::Begun => ItemState::Running,
        }
    }

    /// Whether its operation has been let go. A running item has not while it waits for earlier work to stop.
    pub fn has_begun(&self) -> bool {
        self.furthest() == Progress::Begun
    }

    /// Whether it ended before its work had stopped. If so, a strategy hears of it again in `on_stopped`.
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

    /// Shows this copy's progress in all the others.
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
    pub(crate) fn erase(&self) -> AnyItem {
        self.record.clone()
    }

    pub(crate) fn restore(item: AnyItem) -> Self {
        let record = item.downcast().expect("an item has its pipeline's type");
        Self { record, progress: Progress::Queued, frozen: false }
    }

    pub(crate) fn input_of(item: &AnyItem) -> &I {
        &item.downcast_ref::<Record<I>>().expect("an item has its pipeline's type").input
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
