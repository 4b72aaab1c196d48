//! Connects tables to the engine.
//!
//! A table's node is a cell of `()` that changes whenever the table does, so the engine runs the table's readers after
//! it. The rows are not in the node, but in a [`Stage`].

use std::{marker::PhantomData, panic::Location, sync::Arc};

use super::{Key, Table, stage::Stage};
use crate::{
    Cell, Value,
    engine::{Action, Choice, Core, Cx, Engine, Fire, Input, Inputs, Operator, Role, Sources, WeakNode, When},
    graph::derive::Kind,
};

/// A table operator: how one kind of table fills and updates its stage.
pub(super) trait Rule: Send + Sized + 'static {
    type Inputs: Inputs;
    type Key: Key;
    type Value: Value;
    const KIND: &'static str;

    /// Loads the rows as they were before the open transaction. It returns `None` if an input has no value yet, and is
    /// then called again later.
    fn start(&mut self, core: &Core, inputs: &Self::Inputs, out: &Output<Self>) -> Option<()>;

    /// Writes the rows as they are after the open transaction, and records the changes.
    fn run(&mut self, core: &Core, inputs: &Self::Inputs, out: &Output<Self>);

    /// See [`Operator::choice`].
    fn choice(_inputs: &Self::Inputs, _when: When) -> Option<Choice<'_>> {
        None
    }

    /// See [`Operator::rewire`].
    fn rewire(&mut self, _core: &Core, _inputs: &Self::Inputs, _when: When) -> bool {
        true
    }

    /// Commits (`After`) or rolls back (`Before`) the rule's own state. It must run no user code.
    fn settle(&mut self, _core: &Core, _keep: When) {}

    /// Drops the values that [`settle`](Self::settle) has discarded.
    fn empty_trash(&mut self, _core: &Core) {}

    /// See [`Operator::before_close`].
    fn before_close(&self) -> Option<Action> {
        None
    }
}

pub(super) type Output<R> = Stage<<R as Rule>::Key, <R as Rule>::Value>;

/// The cell that configures an operator, such as a filter's query, or `()` if the operator has none.
pub(super) trait Setting: Inputs {
    type Value;

    fn value(&self, when: When) -> Option<&Self::Value>;
    fn has_changed(&self) -> bool;

    /// The value after the open transaction. Only a running node may call this, since all its inputs have values.
    #[inline]
    fn newest(&self) -> &Self::Value {
        self.value(When::After).expect("an input of a running node has no value")
    }
}

impl Setting for () {
    type Value = ();

    fn value(&self, _: When) -> Option<&()> {
        Some(&())
    }

    fn has_changed(&self) -> bool {
        false
    }
}

impl<C: Value> Setting for Input<C> {
    type Value = C;

    fn value(&self, when: When) -> Option<&C> {
        Input::value(self, when)
    }

    fn has_changed(&self) -> bool {
        self.fired().is_some()
    }
}

struct TableNode<R: Rule> {
    rule: R,
    stage: Arc<Output<R>>,
    engine: Arc<Engine>,
    has_started: bool,
}

impl<R: Rule> Operator for TableNode<R> {
    type Inputs = R::Inputs;
    type Output = ();
    const KIND: &'static str = R::KIND;

    fn first(&mut self, inputs: &R::Inputs) -> Option<()> {
        self.engine.enter(|core| self.rule.start(core, inputs, &self.stage))?;
        self.has_started = true;
        Some(())
    }

    fn choice(inputs: &R::Inputs, when: When) -> Option<Choice<'_>> {
        R::choice(inputs, when)
    }

    fn rewire(&mut self, inputs: &R::Inputs, when: When) -> bool {
        self.engine.enter(|core| self.rule.rewire(core, inputs, when))
    }

    fn run<'a>(&mut self, inputs: &'a R::Inputs, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        let core = cx.core();
        cx.watch_transaction();
        self.stage.closed.detach_all(core);
        self.rule.run(core, inputs, &self.stage);
        Fire::value(self.stage.layout(core).finish_changes(core).then_some(()))
    }

    fn commit(&mut self, core: &Core) {
        self.stage.settle(core, When::After);
        self.rule.settle(core, When::After);
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        if !committed {
            self.stage.settle(core, When::Before);
            self.rule.settle(core, When::Before);
        }
        self.rule.empty_trash(core);
        self.stage.empty_trash(core);
    }

    fn before_close(&self) -> Option<Action> {
        self.rule.before_close()
    }

    fn disconnected(&mut self, core: &Core) {
        if self.has_started {
            self.stage.close(core);
        }
    }
}

