//! The edges between nodes. An edge is stored in the node that reads through it, its *target*. It is also linked into
//! its source's list of dependents, so removing it costs O(1).

use std::{
    cell::Cell,
    iter,
    marker::PhantomData,
    ptr::{self, NonNull},
};

use super::{Node, node::Header};

/// The kind of an edge. Every kind except `Weak` keeps the source alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wiring {
    /// A firing of the source runs the target.
    Trigger,
    /// A trigger that becomes `Late` if it would close an instantaneous cycle.
    Soft,
    /// A trigger that a switch or a computed cell moves.
    Follow,
    /// A trigger in an [`InputSet`](super::InputSet). A [`Wire`](super::Wire) cannot have it.
    Member,
    /// A trigger that does not keep its source alive. The source is freed only after the work that is queued by then.
    Weak,
    /// The target is notified of a firing only when nothing else can fire.
    Late,
    /// The target reads the source but is not notified, so the edge is in no list of dependents.
    Read,
}

const WIRING_BITS: usize = 0b111;
const _: () = assert!(align_of::<Header>() > WIRING_BITS);

pub(super) struct EdgeFields {
    /// Counted in the source's `pointers`, except while a new node is being allocated.
    pub(super) source: Cell<Option<NonNull<Header>>>,
    /// The target node, with the wiring in the pointer's low bits.
    target: Cell<*mut Header>,
    /// Its neighbors among the source's dependents, oldest first. The first edge's `previous` is the last. Both are
    /// `None` in an edge that is in no list.
    previous: Cell<Option<NonNull<EdgeFields>>>,
    next: Cell<Option<NonNull<EdgeFields>>>,
}

impl EdgeFields {
    /// Makes an edge that has no target until [`Edge::set_target`] is called.
    #[inline]
    pub(super) fn new(source: Option<Node<'_>>, wiring: Wiring) -> Self {
        Self {
            source: Cell::new(source.map(|source| source.0)),
            target: Cell::new(ptr::without_provenance_mut(wiring as usize)),
            previous: Cell::new(None),
            next: Cell::new(None),
        }
    }
}

/// An edge, borrowed from a [`Nodes`](super::Nodes) guard.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Edge<'a>(pub(super) NonNull<EdgeFields>, PhantomData<&'a EdgeFields>);

impl<'a> Edge<'a> {
    /// The edge must belong to a node that could be borrowed for `'a`.
    #[inline]
    pub(super) unsafe fn new(fields: NonNull<EdgeFields>) -> Self {
        Self(fields, PhantomData)
    }

    #[inline]
    pub(super) fn fields(self) -> &'a EdgeFields {
        // SAFETY: the caller of `new` guaranteed this.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn neighbor(link: &Cell<Option<NonNull<EdgeFields>>>) -> Option<Self> {
        // SAFETY: an edge leaves its list before its node is freed (Live).
        link.get().map(|fields| unsafe { Self::new(fields) })
    }

    #[inline]
    pub(crate) fn wiring(self) -> Wiring {
        match self.fields().target.get().addr() & WIRING_BITS {
            0 => Wiring::Trigger,
            1 => Wiring::Soft,
            2 => Wiring::Follow,
            3 => Wiring::Member,
            4 => Wiring::Weak,
            5 => Wiring::Late,
            _ => Wiring::Read,
        }
    }

    #[inline]
    pub(crate) fn source(self) -> Option<Node<'a>> {
        // SAFETY: the edge counts in its source, which is of the same engine (Live).
        self.fields().source.get().map(|source| unsafe { Node::new(source) })
    }

    #[inline]
    pub(crate) fn target(self) -> Node<'a> {
        let target = self.fields().target.get().map_addr(|address| address & !WIRING_BITS);
        // SAFETY: an edge is given its target before it is first lent, and cannot be reached once that is freed.
        unsafe { Node::new(NonNull::new_unchecked(target)) }
    }

    /// Whether the wiring is `Trigger` or `Follow`, in one test of its bits.
    #[inline(always)]
    pub(crate) fn is_trigger_or_follow(self) -> bool {
        const _: () = assert!(Wiring::Trigger as usize == 0 && (Wiring::Follow as usize).is_power_of_two());
        self.fields().target.get().addr() & WIRING_BITS & !(Wiring::Follow as usize) == 0
    }

    #[inline]
    pub(super) fn set_target(self, target: Node<'_>, wiring: Wiring) {
        self.fields().target.set(target.0.as_ptr().map_addr(|address| address | wiring as usize));
    }

    /// Turns a `Soft` edge into a `Late` one.
    pub(crate) fn make_late(self) {
        assert!(self.wiring() == Wiring::Soft);
        self.set_target(self.target(), Wiring::Late);
    }

    /// The next edge from the same source.
    #[inline]
    pub(crate) fn next(self) -> Option<Self> {
        Self::neighbor(&self.fields().next)
    }

    /// The source's values must be of the type that the edge's input expects.
    #[inline]
    pub(super) unsafe fn attach(self, source: Node<'_>) {
        let (fields, header) = (self.fields(), source.header());
        assert!(fields.source.get().is_none());
        header.add_pointer();
        fields.source.set(Some(source.0));
        if self.wiring() == Wiring::Read {
            return;
        }
        match Self::neighbor(&header.dependents) {
            None => {
                fields.previous.set(Some(self.0));
                header.dependents.set(Some(self.0));
            }
            Some(first) => {
                fields.previous.set(first.fields().previous.replace(Some(self.0)));
                if let Some(last) = Self::neighbor(&fields.previous) {
                    last.fields().next.set(Some(self.0));
                }
            }
        }
    }

    /// Detaches the edge from its source, and returns that source.
    #[inline]
    pub(crate) fn detach(self) -> Option<Node<'a>> {
        let (fields, source) = (self.fields(), self.source()?);
        if let Some(previous) = Self::neighbor(&fields.previous) {
            let first = &source.header().dependents;
            let before = if first.get() == Some(self.0) { first } else { &previous.fields().next };
            before.set(fields.next.get());
            if let Some(after) = self.next().or_else(|| Self::neighbor(first)) {
                after.fields().previous.set(Some(previous.0));
            }
            fields.previous.set(None);
            fields.next.set(None);
        }
        fields.source.set(None);
        source.header().remove_pointer();
        Some(source)
    }
}

impl<'a> Node<'a> {
    /// Iterates over the edges from this node, except the `Read` ones. The iteration ends early if the caller detaches
    /// the edge that it was just given.
    #[inline]
    pub(crate) fn dependents(self) -> impl Iterator<Item = Edge<'a>> {
        let (header, mut last) = (self.header(), None::<Edge<'a>>);
        iter::from_fn(move || {
            last = Some(Edge::neighbor(last.map_or(&header.dependents, |last| &last.fields().next))?);
            last
        })
    }
}
