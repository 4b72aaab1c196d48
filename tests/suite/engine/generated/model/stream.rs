//! What each stream operator fires.

use std::{marker::PhantomData, rc::Rc};

use super::{
    Cell, Listener, Value,
    transaction::transaction,
    world::{Handle, Id, Node, before, erase, fired, given, reach_if, set_state, within, world},
};

#[derive(Clone)]
pub struct Stream<T>(pub(super) Handle, PhantomData<T>);

#[derive(Clone)]
pub struct Router<K, T>(Stream<(K, T)>);

impl<T: Value> Stream<T> {
    pub(super) fn of(node: Node) -> Self {
        Stream(transaction(|| node.add()), PhantomData)
    }

    pub(super) fn id(&self) -> Id {
        self.0.id
    }

    /// A stream that can fire only when this one does. It keeps `cells` alive too.
    fn derive<U: Value>(&self, name: &'static str, cells: &[Id], f: impl Fn(T) -> Option<U> + 'static) -> Stream<U> {
        let input = self.id();
        Stream::of(Node::new(name, &[&[input], cells].concat(), move |_| f(fired(input)?)))
    }

    fn stateful<S: Value, U: Value>(
        &self,
        name: &'static str,
        initial: S,
        f: impl Fn(S, T) -> (S, Option<U>) + 'static,
    ) -> Stream<U> {
        let input = self.id();
        let node = Node::new(name, &[input], move |me| {
            let (state, output) = f(before(me), fired(input)?);
            set_state(me, state);
            output
        });
        Stream::of(Node { value: Some(erase(initial)), ..node })
    }

    fn in_children<U: Value>(&self, name: &'static str, f: impl Fn(T) -> Vec<U> + 'static) -> Stream<U> {
        let input = self.id();
        let children = move |_| fired(input).into_iter().flat_map(&f).map(erase).collect();
        Stream::of(Node { children: Some(Rc::new(children)), ..Node::new(name, &[input], given::<U>) })
    }

    pub(super) fn merged(name: &'static str, inputs: Vec<Id>, f: impl Fn(&T, &T) -> T + 'static) -> Self {
        Stream::of(Node::new(name, &inputs.clone(), move |_| {
            let values: Vec<T> = inputs.iter().filter_map(|&input| fired(input)).collect();
            reach_if(values.len() > 1, "a merge joins simultaneous firings");
            values.into_iter().reduce(|left, right| f(&left, &right))
        }))
    }

    pub fn map<U: Value>(&self, f: impl Fn(&T) -> U + 'static) -> Stream<U> {
        self.derive("map", &[], move |value| Some(f(&value)))
    }

    pub fn map_to<U: Value>(&self, value: U) -> Stream<U> {
        self.derive("map_to", &[], move |_| Some(value.clone()))
    }

    pub fn filter(&self, keep: impl Fn(&T) -> bool + 'static) -> Self {
        self.derive("filter", &[], move |value| keep(&value).then_some(value))
    }

    pub fn filter_map<U: Value>(&self, f: impl Fn(&T) -> Option<U> + 'static) -> Stream<U> {
        self.derive("filter_map", &[], move |value| f(&value))
    }

    pub fn merge(&self, other: &Self, f: impl Fn(&T, &T) -> T + 'static) -> Self {
        Self::merged("merge", vec![self.id(), other.id()], f)
    }

    pub fn or_else(&self, other: &Self) -> Self {
        Self::merged("or_else", vec![self.id(), other.id()], |left, _| left.clone())
    }

    pub fn snapshot<C: Value, U: Value>(&self, cell: &Cell<C>, f: impl Fn(&T, &C) -> U + 'static) -> Stream<U> {
        let cell = cell.id();
        self.derive("snapshot", &[cell], move |value| Some(f(&value, &before(cell))))
    }

    pub fn snapshot2<A: Value, B: Value, U: Value>(
        &self,
        a: &Cell<A>,
        b: &Cell<B>,
        f: impl Fn(&T, &A, &B) -> U + 'static,
    ) -> Stream<U> {
        let (a, b) = (a.id(), b.id());
        self.derive("snapshot2", &[a, b], move |value| Some(f(&value, &before(a), &before(b))))
    }

    pub fn gate(&self, open: &Cell<bool>) -> Self {
        let open = open.id();
        self.derive("gate", &[open], move |value| before::<bool>(open).then_some(value))
    }

    pub fn hold(&self, initial: T) -> Cell<T> {
        let input = self.id();
        Cell::starting_at(initial, Node::new("hold", &[input], move |_| fired::<T>(input)))
    }

    pub fn fold<S: Value>(&self, initial: S, f: impl Fn(&S, &T) -> S + 'static) -> Cell<S> {
        let input = self.id();
        Cell::starting_at(initial, Node::new("fold", &[input], move |me| Some(f(&before(me), &fired(input)?))))
    }

    pub fn scan<S: Value, U: Value>(&self, initial: S, f: impl Fn(&S, &T) -> (S, U) + 'static) -> Stream<U> {
        self.stateful("scan", initial, move |state, value| {
            let (state, output) = f(&state, &value);
            (state, Some(output))
        })
    }

    pub fn dedup(&self) -> Self
    where
        T: PartialEq,
    {
        self.stateful("dedup", None, |last: Option<T>, value| {
            let repeated = last.as_ref() == Some(&value);
            reach_if(repeated, "dedup drops a repeat");
            (Some(value.clone()), (!repeated).then_some(value))
        })
    }

    pub fn once(&self) -> Self {
        self.stateful("once", false, |done, value| (true, (!done).then_some(value)))
    }

    pub fn defer(&self) -> Self {
        self.in_children("defer", |value| vec![value])
    }

    pub fn split(&self) -> Stream<T::Item>
    where
        T: IntoIterator<Item: Value>,
    {
        self.in_children("split", |values| values.into_iter().collect())
    }

    pub fn route<K: Value + Eq>(&self, key: impl Fn(&T) -> K + 'static) -> Router<K, T> {
        Router(self.derive("route", &[], move |value| Some((key(&value), value))))
    }

    pub fn listen(&self, f: impl FnMut(&T) + 'static) -> Listener {
        let input = self.id();
        Listener::of(Node::new("listen", &[input], move |_| fired::<T>(input)), f)
    }
}

impl<K: Value + Eq, T: Value> Router<K, T> {
    /// The stream is in the router's scope, not the caller's.
    pub fn select(&self, key: K) -> Stream<T> {
        let router = self.0.id();
        let (scope, connected) = world(|world| (world.nodes[router].scope, world.nodes[router].rule.is_some()));
        let rule = move |_| fired::<(K, T)>(router).and_then(|(fired, value)| (fired == key).then_some(value));
        let mut node = Node::new("select", &[router], rule);
        if !connected {
            node.disconnect();
        }
        transaction(|| within(scope, || Stream::of(node)))
    }
}
