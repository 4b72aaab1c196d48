//! Allocates nodes and lends them out. Ending a transaction and freeing a node are here too, because both must wait
//! until no node is borrowed.

use std::{
    cell::{Cell, RefCell, UnsafeCell},
    mem::{self, ManuallyDrop, MaybeUninit},
    ptr::{self, NonNull},
    rc::Rc,
    sync::Arc,
};

use super::{
    Core, Edge, Engine, Handle, Inputs, Node, NodeRef, Sources, flag,
    input_set::Member,
    lists::Lists,
    node::{Allocation, Header, Values},
};
use crate::{
    engine::{Operator, Origin, node::Bookkeeping},
    sync::atomic::AtomicU32,
};

#[derive(Default)]
pub(super) struct Store {
    /// How many [`Nodes`] guards exist. It is too wide for leaked ones to overflow it.
    guards: Cell<u64>,
    pub(super) lists: Lists,
    /// Edges that have left their `InputSet` or `ReadSet`, but may still be borrowed.
    pub(super) removed_members: RefCell<Vec<Rc<Member>>>,
    count: Cell<usize>,
    /// Keeps the engine alive for as long as it has any nodes.
    engine: Cell<Option<Arc<Engine>>>,
}

/// A guard from which nodes, edges and values are borrowed. While one exists nothing is freed, and no transaction ends.
pub(crate) struct Nodes<'a>(&'a Core);

impl Drop for Nodes<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.store().guards.update(|guards| guards - 1);
    }
}

impl Nodes<'_> {
    #[inline(always)]
    pub(super) fn store(&self) -> &Store {
        &self.0.store
    }

    /// Allocates a node that has one handle, attaches it to its sources, and calls `visit` with each of its edges.
    /// Reports misuse if a source belongs to another graph.
    #[cfg_attr(not(debug_assertions), expect(unused_variables))]
    #[inline]
    pub(crate) fn allocate<'a, O: Operator>(
        &'a self,
        operator: O,
        sources: impl Sources<Inputs = O::Inputs>,
        (flags, bookkeeping, made_at): (u64, Bookkeeping, Origin),
        mut visit: impl FnMut(Edge<'a>),
    ) -> (Handle<O::Output>, Node<'a>) {
        // SAFETY: the edges are attached below, and nothing sees them before.
        let inputs = unsafe { sources.inputs(self) };
        let engine = self.count_new_node();
        let header = Header {
            vtable: &Allocation::<O>::VTABLE,
            engine,
            link: Cell::new(None),
            dependents: Cell::new(None),
            firing: Cell::new(ptr::null()),
            flags: Cell::new(flags & !flag::RESERVED | if mem::needs_drop::<O::Output>() { flag::DROPS } else { 0 }),
            handles: AtomicU32::new(1),
            pointers: Cell::new(1),
            bookkeeping,
            #[cfg(debug_assertions)]
            made_at,
        };
        let values = Values { header, slots: [const { UnsafeCell::new(MaybeUninit::uninit()) }; 2] };
        let allocation =
            Box::new(Allocation { values, inputs, operator: UnsafeCell::new(ManuallyDrop::new(operator)) });
        // SAFETY: the node is alive, of this engine, and made for `O` with one handle. Each edge's source came from a
        // wire of its type.
        unsafe {
            let node = Node::new(NonNull::from(Box::leak(allocation)).cast());
            let inputs = Allocation::<O>::inputs(node);
            inputs.each_edge(&mut |edge| {
                edge.set_target(node, edge.wiring());
                if let Some(source) = edge.fields().source.take() {
                    edge.attach(Node::new(source));
                }
            });
            if let Some(members) = inputs.members() {
                members.owner.set(Some(node.0));
            }
            let handle = Handle::first(node);
            inputs.each_edge(&mut visit);
            (handle, node)
        }
    }

    #[inline]
    fn count_new_node(&self) -> *const Engine {
        let (store, engine) = (self.store(), self.0.engine());
        if store.count.get() == 0 {
            store.engine.set(Some(engine.share()));
        }
        store.count.update(|count| count + 1);
        engine
    }
}

impl Core {
    #[inline(always)]
    pub(in crate::engine) fn nodes(&self) -> Nodes<'_> {
        self.store.guards.update(|guards| guards + 1);
        Nodes(self)
    }

    #[inline]
    pub(in crate::engine) fn live_nodes(&self) -> usize {
        self.store.count.get()
    }

    /// Ends every firing, empties the ready list, and clears the flags `transient` of its nodes. If `committed`, what a
    /// cell fired becomes its current value. A node whose spare slot then has a value to drop joins the spent list.
    ///
    /// Panics if a [`Nodes`] guard exists.
    #[inline(always)]
    pub(in crate::engine) fn end_transaction(&self, committed: bool, transient: u64) {
        const STEPPED: u64 = flag::FIRED | flag::HAS_CURRENT | flag::HAS_SPARE;
        const SPENT: u64 = flag::DROPS | flag::HAS_SPARE;
        assert!(self.store.guards.get() == 0);
        let transient = transient & !flag::RESERVED | flag::FIRED | flag::LISTED | flag::READY;
        let mut next = self.store.lists.ready.take();
        while let Some(header) = next {
            // SAFETY: a listed node is alive, and nothing is freed here.
            let node = unsafe { Node::new(header) };
            next = node.header().link.get();
            let flags = node.flags();
            let flags = if committed && flags & STEPPED == STEPPED { flags ^ flag::SIDE } else { flags };
            if flags & SPENT == SPENT {
                node.store_flags(flags & !transient);
                self.store.lists.spent.push(node, 0);
            } else {
                node.store_flags(flags & !(transient | flag::HAS_SPARE));
            }
        }
    }

    /// Deallocates a node, and drops what is left in it.
    ///
    /// Panics if a [`Nodes`] guard exists, a transaction is under way, or anything but `last` leads to the node.
    #[inline]
    pub(in crate::engine) fn free(&self, last: NodeRef) {
        let (store, header) = (&self.store, last.checked());
        // SAFETY: `last` keeps the node alive, and it is of this engine.
        let Header { pointers, flags, vtable, .. } = unsafe { header.as_ref() };
        assert!(store.guards.get() == 0 && store.lists.ready.is_empty());
        assert!(
            pointers.get() == 1 && flags.get() & flag::LISTED == 0,
            "a node is freed only when nothing leads to it"
        );
        mem::forget(last);
        store.count.update(|count| count - 1);
        if store.count.get() == 0 {
            // This is never the engine's last `Arc`. No handle is left to borrow the engine from, so whoever locked it
            // must hold an `Arc` too.
            store.engine.take();
        }
        // SAFETY: by the checks above (Live, Unmoved).
        unsafe { (vtable.destroy)(header) }
    }

    /// Deallocates the edges that have left their sets. Panics if a [`Nodes`] guard exists.
    pub(in crate::engine) fn free_removed_members(&self) {
        assert!(self.store.guards.get() == 0);
        self.store.removed_members.take();
    }
}
