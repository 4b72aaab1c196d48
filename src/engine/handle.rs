//! Strong and weak references to nodes, which may be on any thread.

use std::{
    fmt,
    marker::PhantomData,
    mem::ManuallyDrop,
    process,
    ptr::{self, NonNull},
    sync::Arc,
};

use super::{
    Core, Engine, Wire, Wiring, misuse,
    node::{Header, Ptr, Slot, flag},
};
use crate::sync::atomic::{
    AtomicPtr, AtomicU32,
    Ordering::{AcqRel, Acquire, Relaxed, Release},
};

const MIXED_GRAPHS: &str =
    "handles of two graphs were mixed: build both in one graph, or listen to one and send into the other";

/// Keeps a node, and so its engine, alive. Dropping one never waits for the lock.
pub(crate) struct AnyHandle(NonNull<Header>);

// SAFETY: without the lock a handle reads only what Locked exempts. Operators are `Send`, and values `Send + Sync`.
unsafe impl Send for AnyHandle {}
// SAFETY: as above.
unsafe impl Sync for AnyHandle {}

/// The count in a node's `refs` that stood for its handles, on its way to the engine.
pub(super) struct Released(NonNull<Header>);

// SAFETY: it is only carried.
unsafe impl Send for Released {}

impl AnyHandle {
    /// Takes over one count of the node's `handles`.
    pub(super) fn adopt(node: Ptr) -> Self {
        Self(node.0)
    }

    /// Leaves its count of `handles` with the node.
    pub(super) fn leak(self) {
        let _ = ManuallyDrop::new(self);
    }

    fn count(&self) -> &AtomicU32 {
        // SAFETY: the handle keeps the node alive, and the field is exempt from Locked.
        unsafe { &(*self.0.as_ptr()).handles }
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        // SAFETY: the handle keeps the node alive, that its region and engine, and neither field ever changes.
        unsafe { &*(*(*self.0.as_ptr()).region.as_ptr()).engine }
    }

    pub(crate) fn set_name(&self, name: &'static str) {
        let handle = self.clone();
        self.engine().schedule_without_waiting(move |core| {
            let node = core.own(&handle);
            node.set(flag::NAMED);
            core.names.borrow_mut().insert(node, name);
        });
    }

    /// Shows what can be known without waiting for the lock.
    pub(crate) fn describe(&self, title: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct(title);
        // SAFETY: the handle keeps the node alive, and the field never changes.
        fields.field("kind", &unsafe { (*self.0.as_ptr()).vtable }.kind);
        let known = self.engine().peek(|core| {
            let node = core.own(self);
            (core.names.borrow().get(&node).copied(), node.is(flag::DEAD))
        });
        if let Some((Some(name), _)) = known {
            fields.field("name", &name);
        }
        #[cfg(debug_assertions)]
        // SAFETY: as for the kind.
        fields.field("made_at", &format_args!("{}", unsafe { (*self.0.as_ptr()).made_at }));
        match known {
            Some((_, dead)) => fields.field("connected", &!dead).finish(),
            None => fields.finish_non_exhaustive(),
        }
    }
}

impl Clone for AnyHandle {
    #[inline]
    fn clone(&self) -> Self {
        // Only leaked handles can get this far. Like `Arc`, it must not wrap around.
        if self.count().fetch_add(1, Relaxed) > u32::MAX / 2 {
            process::abort();
        }
        Self(self.0)
    }
}

impl Drop for AnyHandle {
    #[inline]
    fn drop(&mut self) {
        let count = self.count();
        // Handles come only from other handles, so nothing races with the only one.
        if count.load(Acquire) == 1 {
            count.store(0, Release);
        } else if count.fetch_sub(1, AcqRel) > 1 {
            return;
        }
        // After the last handle, the node lives until the engine has had the `Released`.
        Engine::take_back(self.engine(), Released(self.0));
    }
}

impl Released {
    /// `core` must be that of the handle's engine.
    #[inline]
    pub(super) fn deliver(self, core: &Core) {
        core.release(Ptr(self.0));
    }
}

impl Ptr {
    #[inline]
    pub(super) fn has_handle(self) -> bool {
        self.handles.load(Acquire) != 0
    }
}

