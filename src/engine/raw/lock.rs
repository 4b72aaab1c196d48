//! The engine and its lock. The only way to reach the core is from a closure that runs under the lock.

use std::{
    cell::Cell,
    mem::ManuallyDrop,
    ops::Deref,
    ptr,
    sync::{Arc, Weak},
    task::{Poll, Waker},
};

use super::store::Store;
use crate::{
    engine::{EngineState, Shared},
    sync::{FairLock, Held, LockWaiter, thread_local},
};

thread_local! {
    /// The engine whose core this thread has been lent.
    static HELD: Cell<*const Engine> = const { Cell::new(ptr::null()) };
}

#[inline]
pub(super) fn held() -> *const Engine {
    HELD.with(Cell::get)
}

/// The engine of one graph.
pub(crate) struct Engine {
    lock: FairLock,
    this: Weak<Engine>,
    pub(super) core: Core,
    pub(in crate::engine) shared: Shared,
}

// SAFETY: `core` is reached only under the lock (Locked), and all that it owns is `Send`, as `assumptions.rs` checks.
unsafe impl Send for Engine {}
// SAFETY: as above.
unsafe impl Sync for Engine {}

/// All that the lock guards. Having a reference to it means holding the lock.
pub(crate) struct Core {
    pub(super) store: Store,
    state: EngineState,
}

impl Deref for Core {
    type Target = EngineState;

    #[inline]
    fn deref(&self) -> &EngineState {
        &self.state
    }
}

impl Core {
    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        // SAFETY: a core is lent only while its engine is borrowed, and is the one that this thread is in (Locked).
        unsafe { &*held() }
    }
}

/// Proof that an engine's lock has been taken. [`Engine::with_core`] uses it and then unlocks.
#[must_use]
pub(crate) struct Key<'a>(&'a Engine, Held<'a>);

/// Unlocks when `unlock` is called, or when a panic drops it.
struct Unlock<'a>(Option<Key<'a>>);

impl Drop for Unlock<'_> {
    #[cold]
    fn drop(&mut self) {
        self.unlock();
    }
}

impl Unlock<'_> {
    #[inline(always)]
    fn unlock(&mut self) {
        if let Some(Key(engine, held)) = self.0.take() {
            HELD.with(|held| held.set(ptr::null()));
            engine.lock.unlock(held);
        }
    }
}

impl Engine {
    pub(in crate::engine) fn with_parts(shared: Shared, state: EngineState) -> Arc<Self> {
        let core = Core { store: Store::default(), state };
        Arc::new_cyclic(|this| Self { lock: FairLock::default(), this: this.clone(), core, shared })
    }

    pub(crate) fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("the engine is no longer in its `Arc`")
    }

    /// Whether this thread holds the lock.
    #[inline]
    pub(crate) fn is_entered(&self) -> bool {
        ptr::eq(held(), self)
    }

    #[inline]
    pub(in crate::engine) fn lock(&self) -> Key<'_> {
        Key(self, self.lock.lock())
    }

    #[inline]
    pub(in crate::engine) fn try_lock(&self) -> Option<Key<'_>> {
        self.lock.try_lock().map(|held| Key(self, held))
    }

    #[inline]
    pub(in crate::engine) fn poll_lock(&self, waiter: &LockWaiter, waker: &Waker) -> Poll<Key<'_>> {
        self.lock.poll_lock(waiter, waker).map(|held| Key(self, held))
    }

    /// Lends the core to `work`. `key` is the lock guard. If it is `Some`, this thread must not be in any graph, and
    /// the lock is released afterwards. If it is `None`, this thread must already be in this graph. Both cases share
    /// one call of `work`, so that the compiler inlines it.
    #[inline(always)]
    pub(in crate::engine) fn with_core<R>(&self, key: Option<Key<'_>>, work: impl FnOnce(&Core) -> R) -> R {
        match &key {
            Some(key) => {
                assert!(ptr::eq(key.0, self) && !is_in_any_graph());
                HELD.with(|held| held.set(self));
            }
            None => assert!(self.is_entered()),
        }
        let unlock = Unlock(key);
        let answer = work(&self.core);
        ManuallyDrop::new(unlock).unlock();
        answer
    }
}

/// Lends the core of the engine that this thread is in.
#[inline]
pub(crate) fn with_held<R>(work: impl FnOnce(Option<&Core>) -> R) -> R {
    // SAFETY: `HELD` is set only while `with_core`, further up this stack, borrows the engine and has its lock.
    work(unsafe { held().as_ref() }.map(|engine| &engine.core))
}

/// Whether this thread holds the lock of some graph.
#[inline]
pub(crate) fn is_in_any_graph() -> bool {
    !held().is_null()
}

/// A number that no other live thread has.
pub(crate) fn this_thread() -> usize {
    HELD.with(|held| ptr::from_ref(held).addr())
}

/// Shares a value that is not `Sync`, such as a `RefCell` or a user's closure, at no cost beyond the graph's lock.
pub(crate) struct Guarded<T> {
    /// The address of the engine's core.
    core: usize,
    /// Keeps that address from being used for another engine.
    _engine: Weak<Engine>,
    value: T,
}

// SAFETY: the value is lent only for as long as a `&Core` of one engine, which one thread has at a time (Locked).
unsafe impl<T: Send> Sync for Guarded<T> {}

impl<T> Guarded<T> {
    pub(crate) fn new(engine: &Engine, value: T) -> Self {
        Self { core: (&raw const engine.core).addr(), _engine: engine.this.clone(), value }
    }

    /// Returns the value. No lock is needed, because the caller is the only owner.
    pub(crate) fn into_inner(self) -> T {
        self.value
    }

    #[inline]
    pub(crate) fn get<'a>(&'a self, core: &'a Core) -> &'a T {
        assert!(self.core == ptr::from_ref(core).addr());
        &self.value
    }
}
