//! The data of one table in a chain. It has the parts that its operator makes, and reads the rest from its input.

use std::{
    cell::{OnceCell, Ref, RefCell},
    hash::Hash,
    sync::{Arc, Weak},
};

use super::{
    Key,
    layout::{Layout, Shape},
    storage::{Column, Keys, Slot, recycle},
    store::Store,
};
use crate::{
    Value,
    engine::{Core, Engine, Guarded, When},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

pub(super) type Shared<T> = Arc<Guarded<T>>;

pub(super) fn share<T>(engine: &Engine, value: T) -> Shared<T> {
    Arc::new(Guarded::new(engine, value))
}

pub(super) struct Stage<K, V> {
    layout: Shared<Layout>,
    keys: Shared<Part<Keys<K>>>,
    values: Shared<Part<Column<V>>>,
    is_source: bool,
    pub(super) closed: Arc<Closed>,
}

/// A stage's own, or else its input's.
struct Part<T> {
    own: OnceCell<RefCell<T>>,
    input: Option<Shared<Part<T>>>,
}

impl<T> Part<T> {
    fn own(engine: &Engine, own: RefCell<T>) -> Shared<Self> {
        share(engine, Self { own: OnceCell::from(own), input: None })
    }

    fn from(engine: &Engine, input: &Shared<Self>) -> Shared<Self> {
        share(engine, Self { own: OnceCell::new(), input: Some(input.clone()) })
    }

    #[inline]
    fn find<'a>(part: &'a Shared<Self>, core: &'a Core) -> &'a RefCell<T> {
        let mut part = part.get(core);
        loop {
            match part.own.get() {
                Some(own) => return own,
                None => part = part.input.as_ref().expect("a source has every part").get(core),
            }
        }
    }
}

/// A stage's rows, lent.
pub(super) struct View<'a, K, V> {
    pub(super) core: &'a Core,
    pub(super) layout: &'a Layout,
    pub(super) keys: Ref<'a, Keys<K>>,
    pub(super) values: Ref<'a, Column<V>>,
}

impl<K, V> View<'_, K, V> {
    #[inline]
    pub(super) fn row(&self, slot: Slot, when: When) -> (&K, &V) {
        (self.keys.at(slot), self.values.at(slot, when))
    }

    /// The slot of a key that this table has.
    pub(super) fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q, when: When) -> Option<Slot>
    where
        K: std::borrow::Borrow<Q>,
    {
        self.keys.find(key).filter(|slot| self.layout.contains(self.core, *slot, when))
    }
}

impl<K: Key, V: Value> View<'_, K, V> {
    /// All rows, in order.
    pub(super) fn cloned(&self, when: When) -> impl Iterator<Item = (K, V)> {
        let slots = self.layout.list(self.core, when).into_iter();
        slots.map(move |slot| (self.keys.at(slot).clone(), self.values.at(slot, when).clone()))
    }
}

impl<K: Key, V: Value> Stage<K, V> {
    /// One that gives keys their slots.
    pub(super) fn source(engine: &Engine) -> Self {
        Self::loaded(engine, [])
    }

    /// A source with its first rows. It does not need the graph's lock.
    pub(super) fn loaded(engine: &Engine, rows: impl IntoIterator<Item = (K, V)>) -> Self {
        let (layout, (keys, values)) = (Layout::new(Shape::Ordered, None), Default::default());
        Store { keys: &keys, values: &values, layout: &layout }.load(rows);
        let (layout, keys, values) = (share(engine, layout), Part::own(engine, keys), Part::own(engine, values));
        Self { layout, keys, values, is_source: true, closed: Arc::default() }
    }

    /// One that shows this one's values.
    pub(super) fn with_same_values(&self, engine: &Engine, shape: Shape) -> Self {
        self.derive(engine, shape, Part::from(engine, &self.values))
    }

    /// One that makes values of its own.
    pub(super) fn with_new_values<U>(&self, engine: &Engine, shape: Shape) -> Stage<K, U> {
        self.derive(engine, shape, Part::own(engine, RefCell::default()))
    }