/// A handle to a node whose values are `T`.
pub(crate) struct Handle<T>(AnyHandle, PhantomData<fn(T) -> T>);

impl<T> Handle<T> {
    /// The node's values must be `T`.
    pub(super) unsafe fn adopt(node: Ptr) -> Self {
        Self(AnyHandle::adopt(node), PhantomData)
    }

    #[inline]
    pub(crate) fn as_any(&self) -> &AnyHandle {
        &self.0
    }

    pub(crate) fn into_any(self) -> AnyHandle {
        self.0
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        self.0.engine()
    }

    pub(crate) fn wire(&self, wiring: Wiring) -> Wire<'_, T> {
        Wire::new(self, wiring)
    }

    pub(crate) fn trigger(&self) -> Wire<'_, T> {
        self.wire(Wiring::Trigger)
    }
}

impl<T> Clone for Handle<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// A weak reference, by which something outside the graph has a node run. It is cut when the node is disconnected.
#[derive(Clone)]
pub(crate) struct WeakNode(Arc<Line>);

struct Line {
    /// Only compared.
    engine: usize,
    /// Changed only under that engine's lock.
    node: AtomicPtr<Header>,
}

impl WeakNode {
    pub(super) fn cut(&self) {
        self.0.node.store(ptr::null_mut(), Relaxed);
    }
}

impl Engine {
    /// Panics unless the handle is of this graph. It needs no lock.
    #[track_caller]
    pub(crate) fn insist_on_owning(&self, handle: &AnyHandle) {
        assert!(ptr::eq(handle.engine(), self), "{MIXED_GRAPHS}");
    }

    /// It leads nowhere until [`Core::bind`].
    pub(crate) fn weak_node(&self) -> WeakNode {
        WeakNode(Arc::new(Line { engine: ptr::from_ref(self).addr(), node: AtomicPtr::new(ptr::null_mut()) }))
    }
}

impl Core {
    /// The way from a handle to its node.
    #[inline]
    pub(super) fn own(&self, handle: &AnyHandle) -> Ptr {
        if !ptr::eq(handle.engine(), self.engine) {
            misuse(MIXED_GRAPHS);
        }
        Ptr(handle.0)
    }

    /// Lends a cell's committed value, under the rules of [`Core::read`].
    pub(crate) fn with_value<T, R>(&self, cell: &Handle<T>, read: impl FnOnce(&T) -> R) -> R {
        let node = self.own(cell.as_any());
        // SAFETY: Typed. No commit or sweep starts inside `read`, so the value is Still.
        self.read(|| match unsafe { node.get(Slot::Current) } {
            Some(value) => read(value),
            None => misuse(
                "this cell has no value, because it depends on a loop that has not been closed: read it with \
                 `snapshot`, or sample it after the loop is closed",
            ),
        })
    }

    /// Points `weak` at a node, in place of any that it led to. A node has at most one.
    pub(crate) fn bind(&self, weak: &WeakNode, handle: &AnyHandle) {
        let node = self.own(handle);
        assert!(self.reach(weak).is_none() && !node.is(flag::LISTENER | flag::HAS_WEAK));
        if !node.is(flag::DEAD) {
            node.set(flag::HAS_WEAK);
            weak.0.node.store(node.0.as_ptr(), Relaxed);
            self.weak_nodes.borrow_mut().insert(node, weak.clone());
        }
    }

    #[inline]
    pub(super) fn reach(&self, weak: &WeakNode) -> Option<Ptr> {
        assert!(weak.0.engine == self.engine.addr());
        NonNull::new(weak.0.node.load(Relaxed)).map(Ptr)
    }

    /// Has the node run in the open instant. Returns whether it is still connected.
    #[inline]
    pub(crate) fn wake(&self, weak: &WeakNode) -> bool {
        assert!(self.active.get());
        self.reach(weak).map(|node| self.enqueue(node)).is_some()
    }

    /// Has the node hear how the open instant ends, even if that is before its turn to run.
    pub(crate) fn watch_instant(&self, weak: &WeakNode) {
        assert!(self.active.get());
        if let Some(node) = self.reach(weak) {
            self.enlist_node(node);
        }
    }
}
