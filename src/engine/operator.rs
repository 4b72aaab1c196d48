//! The trait through which the layers above define what a node does.

use std::ops::BitOr;

use super::{Action, Choice, Core, Inputs, When, node::flag, raw::Typed};

/// The behavior of one node. The methods are listed in the order in which a transaction calls them.
pub(crate) trait Operator: Send + Sized + 'static {
    type Inputs: Inputs;
    type Output: Clone + Send + Sync + 'static;

    /// The name of the operator, for pictures and messages.
    const KIND: &'static str;

    /// Computes a derived cell's first value. If it returns `None`, it is called again each time that an input gets its
    /// own first value.
    fn first(&mut self, _inputs: &Self::Inputs) -> Option<Self::Output> {
        None
    }

    /// For a switch, returns its moving input together with the node that its selector holds.
    fn choice(_inputs: &Self::Inputs, _when: When) -> Option<Choice<'_>> {
        None
    }

    /// Changes the node's [`InputSet`](super::InputSet). The changes take effect when it has returned, removals first.
    ///
    /// With `When::Before`, the node is starting. Insert the whole first set, or return `false` to be called again when
    /// the selector has a value. With `When::After`, the result is ignored. [`Role::SET_BEFORE_RUN`] and
    /// [`Role::SET_AT_END`] say when that call comes.
    fn rewire(&mut self, _inputs: &Self::Inputs, _when: When) -> bool {
        true
    }

    /// Computes what the node fires. It is called at most once in a transaction, after every instantaneous input that
    /// will fire has fired.
    fn run<'a>(&mut self, inputs: &'a Self::Inputs, cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output>;

    /// Called when nothing else can fire, if a `Late` input has fired or the operator has called [`Cx::run_late`]. It
    /// is called at most once in a transaction.
    fn late(&mut self, _inputs: &Self::Inputs, _cx: Cx<'_, Self::Output>) {}

    /// Called at the commit, before any listener, if the operator has called [`Cx::watch_transaction`]. It should run
    /// no user code, because that code could see one operator committed and the next one not. A panic here is treated
    /// like a listener's.
    fn commit(&mut self, _core: &Core) {}

    /// Called after the commit, in place of `run`, if the node is a listener.
    fn notify(&mut self, _inputs: &Self::Inputs, _core: &Core) {}

    /// Called after the listeners or after a rollback, if the operator has called [`Cx::watch_transaction`]. User code
    /// may run here, and may do whatever a listener may do.
    fn finish(&mut self, _core: &Core, _committed: bool) {}

    /// Returns an action to run just before a closing scope disconnects the node, such as giving a cell its last value.
    /// The action runs with no transaction open.
    fn before_close(&self) -> Option<Action> {
        None
    }

    /// Called once, as soon as the node is disconnected: its scope has closed, the transaction that built it has
    /// failed, or nothing needs it. The node never runs again. If it watches the open transaction, `finish` is still
    /// called.
    ///
    /// This must run no user code, and must not panic. For work that does, use
    /// [`Engine::schedule`](super::Engine::schedule). The operator is dropped in the next sweep.
    fn disconnected(&mut self, _core: &Core) {}
}

/// What a node fires. For a cell, that is its new value.
pub(crate) enum Fire<'a, T> {
    Nothing,
    Value(T),
    /// An input's value, or a part of it. A stream passes the reference on, and a cell clones the value.
    Pass(&'a T),
    /// What a send has put in the node.
    Sent,
}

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
pub(crate) struct Role(pub(super) u64);

