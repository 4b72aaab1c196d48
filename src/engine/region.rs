//! Which nodes belong to which scope. Those of no scope belong to the root region.

use std::{
    cell::{Cell, RefCell},
    iter,
    ptr::NonNull,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use indexmap::IndexMap;

use super::{
    Core, Engine, Restore, WeakNode,
    fault::Faults,
    node::{Ptr, flag},
    transaction::Mode,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RegionId(u64);

impl RegionId {
    const ROOT: Self = Self(0);

    /// It needs no lock, since a region is made only when something is first built in it.
    pub(crate) fn fresh() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Relaxed) + 1)
    }
}

/// Lives until it is closed and has no members.
pub(super) struct Region {
    pub(super) engine: *const Engine,
    id: RegionId,
    newest: Cell<Option<Ptr>>,
    closed: Cell<bool>,
}

pub(super) struct Regions {
    root: NonNull<Region>,
    /// The one that takes new nodes. It is the root whenever no transaction or listener is under way.
    pub(super) current: Cell<NonNull<Region>>,
    /// Owns them all.
    all: RefCell<IndexMap<RegionId, NonNull<Region>>>,
}

fn allocate(engine: *const Engine, id: RegionId) -> NonNull<Region> {
    NonNull::from(Box::leak(Box::new(Region { engine, id, newest: Cell::new(None), closed: Cell::new(false) })))
}

fn get<'a>(region: NonNull<Region>) -> &'a Region {
    // SAFETY: a region outlives its members, and is freed only while the root is current.
    unsafe { region.as_ref() }
}

impl Region {
    /// Oldest first.
    fn members(&self) -> Vec<Ptr> {
        let mut members: Vec<_> = iter::successors(self.newest.get(), |node| node.older.get()).collect();
        members.reverse();
        members
    }
}

impl Ptr {
    pub(super) fn scope(self) -> Option<RegionId> {
        Some(get(self.region).id).filter(|id| *id != RegionId::ROOT)
    }
}

impl Regions {
    pub(super) fn new(engine: *const Engine) -> Self {
        let root = allocate(engine, RegionId::ROOT);
        Self { root, current: Cell::new(root), all: RefCell::new(IndexMap::from([(RegionId::ROOT, root)])) }
    }

    #[inline]
    pub(super) fn current(&self) -> NonNull<Region> {
        self.current.get()
    }

    #[inline]
    pub(super) fn enter_root(&self) {
        self.current.set(self.root);
    }

    #[inline]
    pub(super) fn enter_that_of(&self, node: Ptr) {
        self.current.set(node.region);
    }

    pub(super) fn within_that_of<R>(&self, node: Ptr, build: impl FnOnce() -> R) -> R {
        let _current = Restore::set(&self.current, node.region);
        build()
    }

    pub(super) fn add(&self, node: Ptr) {
        let older = get(node.region).newest.replace(Some(node));
        node.older.set(older);
        older.inspect(|older| older.newer.set(Some(node)));
    }

    /// The node's `region` may dangle afterwards.
    #[inline]
    pub(super) fn remove(&self, node: Ptr) {
        let (older, newer) = (node.older.get(), node.newer.get());
        older.inspect(|older| older.newer.set(newer));
        match newer {
            Some(newer) => newer.older.set(older),
            None => {
                get(node.region).newest.set(older);
                if older.is_none() {
                    self.free_if_done(node.region);
                }
            }
        }
    }

    #[inline(never)]
    fn free_if_done(&self, region: NonNull<Region>) {
        if get(region).closed.get() && get(region).newest.get().is_none() {
            assert!(self.current() == self.root);
            self.all.borrow_mut().swap_remove(&get(region).id);
            // SAFETY: it came from `allocate`, and no node or table leads to it now.
            drop(unsafe { Box::from_raw(region.as_ptr()) });
        }
    }

    pub(super) fn all_nodes(&self) -> Vec<Ptr> {
        self.all.borrow().values().flat_map(|region| get(*region).members()).collect()
    }

    pub(super) fn shrink_to_fit(&self) {
        self.all.borrow_mut().shrink_to_fit();
    }

    fn find(&self, id: RegionId) -> Option<NonNull<Region>> {
        self.all.borrow().get(&id).copied()
    }
}

impl Drop for Regions {
    fn drop(&mut self) {
        for (_, region) in self.all.get_mut().drain(..) {
            // SAFETY: it came from `allocate`, and an engine that is dropped has no nodes.
            drop(unsafe { Box::from_raw(region.as_ptr()) });
        }
    }
}

impl Core {
    /// Has a region take what `build` adds, inside a transaction.
    pub(crate) fn within<R>(&self, id: RegionId, build: impl FnOnce() -> R) -> R {
        assert!(self.is_in_transaction());
        let region = *self.regions.all.borrow_mut().entry(id).or_insert_with(|| allocate(self.engine, id));
        let _current = Restore::set(&self.regions.current, region);
        build()
    }

    /// Has the region of a node take what `build` adds, if that node is still connected.
    pub(crate) fn within_that_of<R>(&self, weak: &WeakNode, build: impl FnOnce() -> R) -> R {
        assert!(self.is_in_transaction());
        match self.reach(weak) {
            Some(node) => self.regions.within_that_of(node, build),
            None => build(),
        }
    }

    /// Lets the region's nodes say farewell, and disconnects them. For a chore.
    pub(crate) fn close_region(&self, id: RegionId) {
        assert!(self.mode.get() == Mode::Idle);
        let members = || self.regions.find(id).map_or_else(Vec::new, |region| get(region).members());
        let mut faults = Faults::default();
        // SAFETY: a node that is not dead is not stripped, and no operator is running while the mode is idle.
        let farewell = |node: Ptr| (!node.is(flag::DEAD)).then(|| unsafe { (node.vtable.before_close)(node) })?;
        for job in members().into_iter().filter_map(farewell).collect::<Vec<_>>() {
            faults.catch(|| job(self));
        }
        self.disconnect(&members());
        if let Some(region) = self.regions.find(id) {
            get(region).closed.set(true);
            self.regions.free_if_done(region);
        }
        faults.resume();
    }
}
