//! What a node does, as the layers above define it in safe code.

use std::ops::BitOr;

use super::{Action, Choice, Core, Inputs, When, node::flag, raw::Typed};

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

    /// Changes the node's [`InputSet`](super::InputSet). The changes take effect when it has returned, removals first.
    ///
    /// With `When::Before` the node is starting: insert the whole first set, or return `false` to be asked again when
    /// the selector has a value. With `When::After` the result is ignored, and [`Role::SET_BEFORE_RUN`] and
    /// [`Role::SET_AT_END`] say when the call comes.
    fn rewire(&mut self, _inputs: &Self::Inputs, _when: When) -> bool {
        true
    }

    /// Called at most once in an instant, when every instantaneous input that will fire has fired.
    fn run<'a>(&mut self, inputs: &'a Self::Inputs, cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output>;

    /// Called at most once in an instant, when nothing else can fire: for a late input, or after [`Cx::run_late`].
    fn late(&mut self, _inputs: &Self::Inputs, _cx: Cx<'_, Self::Output>) {}

    /// After [`Cx::watch_instant`], before any listener is called. It should run no user code, which could see one
    /// operator committed and the next not. A panic here is treated like a listener's.
    fn commit(&mut self, _core: &Core) {}

    /// What a listener does, in place of `run`.
    fn notify(&mut self, _inputs: &Self::Inputs, _core: &Core) {}

    /// After [`Cx::watch_instant`], when the instant is over. User code here is under a listener's rules.
    fn finish(&mut self, _core: &Core, _committed: bool) {}

    /// What to do just before a closing scope disconnects the node, such as to step to a last value. The action runs
    /// with no transaction open.
    fn before_close(&self) -> Option<Action> {
        None
    }

    /// Called once, as soon as the node is disconnected: its scope has closed, the transaction that built it has failed,
    /// or nothing needs it. It never runs again, but if it watches the open instant it still hears how that ends.
    ///
    /// This must run no user code, and must not panic. For more, use [`Engine::schedule`](super::Engine::schedule).
    /// The operator is dropped in the next sweep.
    fn disconnected(&mut self, _core: &Core) {}
}

/// What a node fires, or a cell steps to.
pub(crate) enum Fire<'a, T> {
    Nothing,
    Value(T),
    /// An input's value, or a part of it. A stream lends it on, and a cell clones it.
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
    /// Takes its first value from [`Operator::first`].
    pub(crate) const CELL: Self = Self(flag::CELL | flag::UNSTARTED);
    /// May be woken in an instant in which an input fires too.
    pub(crate) const JOIN: Self = Self(flag::JOIN);
    /// Runs in the instant that builds it.
    pub(crate) const RUNS_WHEN_BUILT: Self = Self(flag::RUNS_WHEN_BUILT | flag::JOIN);
    /// Its `Follow` input is pointed at its [`Operator::choice`]: before it runs if it is a cell, and else at the end
    /// of an instant in which its `Late` selector has fired.
    pub(crate) const SWITCH: Self = Self(flag::SWITCH | flag::JOIN | flag::UNSTARTED);
    /// Has [`Operator::rewire`] called whenever its turn comes, and then waits again, for its new inputs.
    pub(crate) const SET_BEFORE_RUN: Self = Self(Self::SET_AT_END.0 | flag::SWITCHES_EARLY);
    /// Has [`Operator::rewire`] called in place of `late`. The set changes at the very end of the instant, so it may
    /// depend on the node's own firing.
    pub(crate) const SET_AT_END: Self = Self(Self::SWITCH.0 | flag::HAS_SET);
    /// A cell whose inputs are a [`ReadSet`](super::ReadSet).
    pub(crate) const COMPUTED: Self = Self(Self::CELL.0 | flag::JOIN | flag::COMPUTED);
    /// Is disconnected along with its input.
    pub(crate) const ENDS_WITH_INPUT: Self = Self(flag::ENDS_WITH_INPUT);
    /// Is not freed before the work that was queued when it was last needed.
    pub(crate) const OUTLIVES_QUEUE: Self = Self(flag::OUTLIVES_QUEUE);
    /// A firing runs only the dependents that the operator wakes.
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

    /// The cell's value before this instant.
    #[inline]
    pub(crate) fn current(&self) -> Option<&'a T> {
        self.0.stored()
    }

    /// Whether this instant built the node, for one with [`Role::RUNS_WHEN_BUILT`].
    pub(crate) fn is_new(&self) -> bool {
        self.0.node().is(flag::NEW)
    }

    /// Whether an operator's function built the node in this instant.
    pub(crate) fn is_fresh(&self) -> bool {
        self.0.node().is(flag::FRESH)
    }

    /// Asks for [`Operator::commit`] and [`Operator::finish`].
    pub(crate) fn watch_instant(&self) {
        self.core().instant.add_watcher(self.0.node());
    }

    /// Asks for [`Operator::late`].
    pub(crate) fn run_late(&self) {
        self.core().instant.add_late(self.0.node());
    }

    /// Has the node run in each of the first `count` children of this instant.
    pub(crate) fn run_in_children(&self, count: usize) {
        self.core().plan_children(self.0.node(), count);
    }
}

/// A change to an operator's own state, which is kept aside until the instant is known to have committed.
pub(crate) struct Staged<T>(Option<T>);

impl<T> Default for Staged<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Staged<T> {
    /// Replaces any earlier change of this instant, and asks for [`Operator::finish`].
    #[inline]
    pub(crate) fn stage<U>(&mut self, change: T, cx: &Cx<'_, U>) {
        cx.watch_instant();
        self.0 = Some(change);
    }

    /// The change so far, to add to. Use it in [`Core::edit`] or after [`Cx::watch_instant`], since it does not ask for
    /// [`Operator::finish`] itself.
    pub(crate) fn get_or_insert_with(&mut self, first: impl FnOnce() -> T) -> &mut T {
        self.0.get_or_insert_with(first)
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }

    /// For [`Operator::commit`] or [`Operator::finish`]: gives the change if it is to be made, and else drops it.
    #[inline]
    pub(crate) fn finish(&mut self, committed: bool) -> Option<T> {
        self.0.take().filter(|_| committed)
    }
}
