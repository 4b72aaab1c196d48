//! Firing in the children of a transaction.

use std::marker::PhantomData;

use super::Stream;
use crate::{
    Value,
    capacity::Shrink,
    engine::{Core, Cx, Fire, Input, Operator, Role, Wiring},
    graph::derive::{Kind, kind},
};

impl<T: Value> Stream<T> {
    /// Fires each value again in a child transaction, in which cells have their new values.
    ///
    /// Child transactions run after the parent's listeners and before any posted work, with no other thread in between.
    /// A child's own children run before its next sibling. `defer` fires in the first child, so it is simultaneous with
    /// the first element of a [`split`](Self::split).
    #[track_caller]
    pub fn defer(&self) -> Stream<T> {
        self.in_children(kind!("defer"), |value| [value])
    }

    /// Fires the elements of each value one by one, each in a [child transaction](Self::defer) of its own.
    ///
    /// If two splits fire in the same transaction, their first elements are simultaneous, and so are their second
    /// elements, and so on. All the elements are collected at once, so the iterator must be finite.
    #[track_caller]
    #[doc(alias = "flatten")]
    pub fn split(&self) -> Stream<T::Item>
    where
        T: IntoIterator,
        T::Item: Value,
    {
        self.in_children(kind!("split"), |values| values)
    }

    #[track_caller]
    fn in_children<K: Kind, C: IntoIterator<Item: Value> + 'static>(&self, _: K, parts: fn(T) -> C) -> Stream<C::Item> {
        let operator = Split { parts, stack: Vec::new(), committed: 0, kind: PhantomData::<fn(K)> };
        Stream(self.0.engine().add(Role::STREAM, self.0.wire(Wiring::Late), operator))
    }
}

struct Split<K, T, C: IntoIterator> {
    parts: fn(T) -> C,
    /// The elements that have yet to fire, with the next one last. Elements from a child transaction go on top, because
    /// they fire before that child's siblings.
    stack: Vec<C::Item>,
    committed: usize,
    kind: PhantomData<fn(K)>,
}

impl<K: Kind, T: Value, C: IntoIterator<Item: Value> + 'static> Operator for Split<K, T, C> {
    type Inputs = Input<T>;
    type Output = C::Item;
    const KIND: &'static str = K::NAME;

    fn run<'a>(&mut self, _: &'a Input<T>, _: Cx<'a, C::Item>) -> Fire<'a, C::Item> {
        let next = self.stack.pop();
        self.stack.shrink_if_sparse();
        Fire::value(next)
    }

    fn late(&mut self, input: &Input<T>, cx: Cx<'_, C::Item>) {
        self.committed = self.stack.len();
        cx.watch_transaction();
        self.stack.extend(input.fired().cloned().into_iter().flat_map(self.parts));
        self.stack[self.committed..].reverse();
        cx.run_in_children(self.stack.len() - self.committed);
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        if !committed {
            self.stack.truncate(self.committed);
        }
    }
}