impl<R: Rule> TableNode<R> {
    fn new(core: &Core, stage: &Arc<Output<R>>, rule: R) -> Self {
        Self { rule, stage: stage.clone(), engine: core.engine().share(), has_started: false }
    }
}

impl<K: Key, V: Value> Table<K, V> {
    /// Adds a table's node, in the open transaction or in one of its own.
    #[track_caller]
    pub(super) fn build<R: Rule<Key = K, Value = V>>(
        engine: &Engine,
        sources: impl Sources<Inputs = R::Inputs>,
        stage: Stage<K, V>,
        rule: R,
    ) -> Self {
        let origin = Location::caller();
        engine.transaction(|core| Self::build_at(core, origin, Role::CELL, sources, Arc::new(stage), rule))
    }

    /// Adds a table's node in the open transaction. `role` must include that of a cell.
    pub(super) fn build_at<R: Rule<Key = K, Value = V>>(
        core: &Core,
        origin: &'static Location<'static>,
        role: Role,
        sources: impl Sources<Inputs = R::Inputs>,
        stage: Arc<Stage<K, V>>,
        rule: R,
    ) -> Self {
        let operator = TableNode::new(core, &stage, rule);
        Self::new(core.add(origin, role, sources, operator), stage)
    }

    /// Like [`Self::build_at`], for a table that a sink edits or a router wakes. As with [`Core::add_stateful`], `make`
    /// returns the rule and any other value that the caller needs.
    pub(super) fn build_stateful<R: Rule<Key = K, Value = V>, S>(
        core: &Core,
        origin: &'static Location<'static>,
        role: Role,
        sources: impl Sources<Inputs = R::Inputs>,
        stage: Arc<Stage<K, V>>,
        make: impl FnOnce(WeakNode) -> (R, S),
    ) -> (Self, S) {
        let (node, shared) = core.add_stateful(origin, role, sources, |node| {
            let (rule, shared) = make(node);
            (TableNode::new(core, &stage, rule), shared)
        });
        (Self::new(node, stage), shared)
    }
}

/// A cell that reads a stage.
struct Reader<N, I, T, F> {
    read: F,
    engine: Arc<Engine>,
    types: PhantomData<fn(N, I, T)>,
}

impl<N: Kind, I: Inputs, T: Value, F> Operator for Reader<N, I, T, F>
where
    F: FnMut(&Core, &I, When, Option<&T>) -> Option<T> + Send + 'static,
{
    type Inputs = I;
    type Output = T;
    const KIND: &'static str = N::NAME;

    fn first(&mut self, inputs: &I) -> Option<T> {
        self.engine.enter(|core| (self.read)(core, inputs, When::Before, None))
    }

    fn run<'a>(&mut self, inputs: &'a I, cx: Cx<'a, T>) -> Fire<'a, T> {
        Fire::value((self.read)(cx.core(), inputs, When::After, cx.current()))
    }
}

/// Builds a cell whose value `read` computes from a stage. `read` receives the version to read and the cell's current
/// value. For the first value those are `Before` and `None`, and returning `None` means that an input has no value yet.
/// Later, returning `None` leaves the cell unchanged.
#[track_caller]
pub(super) fn reader<N: Kind, S: Sources, T: Value>(
    engine: &Engine,
    _: N,
    sources: S,
    read: impl FnMut(&Core, &S::Inputs, When, Option<&T>) -> Option<T> + Send + 'static,
) -> Cell<T> {
    Cell(engine.add(Role::CELL, sources, Reader { read, engine: engine.share(), types: PhantomData::<fn(N, _, _)> }))
}
