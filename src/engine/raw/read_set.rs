//! The edges of a computed cell: one for each of its reads, in order.
//!
//! These edges lead to nodes of any type. No value is read through them, so they are untyped.

use std::{array, cell::RefCell, ptr::NonNull, rc::Rc};

use super::{Edge, Handle, Inputs, Node, Nodes, Sources, Typed, Wiring, edge::EdgeFields, input_set::Member};
use crate::capacity::{Shrink, smaller_capacity};

/// How many edges are stored in the node itself.
const INLINE: usize = 2;

/// A list of edges. An edge that is detached stays in the list, and is reused by the next read at its index.
pub(crate) struct ReadSet {
    inline: [EdgeFields; INLINE],
    /// Each is an allocation of its own, so that it never moves.
    more: RefCell<Vec<Rc<Member>>>,
}

/// Describes the [`ReadSet`] of a node that has not been built yet. The set starts with no sources.
pub(crate) struct WireReads;

impl ReadSet {
    #[inline]
    fn inline_edge(&self, index: usize) -> Edge<'_> {
        // SAFETY: the set is lent for no longer than its node is borrowed.
        unsafe { Edge::new(NonNull::from(&self.inline[index])) }
    }

    #[inline]
    fn edge_of(&self, member: &Rc<Member>) -> Edge<'_> {
        // SAFETY: a member begins with its edge. Once removed it is kept until no `Nodes` guard exists.
        unsafe { Edge::new(NonNull::new_unchecked(Rc::as_ptr(member).cast_mut()).cast()) }
    }

    #[inline]
    pub(crate) fn owner(&self) -> Node<'_> {
        self.inline_edge(0).target()
    }

    #[inline(always)]
    pub(crate) fn edge(&self, index: usize) -> Option<Edge<'_>> {
        match index.checked_sub(INLINE) {
            None => Some(self.inline_edge(index)),
            // SAFETY: nothing can borrow the vector mutably before this reference ends, on the same line.
            Some(place) => Some(self.edge_of(unsafe { self.more.try_borrow_unguarded() }.ok()?.get(place)?)),
        }
    }

    #[inline(always)]
    pub(crate) fn source(&self, index: usize) -> Option<Node<'_>> {
        self.edge(index)?.source()
    }

    /// Returns the handle's node if it is the source of the edge at this index.
    #[inline(always)]
    pub(crate) fn source_if_same<T>(&self, index: usize, handle: &Handle<T>) -> Option<Typed<'_, T>> {
        let source = self.source(index).filter(|source| source.key() == handle.as_any().key())?;
        // SAFETY: two live nodes with the same address are one node, and the handle's node has values of `T` (Typed).
        Some(unsafe { Typed::new(source) })
    }

    /// Panics if the edge at this index has a source.
    pub(crate) fn attach(&self, index: usize, source: Node<'_>) -> Edge<'_> {
        loop {
            if let Some(edge) = self.edge(index) {
                // SAFETY: no input expects a type of this edge.
                unsafe { edge.attach(source) };
                return edge;
            }
            let member = Rc::new(Member { edge: EdgeFields::new(None, Wiring::Follow), tag: 0 });
            self.edge_of(&member).set_target(self.owner(), Wiring::Follow);
            self.more.borrow_mut().push(member);
        }
    }

    /// Frees the edges from `len` on if they are most of the set, and returns whether it did. Panics if one of them has
    /// a source.
    pub(crate) fn shrink_to(&self, len: usize) -> bool {
        let (kept, mut more) = (len.saturating_sub(INLINE), self.more.borrow_mut());
        let is_sparse = smaller_capacity::<Member>(kept, more.len()).is_some();
        if is_sparse {
            assert!(more[kept..].iter().all(|member| self.edge_of(member).source().is_none()));
            self.owner().core().store.removed_members.borrow_mut().extend(more.drain(kept..));
            Shrink::shrink_if_sparse(&mut *more);
        }
        is_sparse
    }
}

// SAFETY: it visits all of its edges. Those in `more` stay where they are when that grows.
unsafe impl Inputs for ReadSet {
    fn each_edge<'a>(&'a self, visit: &mut dyn FnMut(Edge<'a>)) {
        (0..INLINE).for_each(|index| visit(self.inline_edge(index)));
        self.more.borrow().iter().for_each(|member| visit(self.edge_of(member)));
    }

    fn reads(&self) -> Option<&ReadSet> {
        Some(self)
    }
}

// SAFETY: it makes no `Input`.
unsafe impl Sources for WireReads {
    type Inputs = ReadSet;

    unsafe fn inputs(&self, _: &Nodes<'_>) -> ReadSet {
        ReadSet { inline: array::from_fn(|_| EdgeFields::new(None, Wiring::Follow)), more: RefCell::default() }
    }
}