    fn derive<U>(&self, engine: &Engine, shape: Shape, values: Shared<Part<Column<U>>>) -> Stage<K, U> {
        let layout = share(engine, Layout::new(shape, Some(self.layout.clone())));
        Stage { layout, keys: Part::from(engine, &self.keys), values, is_source: false, closed: self.closed.clone() }
    }

    #[inline]
    pub(super) fn layout<'a>(&'a self, core: &'a Core) -> &'a Layout {
        self.layout.get(core)
    }

    #[inline]
    pub(super) fn keys<'a>(&'a self, core: &'a Core) -> &'a RefCell<Keys<K>> {
        Part::find(&self.keys, core)
    }

    #[inline]
    pub(super) fn values<'a>(&'a self, core: &'a Core) -> &'a RefCell<Column<V>> {
        Part::find(&self.values, core)
    }

    #[inline]
    pub(super) fn view<'a>(&'a self, core: &'a Core) -> View<'a, K, V> {
        View { core, layout: self.layout(core), keys: self.keys(core).borrow(), values: self.values(core).borrow() }
    }

    /// For a source's operator.
    #[inline]
    pub(super) fn store<'a>(&'a self, core: &'a Core) -> Store<'a, K, V> {
        Store { keys: self.keys(core), values: self.values(core), layout: self.layout(core) }
    }

    /// Runs no user code.
    #[inline]
    pub(super) fn settle(&self, core: &Core, keep: When) {
        if self.is_source {
            return self.store(core).settle(keep);
        }
        if keep == When::After {
            self.layout(core).update_order(core);
        }
        self.layout(core).settle(keep);
        if let Some(values) = self.values.get(core).own.get() {
            values.borrow_mut().settle(keep);
        }
    }

    #[inline]
    pub(super) fn empty_trash(&self, core: &Core) {
        self.keys.get(core).own.get().map(Keys::empty_trash);
        self.values.get(core).own.get().map(Column::empty_trash);
    }

    /// Notes that the stage's node has ended. If something can still read it, it will need its own copy of its rows.
    pub(super) fn close(self: &Arc<Self>, _: &Core) {
        if !self.is_source && Arc::strong_count(self) > 1 {
            let mut stages = self.closed.stages.lock();
            if stages.len() == stages.capacity() {
                stages.retain(|stage| stage.strong_count() > 0);
                let len = stages.len();
                stages.reserve(len);
            }
            stages.push(Arc::<Self>::downgrade(self));
            self.closed.any.store(true, Relaxed);
        }
    }
}

/// The stages below one source whose nodes have ended, and which still read their last rows from the stages above.
///
/// They copy those rows only when one of the others is about to change. So closing a whole chain copies nothing.
#[derive(Default)]
pub(super) struct Closed {
    stages: Mutex<Vec<Weak<dyn Detach>>>,
    /// Whether there are any. It is used only under the graph's lock.
    any: AtomicBool,
}

impl Closed {
    /// Must come before any stage below the source is written.
    #[inline]
    pub(super) fn detach_all(&self, core: &Core) {
        while self.any.load(Relaxed) {
            // It stays in the list until it has its copy, since cloning a row may panic.
            let last = self.stages.lock().last().and_then(Weak::upgrade);
            last.inspect(|stage| stage.detach(core));
            let mut stages = self.stages.lock();
            stages.pop();
            if stages.is_empty() {
                recycle(&mut stages);
                self.any.store(false, Relaxed);
            }
        }
    }
}

trait Detach: Send + Sync {
    fn detach(&self, core: &Core);
}

impl<K: Key, V: Value> Detach for Stage<K, V> {
    /// The rows keep their slots, so that the stages below, which may be live, go on as they were.
    fn detach(&self, core: &Core) {
        let rows = self.view(core);
        let (slots, mut values) = (rows.layout.list(core, When::Before), Column::default());
        if self.values.get(core).own.get().is_none() {
            slots.iter().for_each(|slot| _ = values.load(*slot, rows.values.at(*slot, When::Before).clone()));
        }
        let keys = rows.keys.copy_of(&slots);
        self.keys.get(core).own.get_or_init(|| RefCell::new(keys));
        self.values.get(core).own.get_or_init(|| RefCell::new(values));
        rows.layout.detach(&slots);
    }
}
