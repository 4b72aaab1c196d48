//! The edges of a set of inputs that changes. Each is an allocation of its own, so that it never moves.

use std::{
    any::TypeId,
    cell::{Cell, RefCell},
    marker::PhantomData,
    ptr::NonNull,
    rc::Rc,
};

use indexmap::IndexMap;

use super::{Edge, Inputs, Node, Nodes, Sources, Typed, Wiring, edge::EdgeFields, node::Header};
use crate::{capacity::smaller_capacity, engine::input_set::SetChanges, platform::usage};

/// Inputs of one type that come and go, each under a tag of the operator's choosing. A node has at most one such set.
pub(crate) struct InputSet<T>(Members, PhantomData<fn(T) -> T>);

/// Describes the [`InputSet`] of a node that has not been built yet. The set starts empty.
pub(crate) struct WireSet<T>(PhantomData<fn(T) -> T>);

impl<T> WireSet<T> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }
}

/// An [`InputSet`] without its type.
pub(crate) struct Members {
    /// Set when the node is allocated.
    pub(super) owner: Cell<Option<NonNull<Header>>>,
    value_type: TypeId,
    /// Members are in an `Rc` rather than a `Box` only because moving an `Rc` leaves raw pointers into it valid.
    by_tag: RefCell<IndexMap<usize, Rc<Member>>>,
    pub(in crate::engine) changes: RefCell<SetChanges>,
}

#[repr(C)]
pub(super) struct Member {
    pub(super) edge: EdgeFields,
    pub(super) tag: usize,
}

impl<T> InputSet<T> {
    pub(in crate::engine) fn untyped(&self) -> &Members {
        &self.0
    }

    pub(in crate::engine) fn source(&self, tag: usize) -> Option<Typed<'_, T>> {
        // SAFETY: `Members::attach` checks the type.
        self.0.edge(tag)?.source().map(|source| unsafe { Typed::new(source) })
    }
}

impl Members {
    pub(crate) fn owner(&self) -> Node<'_> {
        // SAFETY: the set is lent for no longer than its node is borrowed.
        unsafe { Node::new(self.owner.get().expect("the set of inputs has no owner")) }
    }

    fn edge_of(&self, member: &Rc<Member>) -> Edge<'_> {
        // SAFETY: a member begins with its edge. Once removed it is kept until no `Nodes` guard exists.
        unsafe { Edge::new(NonNull::new_unchecked(Rc::as_ptr(member).cast_mut()).cast()) }
    }

    pub(crate) fn edge(&self, tag: usize) -> Option<Edge<'_>> {
        self.by_tag.borrow().get(&tag).map(|member| self.edge_of(member))
    }

    /// Panics if `visit` attaches or removes a member.
    pub(crate) fn each_edge<'a>(&'a self, visit: &mut dyn FnMut(Edge<'a>)) {
        self.by_tag.borrow().values().for_each(|member| visit(self.edge_of(member)));
    }

    /// Panics if the tag is in use, or the source has values of another type.
    pub(crate) fn attach(&self, tag: usize, source: Node<'_>) -> Edge<'_> {
        let (owner, mut by_tag) = (self.owner(), self.by_tag.borrow_mut());
        assert!(source.header().vtable.value_type == self.value_type && !by_tag.contains_key(&tag));
        let member = Rc::new(Member { edge: EdgeFields::new(None, Wiring::Member), tag });
        let edge = self.edge_of(by_tag.entry(tag).or_insert(member));
        edge.set_target(owner, Wiring::Member);
        // SAFETY: the type was checked above.
        unsafe { edge.attach(source) };
        edge
    }

    /// Removes a member, and returns the source that it had.
    pub(crate) fn remove(&self, tag: usize) -> Option<Node<'_>> {
        let (store, mut by_tag) = (&self.owner().core().store, self.by_tag.borrow_mut());
        let member = by_tag.swap_remove(&tag)?;
        let source = self.edge_of(&member).detach();
        store.removed_members.borrow_mut().push(member);
        if let Some(capacity) = smaller_capacity::<(u64, Rc<Member>)>(by_tag.len(), by_tag.capacity()) {
            by_tag.shrink_to(capacity);
        }
        source
    }
}

impl Edge<'_> {
    /// The tag of a member of an [`InputSet`].
    pub(crate) fn tag(self) -> Option<usize> {
        // SAFETY: only a `Member`'s edge has this wiring, and every pointer to it came from `edge_of`.
        (self.wiring() == Wiring::Member).then(|| unsafe { self.0.cast::<Member>().as_ref() }.tag)
    }
}

// SAFETY: it holds no `Input`.
unsafe impl<T: 'static> Inputs for InputSet<T> {
    fn each_edge<'a>(&'a self, _: &mut dyn FnMut(Edge<'a>)) {}

    fn members(&self) -> Option<&Members> {
        Some(&self.0)
    }
}

// SAFETY: it makes no `Input`.
unsafe impl<T: 'static> Sources for WireSet<T> {
    type Inputs = InputSet<T>;

    unsafe fn inputs(&self, _: &Nodes<'_>) -> InputSet<T> {
        usage::SWITCHES.mark();
        let members = Members {
            owner: Cell::new(None),
            value_type: TypeId::of::<T>(),
            by_tag: RefCell::default(),
            changes: RefCell::default(),
        };
        InputSet(members, PhantomData)
    }
}
