//! A node's typed inputs, and the wires from which they are made.
//!
//! Inputs exist only inside a node. Safe code cannot make or own one. It can only borrow one, while a `Nodes` guard
//! exists.

use std::{any::Any, marker::PhantomData, ptr::NonNull};

use super::{AnyHandle, Edge, Handle, Members, Node, Nodes, ReadSet, Typed, Wiring, edge::EdgeFields};

/// An operator's view of one of its inputs.
pub(crate) struct Input<T>(EdgeFields, PhantomData<fn(T) -> T>);

impl<T> Input<T> {
    #[inline]
    pub(in crate::engine) fn edge(&self) -> Edge<'_> {
        // SAFETY: an input is lent for no longer than its node is borrowed.
        unsafe { Edge::new(NonNull::from(&self.0)) }
    }

    #[inline]
    pub(in crate::engine) fn source(&self) -> Option<Typed<'_, T>> {
        // SAFETY: Typed.
        self.edge().source().map(|source| unsafe { Typed::new(source) })
    }
}

/// An input, and a handle to the node that should be its source. Their types agree.
pub(crate) struct Choice<'a>(Edge<'a>, &'a AnyHandle);

impl<'a> Choice<'a> {
    pub(crate) fn new<T>(input: &'a Input<T>, source: &'a Handle<T>) -> Self {
        Self(input.edge(), source.as_any())
    }

    /// Reports misuse if the source belongs to another graph.
    #[inline]
    pub(in crate::engine) fn resolve(self) -> Link<'a> {
        Link(self.0, self.0.target().peer(self.1))
    }
}

/// An edge, and a node that may be its source.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a>(Edge<'a>, Node<'a>);

impl<'a> Link<'a> {
    pub(crate) fn edge(self) -> Edge<'a> {
        self.0
    }

    pub(crate) fn source(self) -> Node<'a> {
        self.1
    }

    /// Panics if the edge has a source.
    pub(crate) fn attach(self) {
        // SAFETY: the types agreed in `Choice::new`.
        unsafe { self.0.attach(self.1) }
    }
}

/// Describes an [`Input`] of a node that has not been built yet.
pub(crate) struct Wire<'a, T>(Option<WireEnd<'a, T>>, Wiring);

enum WireEnd<'a, T> {
    Handle(&'a Handle<T>),
    Node(Typed<'a, T>),
}

impl<'a, T> Wire<'a, T> {
    pub(crate) fn new(source: &'a Handle<T>, wiring: Wiring) -> Self {
        Self(Some(WireEnd::Handle(source)), wiring)
    }

    /// Makes a wire to the source of an existing input. This lets an operator build on its own input without holding a
    /// handle to it, which would keep a loop alive.
    pub(crate) fn to_source_of(input: &'a Input<T>, wiring: Wiring) -> Self {
        Self(input.source().map(WireEnd::Node), wiring)
    }

    /// Makes a wire for an input that gets its source later.
    pub(crate) fn open(wiring: Wiring) -> Self {
        Self(None, wiring)
    }
}

/// The inputs of a node: an [`Input`], an [`InputSet`](super::InputSet), a [`ReadSet`], or a tuple or vector of such.
///
/// # Safety
///
/// `each_edge` must visit, once, every edge that `self` holds outside an `InputSet`. They must not move while `self`
/// does not.
/// `members` must always give the same answer.
pub(crate) unsafe trait Inputs: Any {
    /// Visits every edge except the members of an `InputSet`.
    fn each_edge<'a>(&'a self, visit: &mut dyn FnMut(Edge<'a>));

    /// Returns the members of the first `InputSet` among these inputs.
    fn members(&self) -> Option<&Members> {
        None
    }

    /// Returns `Some` if these inputs are a `ReadSet`.
    fn reads(&self) -> Option<&ReadSet> {
        None
    }
}

/// Wires, which a new node turns into its inputs.
///
/// # Safety
///
/// Each `Input<T>` must be made in the call, from a `Wire<T>`.
pub(crate) unsafe trait Sources {
    type Inputs: Inputs;

    /// Turns the wires into inputs. Reports misuse if a source belongs to another graph.
    ///
    /// # Safety
    ///
    /// The returned edges point to their sources, but are not counted there and have no target yet. The caller must
    /// attach them while `nodes` is alive, and before it lends them to anyone.
    unsafe fn inputs(&self, nodes: &Nodes<'_>) -> Self::Inputs;
}

// SAFETY: there is one edge.
unsafe impl<T: 'static> Inputs for Input<T> {
    #[inline]
    fn each_edge<'a>(&'a self, visit: &mut dyn FnMut(Edge<'a>)) {
        visit(self.edge());
    }
}

// SAFETY: this makes the input.
unsafe impl<T: 'static> Sources for Wire<'_, T> {
    type Inputs = Input<T>;

    #[inline]
    unsafe fn inputs(&self, nodes: &Nodes<'_>) -> Input<T> {
        assert!(self.1 != Wiring::Member);
        let source = match self.0 {
            Some(WireEnd::Handle(handle)) => Some(nodes.of(handle.as_any())),
            // It is borrowed, and so of the engine that this thread is in (Locked).
            Some(WireEnd::Node(source)) => Some(source.node()),
            None => None,
        };
        Input(EdgeFields::new(source, self.1), PhantomData)
    }
}

// SAFETY: the vector is lent only by shared reference, so it never grows.
unsafe impl<I: Inputs> Inputs for Vec<I> {
    fn each_edge<'a>(&'a self, visit: &mut dyn FnMut(Edge<'a>)) {
        self.iter().for_each(|inputs| inputs.each_edge(visit));
    }
}

// SAFETY: each part satisfies the trait's requirements.
unsafe impl<S: Sources> Sources for Vec<S> {
    type Inputs = Vec<S::Inputs>;

    unsafe fn inputs(&self, nodes: &Nodes<'_>) -> Self::Inputs {
        // SAFETY: the caller satisfies this function's requirements.
        self.iter().map(|sources| unsafe { sources.inputs(nodes) }).collect()
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))+) => {$(
        // SAFETY: each part satisfies the trait's requirements.
        unsafe impl<$($part: Inputs),*> Inputs for ($($part,)*) {
            fn each_edge<'a>(&'a self, _visit: &mut dyn FnMut(Edge<'a>)) {
                $(self.$index.each_edge(_visit);)*
            }

            fn members(&self) -> Option<&Members> {
                None$(.or(self.$index.members()))*
            }
        }

        // SAFETY: each part satisfies the trait's requirements.
        unsafe impl<$($part: Sources),*> Sources for ($($part,)*) {
            type Inputs = ($($part::Inputs,)*);

            #[allow(clippy::unused_unit, reason = "the empty tuple")]
            unsafe fn inputs(&self, _nodes: &Nodes<'_>) -> Self::Inputs {
                // SAFETY: the caller satisfies this function's requirements.
                ($(unsafe { self.$index.inputs(_nodes) },)*)
            }
        }
    )+};
}

tuples! {
    ()
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
