//! The memory layout of a node. A node is one allocation, whose header is the same for every type of node.

use std::{
    cell::{Cell, UnsafeCell},
    marker::PhantomData,
    mem::{ManuallyDrop, MaybeUninit},
    ops::Deref,
    process,
    ptr::NonNull,
};

use super::{Core, Engine, calls::VTable, edge::EdgeFields};
use crate::{
    engine::{Operator, Origin, node::Bookkeeping},
    sync::atomic::{AtomicU32, Ordering::Acquire},
};

/// The reserved bits of a node's flags. Anything may read them, but only this folder changes them.
pub(crate) mod flag {
    /// Selects which of the two slots is the current one. It flips at the end of a transaction that updates the cell.
    pub(in crate::engine::raw) const SIDE: u64 = 1;
    /// The current slot is full: the node is a cell that has its first value. It stays set.
    pub(crate) const HAS_CURRENT: u64 = 1 << 1;
    /// The spare slot is full: with a send, a firing, or a value that waits to be dropped.
    pub(crate) const HAS_SPARE: u64 = 1 << 2;
    /// The node has fired, and its `firing` field points to the value. Only a node on the ready list has this flag,
    /// until the transaction ends.
    pub(crate) const FIRED: u64 = 1 << 3;
    /// The node is on one of the lists that use its `link` field, so it cannot join another.
    pub(crate) const LISTED: u64 = 1 << 4;
    /// The node's operator is being called, or has been dropped.
    pub(crate) const NO_OPERATOR: u64 = 1 << 5;
    /// The type of the node's values needs to be dropped.
    pub(in crate::engine::raw) const DROPS: u64 = 1 << 6;
    /// The node is on the ready list. It also has `LISTED`.
    pub(crate) const READY: u64 = 1 << 21;
    /// The node is a join that waits for its turn. It also has `LISTED`.
    pub(crate) const WAITING: u64 = 1 << 22;

    pub(in crate::engine::raw) const RESERVED: u64 = ((1 << 7) - 1) | READY | WAITING;
}

/// The part that every node has. It is aligned because an edge keeps its wiring in the low bits of a pointer to it.
#[repr(align(8))]
pub(super) struct Header {
    pub(super) vtable: &'static VTable,
    pub(super) engine: *const Engine,
    /// The next node on whichever list this one is on.
    pub(super) link: Cell<Option<NonNull<Header>>>,
    /// The first of the edges that lead from this node to its dependents.
    pub(super) dependents: Cell<Option<NonNull<EdgeFields>>>,
    /// With `FIRED`, the value fired: in the spare slot, or lent by an input. With `WAITING`, the node before this one
    /// on its list, or null for the first. No node has both flags.
    pub(super) firing: Cell<*const ()>,
    pub(super) flags: Cell<u64>,
    pub(super) handles: AtomicU32,
    /// One for all the handles together, and one for each edge and `NodeRef` that leads here.
    pub(super) pointers: Cell<u32>,
    pub(super) bookkeeping: Bookkeeping,
    #[cfg(debug_assertions)]
    pub(super) made_at: Origin,
}

impl Header {
    #[inline]
    pub(super) fn add_pointer(&self) {
        self.pointers.update(|count| count.wrapping_add(1));
        if self.pointers.get() == 0 {
            process::abort();
        }
    }

    #[inline]
    pub(super) fn remove_pointer(&self) {
        self.pointers.update(|count| count - 1);
    }
}

/// The start of every node whose values are `T`.
#[repr(C)]
pub(super) struct Values<T> {
    pub(super) header: Header,
    pub(super) slots: [UnsafeCell<MaybeUninit<T>>; 2],
}

#[repr(C)]
pub(super) struct Allocation<O: Operator> {
    pub(super) values: Values<O::Output>,
    pub(super) inputs: O::Inputs,
    pub(super) operator: UnsafeCell<ManuallyDrop<O>>,
}

/// A node, borrowed from a [`Nodes`](super::Nodes) guard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(crate) struct Node<'a>(pub(super) NonNull<Header>, PhantomData<&'a Header>);

/// Identifies a live node, for use as the key of a map. It gives no access to the node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeKey(pub(super) usize);

impl Deref for Node<'_> {
    type Target = Bookkeeping;

    #[inline]
    fn deref(&self) -> &Bookkeeping {
        &self.header().bookkeeping
    }
}

impl<'a> Node<'a> {
    /// The node must be alive and of the engine that this thread is in, and nothing may be freed during `'a`.
    #[inline]
    pub(super) unsafe fn new(header: NonNull<Header>) -> Self {
        Self(header, PhantomData)
    }

    #[inline]
    pub(super) fn header(self) -> &'a Header {
        // SAFETY: the caller of `new` guaranteed this.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn core(self) -> &'a Core {
        // SAFETY: this thread is in the node's engine (Locked).
        unsafe { &(*self.header().engine).core }
    }

    #[inline]
    pub(crate) fn key(self) -> NodeKey {
        NodeKey(self.0.addr().get())
    }

    pub(crate) fn kind(self) -> &'static str {
        self.header().vtable.kind
    }

    /// Returns where the user's code made the node. This is known only in a debug build.
    pub(crate) fn made_at(self) -> Option<Origin> {
        // SAFETY: the node is alive.
        unsafe { made_at(self.0) }
    }

    /// Returns the number of handles. Other threads can raise it at any time, but never from zero.
    #[inline]
    pub(crate) fn handle_count(self) -> u32 {
        self.header().handles.load(Acquire)
    }

    #[inline]
    pub(crate) fn flags(self) -> u64 {
        self.header().flags.get()
    }

    /// Whether any of `flags` is set.
    #[inline]
    pub(crate) fn is(self, flags: u64) -> bool {
        self.flags() & flags != 0
    }

    /// Sets flags. Like `clear`, it ignores the reserved ones.
    #[inline]
    pub(crate) fn set(self, flags: u64) {
        self.set_reserved(flags & !flag::RESERVED);
    }

    #[inline]
    pub(crate) fn clear(self, flags: u64) {
        self.clear_reserved(flags & !flag::RESERVED);
    }

    #[inline]
    pub(super) fn set_reserved(self, flags: u64) {
        self.store_flags(self.flags() | flags);
    }

    #[inline]
    pub(super) fn clear_reserved(self, flags: u64) {
        self.store_flags(self.flags() & !flags);
    }

    /// Stores all the flags as one word. The compiler would otherwise store only the byte that changes, and the
    /// processor would then stall on the next load of the whole word.
    #[inline(always)]
    pub(super) fn store_flags(self, flags: u64) {
        // SAFETY: this is `Cell::set`, on a cell that only this thread touches (Locked).
        unsafe { self.header().flags.as_ptr().write_volatile(flags) }
    }
}

/// The node must be alive. The field never changes, so this needs no lock.
#[cfg_attr(not(debug_assertions), expect(unused_variables))]
pub(super) unsafe fn made_at(header: NonNull<Header>) -> Option<Origin> {
    #[cfg(debug_assertions)]
    // SAFETY: the caller satisfies this function's requirements.
    return Some(unsafe { (*header.as_ptr()).made_at });
    #[cfg(not(debug_assertions))]
    None
}
