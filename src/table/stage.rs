//! A *stage* is the data of one table in a chain. It stores the parts that its operator computes, and reads the others
//! from its input.

mod closed;
mod lease;
mod select;

use std::{
    cell::{OnceCell, Ref, RefCell},
    hash::Hash,
    mem,
    sync::Arc,
};

pub(super) use self::lease::{Lease, unlink};
use self::{closed::Closed, lease::Parts};
use super::{
    Key,
    layout::{Layout, Shape},
    storage::{Column, Keys, Slot},
    store::Store,
};
use crate::{
    Value,
    engine::{Core, Engine, Guarded, When},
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
    /// This field is dropped last, so dropping the fields above frees no rows.
    pub(super) lease: Arc<Lease>,
}

/// The keys or the values of a stage. If the stage has none of its own, they are read from its input.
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
                None => part = part.input.as_ref().expect("a source table lacks one of its parts").get(core),
            }
        }
    }
}

impl<T> Drop for Part<T> {
    fn drop(&mut self) {
        unlink(self.input.take(), |part| part.input.take());
    }
}

/// A borrowed view of a stage's rows.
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
    /// An empty source. A source is a stage that has its own keys, and assigns their slots.
    pub(super) fn source(engine: &Engine) -> Self {
        Self::loaded(engine, [])
    }

    /// A source with its first rows. It does not need the graph's lock.
    pub(super) fn loaded(engine: &Engine, rows: impl IntoIterator<Item = (K, V)>) -> Self {
        let layout = Layout::new(Shape::Ordered, None);
        let keys = RefCell::default();
        let values = RefCell::default();
        Store { keys: &keys, values: &values, layout: &layout }.load(rows);
        let layout = share(engine, layout);
        let keys = Part::own(engine, keys);
        let values = Part::own(engine, values);
        Self::of_parts(Parts { engine: engine.share(), layout, keys, values }, Arc::default(), None)
    }

    fn of_parts(parts: Parts<K, V>, closed: Arc<Closed>, input: Option<Arc<Lease>>) -> Self {
        let (layout, keys, values) = (parts.layout.clone(), parts.keys.clone(), parts.values.clone());
        Self { layout, keys, values, is_source: input.is_none(), closed, lease: Lease::new(parts, input) }
    }

    /// A stage below this one that shares its values.
    pub(super) fn with_same_values(&self, engine: &Engine, shape: Shape) -> Self {
        self.derive(engine, shape, Part::from(engine, &self.values))
    }

    /// A stage below this one that stores values of its own.
    pub(super) fn with_new_values<U: Value>(&self, engine: &Engine, shape: Shape) -> Stage<K, U> {
        self.derive(engine, shape, Part::own(engine, RefCell::default()))
    }

    fn derive<U: Value>(&self, engine: &Engine, shape: Shape, values: Shared<Part<Column<U>>>) -> Stage<K, U> {
        let layout = share(engine, Layout::new(shape, Some(self.layout.clone())));
        let parts = Parts { engine: engine.share(), layout, keys: Part::from(engine, &self.keys), values };
        Stage::of_parts(parts, self.closed.clone(), Some(self.lease.clone()))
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

    #[inline(always)]
    pub(super) fn view<'a>(&'a self, core: &'a Core) -> View<'a, K, V> {
        View { core, layout: self.layout(core), keys: self.keys(core).borrow(), values: self.values(core).borrow() }
    }

    /// The editable rows of a source.
    #[inline(always)]
    pub(super) fn store<'a>(&'a self, core: &'a Core) -> Store<'a, K, V> {
        Store { keys: self.keys(core), values: self.values(core), layout: self.layout(core) }
    }

    /// Commits (`After`) or rolls back (`Before`). It runs no user code.
    #[inline]
    pub(super) fn settle(&self, core: &Core, keep: When) {
        if self.is_source {
            return self.store(core).settle(keep);
        }
        let layout = self.layout(core);
        if keep == When::After {
            layout.update_order(core);
        }
        layout.settle(keep);
        if let Some(values) = self.values.get(core).own.get() {
            values.borrow_mut().settle(keep);
        }
    }

    #[inline]
    pub(super) fn empty_trash(&self, core: &Core) {
        if mem::needs_drop::<K>() && self.is_source {
            Keys::empty_trash(self.keys(core));
        }
        if mem::needs_drop::<V>()
            && let Some(values) = self.values.get(core).own.get()
        {
            Column::empty_trash(values);
        }
    }
}
