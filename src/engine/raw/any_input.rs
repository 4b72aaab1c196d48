//! An input whose type is not known at compile time. An operator that uses one is compiled once for all types.

use std::ptr::NonNull;

use super::{AnyHandle, Edge, Inputs, Nodes, Sources, Wiring, edge::EdgeFields};

/// A trigger from a node of any type. Its value can be read only after a check of that type, so the edge is untyped.
pub(crate) struct AnyInput(EdgeFields);

/// Describes the [`AnyInput`] of a node that has not been built yet. With `None`, the input never fires.
pub(crate) struct AnyWire<'a>(pub(crate) Option<&'a AnyHandle>);

impl AnyInput {
    #[inline]
    pub(in crate::engine) fn edge(&self) -> Edge<'_> {
        // SAFETY: an input is lent for no longer than its node is borrowed.
        unsafe { Edge::new(NonNull::from(&self.0)) }
    }
}

// SAFETY: there is one edge.
unsafe impl Inputs for AnyInput {
    #[inline]
    fn each_edge<'a>(&'a self, visit: &mut dyn FnMut(Edge<'a>)) {
        visit(self.edge());
    }
}

// SAFETY: it makes no `Input`, and `Nodes::of` checks that the source is of this engine.
unsafe impl Sources for AnyWire<'_> {
    type Inputs = AnyInput;

    unsafe fn inputs(&self, nodes: &Nodes<'_>) -> AnyInput {
        let wiring = if self.0.is_some() { Wiring::Trigger } else { Wiring::Read };
        AnyInput(EdgeFields::new(self.0.map(|source| nodes.of(source)), wiring))
    }
}
