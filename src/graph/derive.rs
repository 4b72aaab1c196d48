//! Operators that are no more than a closure.

use std::{marker::PhantomData, panic::Location};

use crate::{
    Cell, Stream, Value,
    engine::{Cx, Engine, Fire, Inputs, Operator, Role, Sources, When},
};

/// An operator's name as a type, so that it takes no room in the node.
pub(crate) trait Kind: 'static {
    const NAME: &'static str;
}

macro_rules! kind {
    ($name:literal) => {{
        struct Named;
        impl $crate::graph::derive::Kind for Named {
            const NAME: &'static str = $name;
        }
        Named
    }};
}
pub(crate) use kind;

type Types<K, I, T> = PhantomData<fn(K, I, T)>;

/// An operator that fires what its closure returns. The closure receives the inputs, and a `Cx` through which a cell
/// can read its current value.
pub(crate) struct Rule<K, I, T, F>(F, Types<K, I, T>);

impl<K: Kind, I: Inputs, T: Value, F> Rule<K, I, T, F>
where
    F: for<'a> FnMut(&'a I, Cx<'a, T>) -> Fire<'a, T> + Send + 'static,
{
    pub(crate) fn new(_: K, rule: F) -> Self {
        Self(rule, PhantomData)
    }
}

impl<K: Kind, I: Inputs, T: Value, F> Operator for Rule<K, I, T, F>
where
    F: for<'a> FnMut(&'a I, Cx<'a, T>) -> Fire<'a, T> + Send + 'static,
{
    type Inputs = I;
    type Output = T;
    const KIND: &'static str = K::NAME;

    #[inline]
    fn run<'a>(&mut self, inputs: &'a I, cx: Cx<'a, T>) -> Fire<'a, T> {
        (self.0)(inputs, cx)
    }
}

/// A cell that is a function of other cells.
struct Formula<K, I, T, F>(F, Types<K, I, T>);

impl<K: Kind, I: Inputs, T: Value, F: FnMut(&I, When) -> Option<T> + Send + 'static> Operator for Formula<K, I, T, F> {
    type Inputs = I;
    type Output = T;
    const KIND: &'static str = K::NAME;

    fn first(&mut self, inputs: &I) -> Option<T> {
        (self.0)(inputs, When::Before)
    }

    #[inline]
    fn run<'a>(&mut self, inputs: &'a I, _: Cx<'a, T>) -> Fire<'a, T> {
        Fire::value((self.0)(inputs, When::After))
    }
}

/// Adds a stream that has no state of its own.
#[track_caller]
pub(crate) fn derive<S: Sources, T: Value>(
    engine: &Engine,
    kind: impl Kind,
    sources: S,
    mut rule: impl for<'a> FnMut(&'a S::Inputs) -> Fire<'a, T> + Send + 'static,
) -> Stream<T> {
    Stream(engine.add(Role::STREAM, sources, Rule::new(kind, move |inputs, _| rule(inputs))))
}

/// Adds a cell that is a function of other cells. `formula` must read them at the given `When`, and return `None` while
/// one of them has no value.
#[track_caller]
pub(crate) fn derive_cell<K: Kind, S: Sources, T: Value>(
    engine: &Engine,
    _: K,
    sources: S,
    formula: impl FnMut(&S::Inputs, When) -> Option<T> + Send + 'static,
) -> Cell<T> {
    Cell(engine.add(Role::CELL, sources, Formula(formula, Types::<K, _, _>::default())))
}

/// Adds a cell that starts with the value `initial`, and is updated to whatever `rule` fires.
#[track_caller]
pub(crate) fn accumulate<S: Sources, T: Value>(
    engine: &Engine,
    kind: impl Kind,
    initial: T,
    sources: S,
    rule: impl for<'a> FnMut(&'a S::Inputs, Cx<'a, T>) -> Fire<'a, T> + Send + 'static,
) -> Cell<T> {
    let origin = Location::caller();
    Cell(engine.transaction(|core| core.add_cell(origin, initial, sources, Rule::new(kind, rule))))
}
