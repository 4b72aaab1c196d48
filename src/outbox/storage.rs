//! The traits for an outbox's storage, and a storage in memory.

use std::{collections::BTreeMap, fmt, future::ready, io, sync::Arc};

use crate::{executor::BoxFuture, sync::Mutex};

/// A durable key-value store for an outbox. Implement it to keep changes somewhere other than SQLite or IndexedDB.
///
/// One outbox owns a storage, and makes one call at a time. Give each user of your program a separate storage.
///
/// The outbox drops the storage when it has closed. If `close` runs out of time during a write, the outbox drops that
/// write's future first.
///
/// # The stored format
///
/// This is version 1 of the format, which later releases will still open. Each value is JSON.
///
/// - `format` is `{"seltzer_outbox":1}`. The outbox refuses a storage that has a higher version, or that has other
///   values but not this one, and leaves it unchanged.
/// - `change/ID` has the fields `keys`, `needs` and `change`. A sealed change also has `idempotency_key`, and a parked
///   one has the reason in `parked`. `ID` has 20 digits, and gives the order of the changes.
/// - `replica/NAME/cursor` is the cursor of a stored replica.
/// - `replica/NAME/row/KEY` is a row of a stored replica, where `KEY` is JSON. Its field `confirmed` is
///   `{"row":[version,value]}` or `{"gone":version}`. If news of the row is waiting for an answer, the field `waiting`
///   is a pair of `"feed"` or `"request"`, and the news in the same form.
pub trait Storage: Send + 'static {
    /// Returns all that is stored, in any order.
    ///
    /// The outbox calls this once, and blocks until it returns. So a storage that reads asynchronously must read its
    /// values earlier, when it is opened.
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>>;

    /// Sets the values that are `Some` and removes those that are `None`. The write must be atomic.
    ///
    /// The future must not succeed until the batch would survive a power cut. After an error, the batch may or may not
    /// have been stored. A batch has each name at most once, and may remove a name that does not exist.
    ///
    /// It is called on the graph's executor, so it must not block.
    fn write(&mut self, batch: Vec<(String, Option<Vec<u8>>)>) -> BoxFuture<'static, io::Result<()>>;

    /// The stores of other instances of this program, if each instance has its own, as the tabs of a browser do.
    ///
    /// The outbox then also sends the changes that those instances have left behind. The default is `None`.
    fn siblings(&self) -> Option<Arc<dyn Siblings>> {
        None
    }
}

/// The stores of a program's other instances. See [`Storage::siblings`].
///
/// While it is not paused, an outbox asks every two seconds which stores are free. When a store has been free for ten
/// seconds, the outbox claims it, sends its changes, and deletes it. If the store has a parked or unreadable change,
/// the outbox releases it without deleting it. The outbox also releases a store when it is paused or closed. After an
/// error it tries again later.
///
/// Those changes are sent separately from the changes that were pushed to this outbox. There is no order between the
/// two sets, each store has its own concurrency limit, and its changes do not appear in the outbox's tables or streams.
pub trait Siblings: Send + Sync + 'static {
    /// The names of the stores that exist and that no instance holds.
    fn free(&self) -> BoxFuture<'static, io::Result<Vec<String>>>;

    /// Opens a store, which no other instance can then hold until the storage is dropped.
    ///
    /// The result is `None` if the store is no longer free, or no longer exists.
    fn claim(&self, name: &str) -> BoxFuture<'static, io::Result<Option<Box<dyn Storage>>>>;

    /// Deletes a store. The caller has claimed it, and drops its storage only after the future is ready.
    fn delete(&self, name: &str) -> BoxFuture<'static, io::Result<()>>;
}

/// Lets a program choose its storage at run time.
impl Storage for Box<dyn Storage> {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        (**self).load()
    }

    fn write(&mut self, batch: Vec<(String, Option<Vec<u8>>)>) -> BoxFuture<'static, io::Result<()>> {
        (**self).write(batch)
    }

    fn siblings(&self) -> Option<Arc<dyn Siblings>> {
        (**self).siblings()
    }
}

/// A storage in memory, for tests, or as a fallback when no other storage can be opened. It does not survive a crash.
///
/// Clones share their values. So closing an outbox, and opening a new one on a clone, acts as a restart.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl Memory {
    /// An empty storage.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Storage for Memory {
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>> {
        Ok(self.0.lock().iter().map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    fn write(&mut self, batch: Vec<(String, Option<Vec<u8>>)>) -> BoxFuture<'static, io::Result<()>> {
        let mut values = self.0.lock();
        for (name, value) in batch {
            match value {
                Some(value) => values.insert(name, value),
                None => values.remove(&name),
            };
        }
        Box::pin(ready(Ok(())))
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("values", &self.0.lock().len()).finish()
    }
}
