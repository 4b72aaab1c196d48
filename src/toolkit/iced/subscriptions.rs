//! Cells, tables and streams as iced's subscriptions. iced tells subscriptions apart by the hash of their handle.

use std::{
    fmt,
    hash::{Hash, Hasher},
    mem,
    sync::Arc,
    task::Poll,
};

use futures::{StreamExt, stream, task::AtomicWaker};
use iced_runtime::futures::Subscription;

use crate::{
    Cell, Key, Stream, Table, Value,
    engine::after_unlock,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    table::Diff,
};

/// If more diffs than this are waiting for iced, they are dropped, and the next message is a reset.
const MOST_WAITING_DIFFS: usize = 4096;

/// Sends the cell's value, and then its newest value after each change. A slow program skips values.
///
/// The first message comes after the first frame, so start your state from [`Cell::sample`].
pub fn cell<T: Value>(cell: &Cell<T>) -> Subscription<T> {
    Subscription::run_with(cell.clone(), |cell| {
        let watch = cell.watch();
        let first = T::clone(&watch.load());
        let changes = stream::unfold(watch, |mut watch| async { Some((T::clone(&*watch.changed().await?), watch)) });
        stream::iter([first]).chain(changes)
    })
}

/// Sends every value that the stream fires while the subscription is active, in order.
pub fn stream<T: Value>(stream: &Stream<T>) -> Subscription<T> {
    Subscription::run_with(stream.clone(), Stream::to_async)
}

/// Sends a [`Diff::Reset`] of the table's rows, and then its diffs. [`Diff::apply`] keeps a `Vec` up to date with them.
///
/// A message holds only whole transactions. A program that falls thousands of diffs behind gets another reset instead.
pub fn table<K: Key, V: Value>(table: &Table<K, V>) -> Subscription<Vec<Diff<K, V>>> {
    Subscription::run_with(table.clone(), |table| {
        // `None` if the diffs have been dropped.
        let waiting = Arc::new(Mutex::new(Some(Vec::new())));
        let (table, wakeups) = (table.clone(), Wakeups::new());
        let listener = table.listen({
            let (waiting, wake) = (waiting.clone(), wakeups.waker());
            move |diffs| {
                let (diffs, mut waiting) = (diffs.to_vec(), waiting.lock());
                if let Some(waiting) = &mut *waiting {
                    waiting.extend(diffs);
                }
                let _dropped = waiting.take_if(|diffs| diffs.len() > MOST_WAITING_DIFFS);
                drop(waiting);
                after_unlock(wake.clone());
            }
        });
        let take = move |()| {
            let _kept = &listener;
            let taken = waiting.lock().as_mut().map(mem::take);
            taken.unwrap_or_else(|| {
                table.graph().read(|| {
                    *waiting.lock() = Some(Vec::new());
                    vec![Diff::Reset(table.sample())]
                })
            })
        };
        wakeups.stream().map(take).filter(|diffs| std::future::ready(!diffs.is_empty()))
    })
}

/// A stream of wake-ups, in which those that have not been read yet count as one.
#[derive(Clone)]
pub(super) struct Wakeups(Arc<Flag>);

struct Flag {
    is_set: AtomicBool,
    reader: AtomicWaker,
}

impl Wakeups {
    pub(super) fn new() -> Self {
        Self(Arc::new(Flag { is_set: AtomicBool::new(false), reader: AtomicWaker::new() }))
    }

    pub(super) fn waker(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let flag = self.0.clone();
        move || {
            flag.is_set.store(true, SeqCst);
            flag.reader.wake();
        }
    }

    pub(super) fn subscription(&self) -> Subscription<()> {
        Subscription::run_with(self.clone(), Self::stream)
    }

    fn stream(&self) -> impl futures::Stream<Item = ()> + use<> {
        let flag = self.0.clone();
        stream::poll_fn(move |cx| {
            flag.reader.register(cx.waker());
            if flag.is_set.swap(false, SeqCst) { Poll::Ready(Some(())) } else { Poll::Pending }
        })
    }
}

/// The address is unique while iced knows the subscription, since its stream holds the flag.
impl Hash for Wakeups {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Wakeups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wakeups").finish_non_exhaustive()
    }
}
