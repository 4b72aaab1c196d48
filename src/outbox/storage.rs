//! Where an outbox keeps what must survive its program.

use std::{collections::BTreeMap, fmt, future::ready, io, sync::Arc};

use crate::{executor::BoxFuture, sync::Mutex};

/// Named values that survive the program.
///
/// One outbox owns a storage, and makes one call at a time. Give each user of your program their own.
///
/// The outbox drops the storage when it has closed. If its patience runs out during a write, it drops that write's
/// future first.
pub trait Storage: Send + 'static {
    /// Returns all that is stored, in any order.
    ///
    /// It is called once, and its caller waits for it. So a storage that reads asynchronously does so when it is opened.
    fn load(&mut self) -> io::Result<Vec<(String, Vec<u8>)>>;

    /// Sets the values that are `Some` and removes those that are `None`, either all of them or none.
    ///
    /// The future is ready once the batch would survive a power cut. After an error, the batch may have been stored or
    /// not. A batch has each name at most once, and may remove a name that is not there.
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
/// While it is not paused, an outbox asks every two seconds which stores are free. It claims one that has been free for
/// ten seconds, sends its changes, and deletes it. If a change there is parked or unreadable, it keeps the store and
/// only lets go of it. It also lets go when it is paused or closed. After an error it tries again later.
///
/// Those changes go apart from the outbox's own: in no order with them, with places of their own, and in none of its
/// tables or streams.
pub trait Siblings: Send + Sync + 'static {
    /// The names of the stores that exist and that no instance holds.
    fn free(&self) -> BoxFuture<'static, io::Result<Vec<String>>>;

    /// Opens a store, which no other instance can then hold until the storage is dropped.
    ///
    /// The answer is `None` if the store is no longer free, or no longer exists.
    fn claim(&self, name: &str) -> BoxFuture<'static, io::Result<Option<Box<dyn Storage>>>>;

    /// Deletes a store. The caller has claimed it, and drops its storage only after the future is ready.
    fn delete(&self, name: &str) -> BoxFuture<'static, io::Result<()>>;
}

/// For a program that chooses its storage as it runs.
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

/// A storage in memory, for tests and for when no other can be opened.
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
