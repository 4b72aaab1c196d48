//! The counted references to a node. They keep its memory alive, and may be sent to any thread.

use std::{marker::PhantomData, mem, process, ptr::NonNull};

use super::{
    Engine, Node, NodeKey, Nodes, Typed,
    lock::held,
    node::{Header, made_at},
    with_held,
};
use crate::{
    engine::{Origin, mixed_graphs},
    sync::atomic::{
        AtomicU32,
        Ordering::{AcqRel, Acquire, Relaxed, Release},
    },
};

/// Whether a live node is of the engine that this thread is in.
#[inline]
unsafe fn is_here(header: NonNull<Header>) -> bool {
    // SAFETY: the node is alive, and the field never changes.
    unsafe { (*header.as_ptr()).engine == held() }
}

/// The engine's own reference to a node, for its lists and tables. It keeps the node from being deallocated, but does
/// not make it needed. If it is dropped outside its engine's lock, the node leaks.
pub(crate) struct NodeRef(pub(super) NonNull<Header>);

// SAFETY: it touches its node only after `is_here` (Locked).
unsafe impl Send for NodeRef {}

impl NodeRef {
    /// Panics unless this thread is in the node's engine.
    #[inline]
    pub(super) fn checked(&self) -> NonNull<Header> {
        // SAFETY: this reference keeps the node alive.
        assert!(unsafe { is_here(self.0) });
        self.0
    }
}

impl Drop for NodeRef {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this reference keeps the node alive, and the count is touched only under the lock.
        unsafe {
            if is_here(self.0) {
                self.0.as_ref().remove_pointer();
            }
        }
    }
}

/// A handle without its type. It keeps the node working, and the node keeps its engine alive. Dropping a handle never
/// waits for the lock.
pub(crate) struct AnyHandle(NonNull<Header>);

// SAFETY: without the lock a handle touches only what Locked allows. Operators are `Send`, and values `Send + Sync`.
unsafe impl Send for AnyHandle {}
// SAFETY: as above.
unsafe impl Sync for AnyHandle {}

impl AnyHandle {
    #[inline]
    fn count(&self) -> &AtomicU32 {
        // SAFETY: the handle keeps the node alive, and the field is atomic.
        unsafe { &(*self.0.as_ptr()).handles }
    }

    #[inline]
    pub(crate) fn engine(&self) -> &Engine {
        // SAFETY: the handle keeps the node alive, and that its engine. The field never changes.
        unsafe { &*(*self.0.as_ptr()).engine }
    }

    /// Returns a key that is the same for all handles to one node. It needs no lock.
    #[inline]
    pub(crate) fn key(&self) -> NodeKey {
        NodeKey(self.0.addr().get())
    }

    /// The node's kind and, in a debug build, where it was made.
    pub(in crate::engine) fn label(&self) -> (&'static str, Option<Origin>) {
        // SAFETY: the handle keeps the node alive, and the fields never change.
        unsafe { ((*self.0.as_ptr()).vtable.kind, made_at(self.0)) }
    }

    /// Returns the node's header. Reports misuse unless this thread holds the lock of the node's engine.
    #[inline]
    fn checked(&self) -> NonNull<Header> {
        // SAFETY: the handle keeps the node alive.
        if unsafe { is_here(self.0) } { self.0 } else { mixed_graphs() }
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
        // A handle can only be cloned from another handle, so no other thread can race with the last one.
        if count.load(Acquire) == 1 {
            count.store(0, Release);
        } else if count.fetch_sub(1, AcqRel) > 1 {
            return;
        }
        report_last_handle(NodeRef(self.0));
    }
}

/// Tells the engine that a node's last handle has been dropped. `node` takes over the one count in `pointers` that
/// stood for all the handles.
fn report_last_handle(node: NodeRef) {
    // SAFETY: `node` keeps its engine alive, and this borrow ends before `node` is given away.
    let engine = unsafe { &*(*node.0.as_ptr()).engine };
    if engine.is_entered() {
        with_held(|core| core.map(|core| core.last_handle_dropped(node)));
    } else {
        engine.share().last_handle_dropped(node);
    }
}

/// A handle to a node whose values are `T`.
pub(crate) struct Handle<T>(AnyHandle, PhantomData<fn(T) -> T>);

impl<T> Handle<T> {
    /// Takes over the one handle that a new node counts. The node's values must be `T`.
    pub(super) unsafe fn first(node: Node<'_>) -> Self {
        Self(AnyHandle(node.0), PhantomData)
    }

    #[inline]
    pub(crate) fn as_any(&self) -> &AnyHandle {
        &self.0
    }

    pub(crate) fn into_any(self) -> AnyHandle {
        self.0
    }
}

impl<T> Clone for Handle<T> {
    #[inline]
    fn clone(&self) -> Self {
        // Call `Clone::clone` by its full path, since a method `AnyHandle::clone` from elsewhere could give a node of
        // any type (Typed).
        Self(Clone::clone(&self.0), PhantomData)
    }
}

// SAFETY: for each, the reference keeps the node alive until the call, `checked` finds that it is of this engine, and
// from then on the guard keeps it from being freed.
impl Nodes<'_> {
    /// Reports misuse if the handle belongs to another graph.
    #[inline]
    pub(crate) fn of(&self, handle: &AnyHandle) -> Node<'_> {
        unsafe { Node::new(handle.checked()) }
    }

    /// Reports misuse if the handle belongs to another graph.
    #[inline]
    pub(crate) fn typed<T>(&self, handle: &Handle<T>) -> Typed<'_, T> {
        unsafe { Typed::new(self.of(&handle.0)) }
    }

    #[inline]
    pub(crate) fn get(&self, node: &NodeRef) -> Node<'_> {
        unsafe { Node::new(node.checked()) }
    }

    /// Like `get`, and then drops the reference.
    #[inline]
    pub(crate) fn take(&self, node: NodeRef) -> Node<'_> {
        let borrowed = self.get(&node);
        borrowed.header().remove_pointer();
        mem::forget(node);
        borrowed
    }
}

impl<'a> Node<'a> {
    #[inline]
    pub(crate) fn to_ref(self) -> NodeRef {
        self.header().add_pointer();
        NodeRef(self.0)
    }

    /// Like [`Nodes::of`], under the guard that this node is borrowed from.
    #[inline]
    pub(crate) fn peer(self, handle: &AnyHandle) -> Node<'a> {
        // SAFETY: as for `Nodes::of`.
        unsafe { Node::new(handle.checked()) }
    }

    /// Like [`Nodes::typed`], under the guard that this node is borrowed from.
    #[inline]
    pub(crate) fn typed_peer<T>(self, handle: &Handle<T>) -> Typed<'a, T> {
        // SAFETY: Typed.
        unsafe { Typed::new(self.peer(&handle.0)) }
    }
}