impl Role {
    pub(crate) const STREAM: Self = Self(0);
    /// A cell that takes its first value from [`Operator::first`].
    pub(crate) const CELL: Self = Self(flag::CELL | flag::UNSTARTED);
    /// A node that waits for its rank. Use this if it can be woken in a transaction in which its input fires too.
    pub(crate) const JOIN: Self = Self(flag::JOIN);
    /// A node that runs in the transaction that builds it.
    pub(crate) const RUNS_WHEN_BUILT: Self = Self(flag::RUNS_WHEN_BUILT | flag::JOIN);
    /// A node whose `Follow` input is moved to its [`Operator::choice`]. A cell's input moves before the node runs. A
    /// stream's input moves at the end of a transaction in which its `Late` selector has fired.
    pub(crate) const SWITCH: Self = Self(flag::SWITCH | flag::JOIN | flag::UNSTARTED);
    /// A node whose [`Operator::rewire`] is called whenever its turn comes. It then waits again, for its new inputs.
    pub(crate) const SET_BEFORE_RUN: Self = Self(Self::SET_AT_END.0 | flag::SWITCHES_EARLY);
    /// A node whose [`Operator::rewire`] is called in place of `late`. The set changes at the very end of propagation,
    /// so it may depend on the node's own firing.
    pub(crate) const SET_AT_END: Self = Self(Self::SWITCH.0 | flag::HAS_SET);
    /// A cell whose inputs are a [`ReadSet`](super::ReadSet).
    pub(crate) const COMPUTED: Self = Self(Self::CELL.0 | flag::JOIN | flag::COMPUTED);
    /// A node that is disconnected when its input is.
    pub(crate) const ENDS_WITH_INPUT: Self = Self(flag::ENDS_WITH_INPUT);
    /// A node that is not freed until the work that was queued while it was needed has run.
    pub(crate) const OUTLIVES_QUEUE: Self = Self(flag::OUTLIVES_QUEUE);
    /// A node whose firing runs only the dependents that its operator wakes.
    pub(crate) const ROUTES: Self = Self(flag::ROUTES);
}

impl BitOr for Role {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        let flags = self.0 | other.0;
        let is_cell_switch = flags & (flag::SWITCH | flag::CELL | flag::HAS_SET) == flag::SWITCH | flag::CELL;
        Self(if is_cell_switch { flags | flag::SWITCHES_EARLY } else { flags })
    }
}

/// A running operator's view of its own node.
pub(crate) struct Cx<'a, T>(Typed<'a, T>);

impl<'a, T> Cx<'a, T> {
    #[inline]
    pub(super) fn new(node: Typed<'a, T>) -> Self {
        Self(node)
    }

    #[inline]
    pub(crate) fn core(&self) -> &'a Core {
        self.0.node().core()
    }

    /// The cell's value before this transaction.
    #[inline]
    pub(crate) fn current(&self) -> Option<&'a T> {
        self.0.stored()
    }

    /// Whether this transaction built the node. It is only ever true for a node with [`Role::RUNS_WHEN_BUILT`].
    pub(crate) fn is_new(&self) -> bool {
        self.0.node().is(flag::NEW)
    }

    /// Whether an operator's function built the node in this transaction.
    pub(crate) fn is_fresh(&self) -> bool {
        self.0.node().is(flag::FRESH)
    }

    /// Asks the engine to call [`Operator::commit`] and [`Operator::finish`] for this transaction.
    #[inline]
    pub(crate) fn watch_transaction(&self) {
        self.core().transaction.add_watcher(self.0.node());
    }

    /// Asks the engine to call [`Operator::late`] in this transaction.
    pub(crate) fn run_late(&self) {
        self.core().transaction.add_late(self.0.node());
    }

    /// Schedules the node to run in each of the first `count` children of this transaction.
    pub(crate) fn run_in_children(&self, count: usize) {
        self.core().plan_children(self.0.node(), count);
    }
}

/// A change to an operator's own state, which is kept aside until the transaction is known to have committed.
pub(crate) struct Staged<T>(Option<T>);

impl<T> Default for Staged<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Staged<T> {
    /// Replaces any earlier change of this transaction, and asks for [`Operator::finish`].
    #[inline]
    pub(crate) fn stage<U>(&mut self, change: T, cx: &Cx<'_, U>) {
        cx.watch_transaction();
        self.0 = Some(change);
    }

    /// Returns the staged change, so that the caller can add to it. This does not ask for [`Operator::finish`], so call
    /// it only in [`Core::edit`] or after [`Cx::watch_transaction`].
    pub(crate) fn get_or_insert_with(&mut self, first: impl FnOnce() -> T) -> &mut T {
        self.0.get_or_insert_with(first)
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }

    /// Returns the change if the transaction committed, and otherwise drops it. Call it from [`Operator::commit`] or
    /// [`Operator::finish`].
    #[inline]
    pub(crate) fn finish(&mut self, committed: bool) -> Option<T> {
        self.0.take().filter(|_| committed)
    }
}
