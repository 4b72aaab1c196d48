//! Reading a cell without the graph's lock.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use arc_swap::ArcSwapOption;
use event_listener::Event;

use super::Cell;
use crate::{
    Value,
    engine::{Core, Cx, Fire, Handle, Input, Operator, Role, When, after_unlock},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

/// A cell's last committed value, for threads that must not wait: a renderer, an operation or another graph.
///
/// A watch keeps its cell alive. Two watches are updated one after the other, so a reader can see one new value and one
/// old one. To read several cells as of the same transaction, watch a [`lift`](Cell::lift) of them.
///
/// ```
/// let (input, count) = seltzer::Graph::new().cell_sink(0);
/// let mut watch = count.watch();
///
/// std::thread::spawn(move || input.send(1));
/// assert_eq!(futures::executor::block_on(watch.changed()), Some(1.into()));
/// assert_eq!(*watch.load(), 1);
/// ```
#[must_use = "a watch does nothing unless it is read"]
pub struct Watch<T> {
    /// This field is dropped before `node`. The node then drops the last value in a sweep, which never recurses.
    shared: Arc<Shared<T>>,
    node: Handle<()>,
    /// The value that `changed` last returned. The weak reference keeps a later value from getting the same address.
    seen: Weak<T>,
}

struct Shared<T> {
    /// This is empty while the cell depends on an open loop.
    value: ArcSwapOption<T>,
    ended: AtomicBool,
    changes: Event,
}

impl<T: Value> Cell<T> {
    /// Returns a [`Watch`], through which any thread can read this cell without taking the graph's lock. Each update
    /// clones the value once.
    #[track_caller]
    pub fn watch(&self) -> Watch<T> {
        let shared =
            Arc::new(Shared { value: ArcSwapOption::empty(), ended: AtomicBool::new(false), changes: Event::new() });
        let origin = std::panic::Location::caller();
        self.0.engine().transaction(|core| {
            let publisher = Publisher { shared: shared.clone(), spare: None };
            let node = core.add(origin, Role::CELL | Role::ENDS_WITH_INPUT, self.0.trigger(), publisher);
            let seen = shared.value.load().as_ref().map_or_else(Weak::new, Arc::downgrade);
            Watch { node, shared, seen }
        })
    }
}

impl<T: Value> Watch<T> {
    /// Returns the last committed value. It never waits for a transaction.
    ///
    /// # Panics
    ///
    /// Panics if the cell depends on a loop that has not been closed.
    #[track_caller]
    pub fn load(&self) -> Arc<T> {
        self.shared.value.load_full().expect("the watched cell has no value, because its loop has not been closed")
    }

    /// Waits until the cell is updated, and returns the newest value. It returns at once if there has been an update
    /// since the last call returned, or since the watch was made.
    ///
    /// It returns `None` once the cell is disconnected and its last value has been returned.
    pub async fn changed(&mut self) -> Option<Arc<T>> {
        loop {
            let change = self.shared.changes.listen();
            let ended = self.shared.ended.load(SeqCst);
            match self.shared.value.load_full() {
                Some(value) if Arc::as_ptr(&value) != self.seen.as_ptr() => {
                    self.seen = Arc::downgrade(&value);
                    return Some(value);
                }
                _ if ended => return None,
                _ => change.await,
            }
        }
    }
}

struct Publisher<T: Value> {
    shared: Arc<Shared<T>>,
    /// Holds the new value until the commit, and the old value after it.
    spare: Option<Arc<T>>,
}

impl<T: Value> Publisher<T> {
    fn announce(&self) {
        if self.shared.changes.total_listeners() > 0 {
            let shared = self.shared.clone();
            after_unlock(move || _ = shared.changes.notify(usize::MAX));
        }
    }
}

impl<T: Value> Operator for Publisher<T> {
    type Inputs = Input<T>;
    type Output = ();
    const KIND: &'static str = "watch";

    fn first(&mut self, cell: &Input<T>) -> Option<()> {
        self.shared.value.store(Some(Arc::new(cell.value(When::Before)?.clone())));
        Some(())
    }

    fn run<'a>(&mut self, cell: &'a Input<T>, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        if let Some(value) = cell.fired() {
            self.spare = Some(Arc::new(value.clone()));
            cx.watch_transaction();
        }
        Fire::Nothing
    }

    fn commit(&mut self, _: &Core) {
        self.spare = self.shared.value.swap(self.spare.take());
        self.announce();
    }

    fn finish(&mut self, _: &Core, _: bool) {
        drop(self.spare.take());
    }
}

impl<T: Value> Drop for Publisher<T> {
    fn drop(&mut self) {
        self.shared.ended.store(true, SeqCst);
        self.announce();
    }
}

impl<T> Clone for Watch<T> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), shared: self.shared.clone(), seen: self.seen.clone() }
    }
}

impl<T> fmt::Debug for Watch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.as_any().describe("Watch", f)
    }
}
