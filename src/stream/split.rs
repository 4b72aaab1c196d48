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
    /// Fires each value again in the transaction's first child, when cells have their new values.
    ///
    /// Children run after the listeners, before posted work, with no other thread in between.
    #[track_caller]
    pub fn defer(&self) -> Stream<T> {
        self.in_children(kind!("defer"), |value| [value])
    }

    /// Fires the elements of each value, one in each child of the transaction.
    ///
    /// The first elements of two splits are simultaneous, and so on. The elements are all taken at once, so there must
    /// be an end to them.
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
    /// The next to fire is last. A child's own children go on top, as they come before its siblings.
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
        cx.watch_instant();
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
