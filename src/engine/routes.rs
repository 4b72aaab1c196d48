//! Routing by key: running only the readers of the keys that a transaction concerns, however many others there are.
//!
//! The routing node has [`Role::ROUTES`](super::Role::ROUTES), and calls [`Routes::wake`] as it runs. Each reader has
//! that node as an input, and holds a [`Route`].

use std::{collections::BTreeMap, sync::Arc};

use super::{Core, WeakNode};
use crate::sync::Mutex;

/// The readers of one routing node.
///
/// It knows keys only by their hashes, so that no user code runs under its lock. A reader that is woken must therefore
/// check that the key is the one that it reads.
#[derive(Default)]
pub(crate) struct Routes(Mutex<Readers>);

#[derive(Default)]
struct Readers {
    /// The readers, sorted by hash and then in the order in which they were added.
    by_hash: BTreeMap<(u64, u64), WeakNode>,
    serial: u64,
}

/// A reader's entry, which is removed when this is dropped.
pub(crate) struct Route(Arc<Routes>, (u64, u64));

impl Routes {
    pub(crate) fn add(self: &Arc<Self>, hash: impl Into<u64>, reader: &WeakNode) -> Route {
        let readers = &mut *self.0.lock();
        readers.serial += 1;
        let entry = (hash.into(), readers.serial);
        readers.by_hash.insert(entry, reader.clone());
        Route(self.clone(), entry)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.lock().by_hash.is_empty()
    }

    /// Schedules the readers of these hashes to run in the open transaction. The iterator must run no user code.
    pub(crate) fn wake(&self, core: &Core, hashes: impl IntoIterator<Item = impl Into<u64>>) {
        let readers = self.0.lock();
        for hash in hashes {
            let hash = hash.into();
            for (_, reader) in readers.by_hash.range((hash, 0)..).take_while(|((other, _), _)| *other == hash) {
                core.wake(reader);
            }
        }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.0.0.lock().by_hash.remove(&self.1);
    }
}
