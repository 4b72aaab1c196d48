//! Decides when a stage's rows are freed.
//!
//! A stage reads through links to the stages above it, and those links can never be cut, since a reader may have
//! borrowed through them. So the links do not decide how long rows live. Each stage has a [`Lease`], which holds the
//! lease of its input for as long as it really reads that. Rows are freed with their stage's lease.

use std::{
    any::Any,
    cell::RefCell,
    mem::ManuallyDrop,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use super::{Part, Shared};
use crate::{
    Value,
    engine::{Engine, after_unlock},
    sync::{Mutex, thread_local},
    table::{
        Key,
        layout::Layout,
        storage::{Column, Keys},
    },
};

pub(in crate::table) struct Lease {
    /// The stage's [`Parts`]. It is `None` only while the lease is being dropped.
    parts: Option<Box<dyn Any + Send + Sync>>,
    input: Mutex<Option<Arc<Lease>>>,
}

pub(super) struct Parts<K: Key, V: Value> {
    pub(super) engine: Arc<Engine>,
    pub(super) layout: Shared<Layout>,
    pub(super) keys: Shared<Part<Keys<K>>>,
    pub(super) values: Shared<Part<Column<V>>>,
}

impl Lease {
    pub(super) fn new<K: Key, V: Value>(parts: Parts<K, V>, input: Option<Arc<Lease>>) -> Arc<Self> {
        Arc::new(Self { parts: Some(Box::new(parts)), input: Mutex::new(input) })
    }

    /// Gives up the input's lease, once the stage has its own copy of its rows.
    pub(super) fn take_input(&self) -> Option<Arc<Lease>> {
        self.input.lock().take()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        drop_without_deep_recursion((self.parts.take(), self.take_input()));
    }
}

impl<K: Key, V: Value> Drop for Parts<K, V> {
    /// Closed stages below may still have links to these parts, which they no longer follow. Those links would keep the
    /// rows in memory, so this empties the parts.
    fn drop(&mut self) {
        if Arc::strong_count(&self.layout) > 1 {
            let (layout, keys, values) = (self.layout.clone(), self.keys.clone(), self.values.clone());
            self.engine.schedule_without_waiting(move |core| {
                layout.get(core).clear();
                let rows = (keys.get(core).own.get().map(RefCell::take), values.get(core).own.get().map(RefCell::take));
                after_unlock(|| drop(rows));
            });
        }
    }
}

/// How deeply drops are nested on this thread, and the values whose drops were postponed because they were too deep.
#[derive(Default)]
struct Drops {
    depth: u32,
    /// This list has no destructor, so it can still be used in the destructors of other thread-locals. It is empty
    /// between drops.
    postponed: ManuallyDrop<Vec<Box<dyn Any>>>,
}

/// Drops `value` now or, if drops are nested too deeply, before the outermost call returns. So a long chain of tables,
/// or deeply nested tables, cannot overflow the stack.
fn drop_without_deep_recursion(value: impl Any) {
    const DEEPEST: u32 = 16;
    thread_local! {
        static DROPS: RefCell<Drops> = const { RefCell::new(Drops { depth: 0, postponed: ManuallyDrop::new(Vec::new()) }) };
    }

    let depth = DROPS.with(|drops| drops.borrow().depth);
    if depth == DEEPEST {
        return DROPS.with(|drops| drops.borrow_mut().postponed.push(Box::new(value)));
    }
    DROPS.with(|drops| drops.borrow_mut().depth = depth + 1);
    let mut outcome = catch_unwind(AssertUnwindSafe(|| drop(value)));
    if depth == 0 {
        while let Some(next) = DROPS.with(|drops| drops.borrow_mut().postponed.pop()) {
            outcome = outcome.and(catch_unwind(AssertUnwindSafe(|| drop(next))));
        }
        DROPS.with(|drops| *drops.borrow_mut().postponed = Vec::new());
    }
    DROPS.with(|drops| drops.borrow_mut().depth = depth);
    if let Err(panic) = outcome {
        resume_unwind(panic);
    }
}

/// Drops a chain of links in a loop, from `next` up to the first that something else still holds.
pub(in crate::table) fn unlink<T>(mut next: Option<Shared<T>>, input: impl Fn(&mut T) -> Option<Shared<T>>) {
    while let Some(last_link) = next.and_then(Arc::into_inner) {
        next = input(&mut last_link.into_inner());
    }
}
