//! Remembers the scope of a listener that runs on an event loop.
//!
//! Such a listener is called with the graph unlocked, so the engine has no current region. The listener's thread
//! remembers its region instead, and each transaction or read that the listener opens makes that region the current
//! one.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    mem::ManuallyDrop,
    ptr,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{Core, Engine, RegionId, Restore, transaction::Mode};
use crate::{capacity::Shrink, platform::usage, sync::thread_local};

thread_local! {
    /// The owner of the listener that this thread is running. It has no destructor, and is empty between calls.
    static OWNER: ManuallyDrop<Cell<Option<Owner>>> = const { ManuallyDrop::new(Cell::new(None)) };
    /// Whether `OWNER` has one. This is all that an ordinary transaction or read looks at.
    static HAS_OWNER: Cell<bool> = const { Cell::new(false) };
}

/// A scope, as a listener that was built in it remembers it.
#[derive(Clone)]
pub(crate) struct Owner(Arc<OwnerState>);

struct OwnerState {
    engine: Weak<Engine>,
    region: RegionId,
    /// Read and written only under the graph's lock.
    is_closed: AtomicBool,
}

/// The open scopes that have built a listener on a loop.
#[derive(Default)]
pub(super) struct Owners(RefCell<HashMap<RegionId, Owner>>);

impl Owners {
    pub(super) fn close(&self, region: RegionId) {
        let mut owners = self.0.borrow_mut();
        if let Some(Owner(owner)) = owners.remove(&region) {
            owner.is_closed.store(true, Relaxed);
            owners.shrink_if_sparse();
        }
    }
}

impl Owner {
    /// Runs `call`, and makes `owner` the scope of whatever it builds in the owner's graph. With `None`, what it builds
    /// belongs to no scope.
    #[inline]
    pub(crate) fn run<R>(owner: Option<Self>, call: impl FnOnce() -> R) -> R {
        let _outer = (owner.is_some() || has_owner()).then(|| PutBack(Self::replace(owner)));
        call()
    }

    #[cold]
    fn replace(owner: Option<Self>) -> Option<Self> {
        HAS_OWNER.with(|has_owner| has_owner.set(owner.is_some()));
        OWNER.with(|current| current.replace(owner))
    }
}

/// Gives the thread its earlier owner back.
struct PutBack(Option<Owner>);

impl Drop for PutBack {
    fn drop(&mut self) {
        Owner::replace(self.0.take());
    }
}

#[inline]
fn has_owner() -> bool {
    HAS_OWNER.with(Cell::get)
}

impl Core {
    /// Returns the scope that new nodes currently belong to, if there is one.
    pub(crate) fn owner(&self) -> Option<Owner> {
        let region = self.regions.current_id()?;
        let engine = Arc::downgrade(&self.engine().share());
        let make = || Owner(Arc::new(OwnerState { engine, region, is_closed: AtomicBool::new(false) }));
        Some(self.owners.0.borrow_mut().entry(region).or_insert_with(make).clone())
    }

    /// Whether a transaction or read that begins now is a call of a listener that has an owner.
    #[inline]
    pub(super) fn is_called_with_owner(&self) -> bool {
        has_owner() && self.mode.get() == Mode::Idle
    }

    /// Makes the region of this thread's owner the current one, if it is of this graph, until the guard is dropped.
    #[cold]
    pub(super) fn enter_owner(&self) -> Option<Restore<'_, u32>> {
        usage::SCOPES.assert_used();
        let owner = Owner::replace(None);
        Owner::replace(owner.clone());
        let Owner(owner) = owner.filter(|owner| ptr::eq(owner.0.engine.as_ptr(), self.engine()))?;
        let region = owner.region;
        if owner.is_closed.load(Relaxed) {
            // As in any scope that has closed, what is built now is disconnected when its transaction has ended.
            self.engine().schedule(move |core| core.close_region(region));
        }
        Some(self.regions.enter(region))
    }
}
