//! Calling a node's operator without knowing its type.

use std::{
    any::{Any, TypeId},
    mem::{self, ManuallyDrop},
    ptr::NonNull,
};

use super::{
    Choice, Edge, Inputs, Node, Ready, Typed, flag,
    node::{Allocation, Header},
};
use crate::engine::{Action, Cx, Fire, Operator, When};

/// The functions for one type of operator. Each must be given a node of that type. Before calling those from `run` to
/// `drop_operator`, the caller must also set the node's `NO_OPERATOR` flag (Exclusive).
pub(super) struct VTable {
    pub(super) kind: &'static str,
    pub(super) value_type: TypeId,
    run: unsafe fn(Node<'_>) -> u64,
    first: unsafe fn(Node<'_>) -> bool,
    rewire: unsafe fn(Node<'_>, When) -> bool,
    late: unsafe fn(Node<'_>),
    notify: unsafe fn(Node<'_>),
    commit: unsafe fn(Node<'_>),
    finish: unsafe fn(Node<'_>, bool),
    before_close: unsafe fn(Node<'_>) -> Option<Action>,
    disconnected: unsafe fn(Node<'_>),
    operator: unsafe fn(Node<'_>) -> &mut dyn Any,
    disconnect_and_drop: unsafe fn(Node<'_>),
    drop_operator: unsafe fn(Node<'_>),
    inputs: unsafe fn(Node<'_>) -> &dyn Inputs,
    each_edge: for<'a> unsafe fn(Node<'a>, &mut dyn FnMut(Edge<'a>)),
    choice: unsafe fn(Node<'_>, When) -> Option<Choice<'_>>,
    drop_spare: unsafe fn(Node<'_>),
    /// Nothing may lead to the node, or borrow from it.
    pub(super) destroy: unsafe fn(NonNull<Header>),
}

impl<O: Operator> Allocation<O> {
    // SAFETY: for each closure, the node is an `Allocation<O>`, and the caller satisfies the requirements on `VTable`.
    pub(super) const VTABLE: VTable = VTable {
        kind: O::KIND,
        value_type: TypeId::of::<O::Output>(),
        run: Self::run,
        first: |node| unsafe {
            Self::operator(node).first(Self::inputs(node)).map(|value| Typed::new(node).put_first(value)).is_some()
        },
        rewire: |node, when| unsafe { Self::operator(node).rewire(Self::inputs(node), when) },
        late: |node| unsafe { Self::operator(node).late(Self::inputs(node), Cx::new(Typed::new(node))) },
        notify: |node| unsafe { Self::operator(node).notify(Self::inputs(node), node.core()) },
        commit: |node| unsafe { Self::operator(node).commit(node.core()) },
        finish: |node, committed| unsafe { Self::operator(node).finish(node.core(), committed) },
        before_close: |node| unsafe { Self::operator(node).before_close() },
        disconnected: |node| unsafe { Self::operator(node).disconnected(node.core()) },
        operator: |node| unsafe { Self::operator(node) },
        disconnect_and_drop: |node| unsafe {
            Self::operator(node).disconnected(node.core());
            ManuallyDrop::drop(&mut *node.0.cast::<Self>().as_ref().operator.get());
        },
        drop_operator: |node| unsafe { ManuallyDrop::drop(&mut *node.0.cast::<Self>().as_ref().operator.get()) },
        inputs: |node| unsafe { Self::inputs(node) },
        each_edge: |node, visit| unsafe { Self::inputs(node) }.each_edge(visit),
        choice: |node, when| unsafe { O::choice(Self::inputs(node), when) },
        drop_spare: |node| drop(unsafe { Typed::<O::Output>::new(node) }.take_spare()),
        destroy: Self::destroy,
    };

    #[inline]
    unsafe fn operator(node: Node<'_>) -> &mut O {
        // SAFETY: the node is an `Allocation<O>`, and the caller has its operator to itself (Exclusive).
        unsafe { &mut *node.0.cast::<Self>().as_ref().operator.get() }
    }

    #[inline]
    pub(super) unsafe fn inputs(node: Node<'_>) -> &O::Inputs {
        // SAFETY: the node is an `Allocation<O>`.
        unsafe { &node.0.cast::<Self>().as_ref().inputs }
    }

    /// The node must also be on the ready list. Unless it panics, this clears `NO_OPERATOR` itself, so that the flags
    /// are stored only once. It returns the new flags.
    unsafe fn run(node: Node<'_>) -> u64 {
        // SAFETY: the caller satisfies the requirements on `VTable`.
        let (operator, inputs, own) = unsafe { (Self::operator(node), Self::inputs(node), Typed::new(node)) };
        // The operator cannot choose the lifetime of a reference that it passes on. So the reference leads to an
        // input's value, to the node's own value, or to something that lives as long as the engine. All of those are
        // Unmoved.
        let end = |flags: u64| {
            node.store_flags(flags & !flag::NO_OPERATOR);
            flags & !flag::NO_OPERATOR
        };
        let fire = |(value, flags): (*const O::Output, u64)| {
            node.header().firing.set(value.cast());
            end(flags | flag::FIRED)
        };
        match operator.run(inputs, Cx::new(own)) {
            Fire::Value(value) => fire(own.write(flag::HAS_SPARE, value)),
            Fire::Pass(value) if node.is(flag::HAS_CURRENT) => fire(own.write(flag::HAS_SPARE, value.clone())),
            Fire::Pass(value) => fire((value, node.flags())),
            Fire::Sent if node.is(flag::HAS_SPARE) => fire((own.slot(flag::HAS_SPARE), node.flags())),
            Fire::Sent | Fire::Nothing => end(node.flags()),
        }
    }

    unsafe fn destroy(header: NonNull<Header>) {
        // SAFETY: the node is an `Allocation<O>` that came from a `Box`. Once its edges are detached nothing leads to
        // it, so the user code in the drops cannot reach it. The flags say which of its parts are there to drop.
        unsafe {
            let node = Node::new(header);
            let (inputs, flags) = (Self::inputs(node), node.flags());
            inputs.each_edge(&mut |edge| _ = edge.detach());
            if let Some(members) = inputs.members() {
                members.each_edge(&mut |edge| _ = edge.detach());
            }
            let mut allocation = Box::from_raw(header.cast::<Self>().as_ptr());
            if flags & flag::NO_OPERATOR == 0 {
                ManuallyDrop::drop(allocation.operator.get_mut());
            }
            let current = usize::from(flags & flag::SIDE != 0);
            for (slot, index) in [(flag::HAS_SPARE, 1 - current), (flag::HAS_CURRENT, current)] {
                if flags & slot != 0 {
                    allocation.values.slots[index].get_mut().assume_init_drop();
                }
            }
        }
    }
}

/// Clears `NO_OPERATOR` when a call returns or panics.
struct Calling<'a>(Node<'a>);

impl Drop for Calling<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.clear_reserved(flag::NO_OPERATOR);
    }
}

impl Ready<'_> {
    /// Sets the flags `running`, runs the operator and returns the node's flags afterwards. Returns `None` without
    /// running it if the node has already fired, or has one of the flags `unless`.
    #[inline(always)]
    pub(crate) fn run(self, unless: u64, running: u64) -> Option<u64> {
        let node = self.node();
        if node.is(unless | flag::NO_OPERATOR | flag::FIRED) {
            return None;
        }
        node.set_reserved(flag::NO_OPERATOR | running & !flag::RESERVED);
        let calling = Calling(node);
        // SAFETY: the table belongs to this node, `NO_OPERATOR` has been set, and the node is on the ready list.
        let flags = unsafe { (node.header().vtable.run)(node) };
        mem::forget(calling);
        Some(flags)
    }
}

/// Each `call_` method calls the [`Operator`] method of the same name. It does nothing if the operator is already being
/// called or has been dropped.
// SAFETY: for each, the table belongs to this node, and `call` has set `NO_OPERATOR`.
impl<'a> Node<'a> {
    #[inline(always)]
    fn call<R>(self, unless: u64, call: impl FnOnce(&VTable) -> R) -> Option<R> {
        if self.is(unless | flag::NO_OPERATOR) {
            return None;
        }
        self.set_reserved(flag::NO_OPERATOR);
        let _calling = Calling(self);
        Some(call(self.header().vtable))
    }

    /// Asks the operator for the cell's first value and stores it. Returns whether there was one.
    #[inline]
    pub(crate) fn call_first(self) -> bool {
        self.call(0, |table| unsafe { (table.first)(self) }).unwrap_or(false)
    }

    pub(crate) fn call_rewire(self, when: When) -> bool {
        self.call(0, |table| unsafe { (table.rewire)(self, when) }).unwrap_or(false)
    }

    pub(crate) fn call_late(self) {
        self.call(0, |table| unsafe { (table.late)(self) });
    }

    /// Does nothing if the node has one of the flags `unless`.
    #[inline(always)]
    pub(crate) fn call_notify(self, unless: u64) {
        self.call(unless, |table| unsafe { (table.notify)(self) });
    }

    #[inline]
    pub(crate) fn call_commit(self) {
        self.call(0, |table| unsafe { (table.commit)(self) });
    }

    #[inline]
    pub(crate) fn call_finish(self, committed: bool) {
        self.call(0, |table| unsafe { (table.finish)(self, committed) });
    }

    pub(crate) fn call_before_close(self) -> Option<Action> {
        self.call(0, |table| unsafe { (table.before_close)(self) }).flatten()
    }

    #[inline]
    pub(crate) fn call_disconnected(self) {
        self.call(0, |table| unsafe { (table.disconnected)(self) });
    }

    /// Lends the operator, if it is an `O`.
    pub(crate) fn with_operator<O: Operator, R>(self, work: impl FnOnce(&mut O) -> R) -> Option<R> {
        self.call(0, |table| unsafe { (table.operator)(self) }.downcast_mut().map(work)).flatten()
    }

    /// [`Self::call_disconnected`] and then [`Self::drop_operator`], with one indirect call fewer.
    #[inline]
    pub(crate) fn disconnect_and_drop_operator(self) {
        if !self.is(flag::NO_OPERATOR) {
            self.set_reserved(flag::NO_OPERATOR);
            // SAFETY: the flag now stays set, so this is the last use of the operator.
            unsafe { (self.header().vtable.disconnect_and_drop)(self) }
        }
    }

    #[inline]
    pub(crate) fn drop_operator(self) {
        if !self.is(flag::NO_OPERATOR) {
            self.set_reserved(flag::NO_OPERATOR);
            // SAFETY: the flag now stays set, so this is the last use of the operator.
            unsafe { (self.header().vtable.drop_operator)(self) }
        }
    }

    #[inline]
    pub(crate) fn inputs(self) -> &'a dyn Inputs {
        // SAFETY: the table belongs to this node.
        unsafe { (self.header().vtable.inputs)(self) }
    }

    /// [`Inputs::each_edge`], with one indirect call fewer.
    #[inline]
    pub(crate) fn each_fixed_edge(self, visit: &mut dyn FnMut(Edge<'a>)) {
        // SAFETY: the table belongs to this node.
        unsafe { (self.header().vtable.each_edge)(self, visit) }
    }

    #[inline]
    pub(crate) fn choice(self, when: When) -> Option<Choice<'a>> {
        // SAFETY: the table belongs to this node.
        unsafe { (self.header().vtable.choice)(self, when) }
    }

    /// Drops what [`Typed::take_spare`] gives.
    #[inline]
    pub(crate) fn drop_spare(self) {
        // SAFETY: the table belongs to this node.
        unsafe { (self.header().vtable.drop_spare)(self) }
    }
}
