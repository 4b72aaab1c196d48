//! How a table whose node has ended keeps its last rows.

use std::{
    cell::RefCell,
    sync::{Arc, Weak},
};

use super::Stage;
use crate::{
    Value,
    engine::{Core, When},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    table::{
        Key,
        storage::{Column, recycle},
    },
};

/// The stages below one source whose nodes have ended, and which still read their last rows from the stages above.
///
/// They copy those rows only when a live stage below the same source is about to change. So closing a whole chain
/// copies little.
#[derive(Default)]
pub(in crate::table) struct Closed {
    stages: Mutex<Vec<Weak<dyn Detach>>>,
    /// Whether `stages` has any entries. It is used only under the graph's lock.
    any: AtomicBool,
}

impl Closed {
    fn add(&self, stage: Weak<dyn Detach>) {
        let mut stages = self.stages.lock();
        if stages.len() == stages.capacity() {
            stages.retain(|stage| stage.strong_count() > 0);
            let len = stages.len();
            stages.reserve(len);
        }
        stages.push(stage);
        self.any.store(true, Relaxed);
    }

    /// Makes each closed stage copy its rows. Call this before writing to any stage below the source.
    #[inline]
    pub(in crate::table) fn detach_all(&self, core: &Core) {
        if self.any.load(Relaxed) {
            self.detach_each(core);
        }
    }

    #[cold]
    fn detach_each(&self, core: &Core) {
        while self.any.load(Relaxed) {
            // The stage stays in the list until it has its copy, since cloning a row may panic.
            let last = self.stages.lock().last().and_then(Weak::upgrade);
            if let Some(stage) = &last {
                stage.detach(core);
            }
            core.discard(last);
            let mut stages = self.stages.lock();
            stages.pop();
            if stages.is_empty() {
                recycle(&mut stages);
                self.any.store(false, Relaxed);
            }
        }
    }
}

impl<K: Key, V: Value> Stage<K, V> {
    /// Records that the stage's node has ended. It runs no user code.
    ///
    /// If something can still read the stage, it will need its own copy of its rows. A stage that has few of its
    /// source's rows copies them at once, since it would otherwise keep all of them in memory after the source has
    /// gone.
    pub(in crate::table) fn close(self: &Arc<Self>, core: &Core) {
        if self.is_source || Arc::strong_count(self) == 1 {
            return;
        }
        let weak = Arc::downgrade(self);
        self.closed.add(weak.clone());
        core.engine().schedule(move |core| {
            let Some(stage) = weak.upgrade() else { return };
            if stage.layout(core).len(core, When::Before) < stage.keys(core).borrow().len() / 4 {
                core.read(|| stage.detach(core));
            }
            core.discard(stage);
        });
    }
}

trait Detach: Send + Sync {
    /// Gives the stage its own copy of its rows, unless it has one.
    fn detach(&self, core: &Core);
}

impl<K: Key, V: Value> Detach for Stage<K, V> {
    /// The rows keep their slots, so any live stages below this one are not affected.
    fn detach(&self, core: &Core) {
        if self.keys.get(core).own.get().is_some() {
            return;
        }
        let rows = self.view(core);
        let (slots, mut values) = (rows.layout.list(core, When::Before), Column::default());
        if self.values.get(core).own.get().is_none() {
            for &slot in &slots {
                values.load(slot, rows.values.at(slot, When::Before).clone());
            }
        }
        let keys = rows.keys.copy_of(&slots);
        self.keys.get(core).own.get_or_init(|| RefCell::new(keys));
        self.values.get(core).own.get_or_init(|| RefCell::new(values));
        rows.layout.detach(&slots);
        core.discard(self.lease.take_input());
    }
}
