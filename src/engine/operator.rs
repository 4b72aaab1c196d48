//! What a node does, as the layers above define it in safe code.

use std::{marker::PhantomData, ops::BitOr};

use super::{
    Action, AnyHandle, Core, Handle, Input, Inputs, When,
    edge::Edge,
    node::{Ptr, Slot, flag},
};

/// The methods are in the order in which an instant calls them.
pub(crate) trait Operator: Send + Sized + 'static {
    type Inputs: Inputs;
    type Output: Clone + Send + Sync + 'static;

    /// For diagnostics.
    const KIND: &'static str;

    /// A derived cell's first value. Asked again, as inputs get theirs, until it is `Some`.
    fn first(&mut self, _inputs: &Self::Inputs) -> Option<Self::Output> {
        None
    }

    /// What a switch's selector holds.
    fn choice(_inputs: &Self::Inputs, _when: When) -> Option<Choice<'_>> {
        None
    }

    /// Called at most once in an instant, when every instantaneous input that will fire has fired.
    fn run<'a>(&mut self, inputs: &'a Self::Inputs, cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output>;

    /// Called at most once in an instant, when nothing else can fire: for a late input, or after [`Cx::run_late`].
    fn late(&mut self, _inputs: &Self::Inputs, _cx: Cx<'_, Self::Output>) {}

    /// After [`Cx::watch_instant`], before any listener is called. It must run no user code.
    fn commit(&mut self, _core: &Core) {}

    /// After [`Cx::watch_instant`], when the instant is over. User code here is under a listener's rules.
    fn finish(&mut self, _core: &Core, _committed: bool) {}

    /// What to do just before a closing scope disconnects the node. It must run no user code.
    fn before_close(&self) -> Option<Action> {
        None
    }
}

/// What a node fires, or a cell steps to.
pub(crate) enum Fire<'a, T> {
    Nothing,
    Value(T),
    /// An input's value, or a part of it. A stream lends it on, and a cell clones it.
    Pass(&'a T),
    /// What a send has put in the node.
    Sent(BySink),
}

/// Only the engine's own sinks fire what was sent.
pub(crate) struct BySink(pub(super) ());

impl<'a, T> Fire<'a, T> {
    #[inline]
    pub(crate) fn value(value: Option<T>) -> Self {
        value.map_or(Fire::Nothing, Fire::Value)
    }

    #[inline]
    pub(crate) fn pass(value: Option<&'a T>) -> Self {
        value.map_or(Fire::Nothing, Fire::Pass)
    }
}

/// How the engine treats a node. Roles combine with `|`.
#[derive(Clone, Copy)]
pub(crate) struct Role(pub(super) u32);

impl Role {
    pub(crate) const STREAM: Self = Self(0);
    /// Takes its first value from [`Operator::first`].
    pub(crate) const CELL: Self = Self(flag::CELL | flag::UNSTARTED);
    /// May be woken in an instant in which an input fires too.
    pub(crate) const JOIN: Self = Self(flag::JOIN);
    /// Runs in the instant that builds it.
    pub(crate) const RUNS_WHEN_BUILT: Self = Self(flag::RUNS_WHEN_BUILT | flag::JOIN);
    /// Its `Follow` input is pointed at its [`Operator::choice`].
    pub(crate) const SWITCH: Self = Self(flag::SWITCH | flag::JOIN | flag::UNSTARTED);
    /// Is disconnected along with its input.
    pub(crate) const ENDS_WITH_INPUT: Self = Self(flag::ENDS_WITH_INPUT);
    /// Is not freed before the work that was queued when it was last needed.
    pub(crate) const OUTLIVES_QUEUE: Self = Self(flag::OUTLIVES_QUEUE);
    /// A firing runs only the dependents that the operator wakes.
    pub(crate) const ROUTES: Self = Self(flag::ROUTES);
}

impl BitOr for Role {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A switch's input, and the node that it should follow.
pub(crate) struct Choice<'a> {
    pub(super) edge: &'a Edge,
    pub(super) source: &'a AnyHandle,
}

impl<'a> Choice<'a> {
    pub(crate) fn new<T>(input: &'a Input<T>, source: &'a Handle<T>) -> Self {
        Self { edge: &input.edge, source: source.as_any() }
    }
}

/// A running operator's view of its own node.
pub(crate) struct Cx<'a, T> {
    core: &'a Core,
    node: Ptr,
    values: PhantomData<fn(T) -> T>,
}

impl<'a, T> Cx<'a, T> {
    /// The node's values must be `T`, and `'a` must end before the next sweep.
    #[inline]
    pub(super) unsafe fn new(core: &'a Core, node: Ptr) -> Self {
        Self { core, node, values: PhantomData }
    }

    pub(crate) fn core(&self) -> &'a Core {
        self.core
    }

    /// The cell's value before this instant.
    #[inline]
    pub(crate) fn current(&self) -> Option<&'a T> {
        // SAFETY: the terms of `new`.
        unsafe { self.node.get(Slot::Current) }
    }

    /// Whether this instant built the node, for one that greets.
    pub(crate) fn is_new(&self) -> bool {
        self.node.is(flag::NEW)
    }

    /// Asks for [`Operator::commit`] and [`Operator::finish`].
    pub(crate) fn watch_instant(&self) {
        self.core.enlist_node(self.node);
    }

    pub(crate) fn run_late(&self) {
        self.core.queue_late(self.node);
    }

    /// Has the node run in each of the first `count` children of this instant.
    pub(crate) fn run_in_children(&self, count: usize) {
        self.core.plan_children(self.node, count);
    }
}
