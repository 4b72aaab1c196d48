//! Cells that skip an update when a part of the value is equal, or when the user's comparison says so.

use std::marker::PhantomData;

use super::Cell;
use crate::{
    Value,
    engine::{Cx, Fire, Input, Operator, Role, When},
    graph::derive::{Kind, kind},
};

impl<T: Value> Cell<T> {
    /// Like [`dedup`](Self::dedup), but with your own comparison. If `same(current, new)` returns `true`, the cell
    /// skips the update and keeps its current value.
    #[track_caller]
    pub fn dedup_by(&self, same: impl Fn(&T, &T) -> bool + Send + 'static) -> Cell<T> {
        self.distinct_part(kind!("dedup_by"), |whole| whole, same)
    }

    /// Returns a cell that holds a part of this cell's value. The part is cloned, and the cell is updated, only when
    /// the part differs.
    ///
    /// ```
    /// let (set_user, user) = seltzer::Graph::new().cell_sink(("Ada".to_owned(), 36));
    /// let renames = user.project(|(name, _)| name).updates().fold(0, |count, _| count + 1);
    ///
    /// set_user.update(|(_, age)| *age += 1);
    /// assert_eq!(renames.sample(), 0);
    /// ```
    #[track_caller]
    #[doc(alias = "select")]
    pub fn project<U: Value + PartialEq>(&self, part: impl Fn(&T) -> &U + Send + 'static) -> Cell<U> {
        self.distinct_part(kind!("project"), part, U::eq)
    }

    #[track_caller]
    fn distinct_part<K: Kind, U: Value>(
        &self,
        _: K,
        part: impl Fn(&T) -> &U + Send + 'static,
        same: impl Fn(&U, &U) -> bool + Send + 'static,
    ) -> Cell<U> {
        let operator = DistinctPart { part, same, types: PhantomData::<fn(K, T, U)> };
        Cell(self.0.engine().add(Role::CELL, self.0.trigger(), operator))
    }
}

struct DistinctPart<K, T, U, P, S> {
    part: P,
    same: S,
    types: PhantomData<fn(K, T, U)>,
}

impl<K: Kind, T: Value, U: Value, P, S> Operator for DistinctPart<K, T, U, P, S>
where
    P: Fn(&T) -> &U + Send + 'static,
    S: Fn(&U, &U) -> bool + Send + 'static,
{
    type Inputs = Input<T>;
    type Output = U;
    const KIND: &'static str = K::NAME;

    fn first(&mut self, whole: &Input<T>) -> Option<U> {
        whole.value(When::Before).map(&self.part).cloned()
    }

    fn run<'a>(&mut self, whole: &'a Input<T>, cx: Cx<'a, U>) -> Fire<'a, U> {
        let new = whole.fired().map(&self.part);
        Fire::pass(new.filter(|new| !cx.current().is_some_and(|old| (self.same)(old, new))))
    }
}
