//! What each cell operator starts at and steps to.

use std::{marker::PhantomData, rc::Rc};

use super::{
    Listener, Stream, Value,
    transaction::transaction,
    world::{
        Handle, Id, Node, after, before, disconnect, erase, find_first_values, fired, fired_erased, is_new, reach_if,
        try_before, world,
    },
};

#[derive(Clone)]
pub struct Cell<T>(Handle, PhantomData<T>);

pub struct Watch<T>(Cell<T>);

impl<T: Value> Cell<T> {
    pub(super) fn starting_at(initial: T, node: Node) -> Self {
        Cell(transaction(|| Node { is_cell: true, value: Some(erase(initial)), ..node }.add()), PhantomData)
    }

    pub(super) fn derived(first: impl Fn(Id) -> Option<T> + 'static, node: Node) -> Self {
        transaction(|| {
            let handle = Node { is_cell: true, first: Some(Rc::new(move |me| first(me).map(erase))), ..node }.add();
            find_first_values();
            Cell(handle, PhantomData)
        })
    }

    /// `f` is told how to read a cell: as it was before this instant for the first value, as after it for a step.
    pub(super) fn lifted(name: &'static str, inputs: Vec<Id>, f: impl Fn(Read) -> T + 'static) -> Self {
        let (f, cells) = (Rc::new(f), inputs.clone());
        let step = f.clone();
        let node = Node::new(name, &inputs, move |_| {
            let steps = cells.iter().filter(|&&cell| fired_erased(cell).is_some()).count();
            reach_if(steps > 1, "several inputs of a lift step together");
            (steps > 0).then(|| step(Read::After))
        });
        let first = move |_| {
            let ready = world(|world| inputs.iter().all(|&cell| world.nodes[cell].value.is_some()));
            reach_if(!ready, "a first value waits for a loop");
            ready.then(|| f(Read::Before))
        };
        Cell::derived(first, node)
    }

    pub(super) fn id(&self) -> Id {
        self.0.id
    }

    pub fn sample(&self) -> T {
        before(self.id())
    }

    pub fn map<U: Value>(&self, f: impl Fn(&T) -> U + 'static) -> Cell<U> {
        let a = self.id();
        Cell::lifted("cell map", vec![a], move |read| f(&read.cell(a)))
    }

    pub fn lift<B: Value, U: Value>(&self, b: &Cell<B>, f: impl Fn(&T, &B) -> U + 'static) -> Cell<U> {
        let (a, b) = (self.id(), b.id());
        Cell::lifted("lift", vec![a, b], move |read| f(&read.cell(a), &read.cell(b)))
    }

    pub fn lift3<B: Value, C: Value, U: Value>(
        &self,
        b: &Cell<B>,
        c: &Cell<C>,
        f: impl Fn(&T, &B, &C) -> U + 'static,
    ) -> Cell<U> {
        let (a, b, c) = (self.id(), b.id(), c.id());
        Cell::lifted("lift3", vec![a, b, c], move |read| f(&read.cell(a), &read.cell(b), &read.cell(c)))
    }

    pub fn dedup(&self) -> Self
    where
        T: PartialEq,
    {
        let input = self.id();
        let rule = move |me| fired::<T>(input).filter(|value| *value != before(me));
        Cell::derived(move |_| try_before(input), Node::new("cell dedup", &[input], rule))
    }

    pub fn updates(&self) -> Stream<T> {
        let input = self.id();
        Stream::of(Node::new("updates", &[input], move |_| fired::<T>(input)))
    }

    fn values_node(&self, name: &'static str) -> Node {
        let input = self.id();
        let node = Node::new(name, &[input], move |me| {
            reach_if(is_new(me) && fired::<T>(input).is_some(), "values is made as its cell steps");
            if is_new(me) { Some(after::<T>(input)) } else { fired(input) }
        });
        Node { greets: true, ..node }
    }

    pub fn values(&self) -> Stream<T> {
        Stream::of(self.values_node("values"))
    }

    pub fn listen(&self, f: impl FnMut(&T) + 'static) -> Listener {
        Listener::of(self.values_node("cell listen"), f)
    }

    pub fn watch(&self) -> Watch<T> {
        let input = self.id();
        let node = Node::new("watch", &[input], move |_| fired::<T>(input));
        let watch = Watch(Cell::derived(move |_| try_before(input), node));
        // For a cell that is disconnected already.
        disconnect(|_| false);
        watch
    }
}

// A switch needs no edge to what it follows: the selector's value is a handle to that.

impl<T: Value> Cell<Cell<T>> {
    pub fn switch(&self) -> Cell<T> {
        let selector = self.id();
        let node = Node::new("cell switch", &[selector], move |me| {
            let inner = after::<Cell<T>>(selector).id();
            let switches = fired_erased(selector).is_some();
            reach_if(switches && fired_erased(inner).is_some(), "a cell switch moves to a cell that steps");
            if switches || is_new(me) { Some(after::<T>(inner)) } else { fired(inner) }
        });
        Cell::derived(move |_| try_before(try_before::<Cell<T>>(selector)?.id()), Node { greets: true, ..node })
    }
}

impl<T: Value> Cell<Stream<T>> {
    pub fn switch(&self) -> Stream<T> {
        let selector = self.id();
        Stream::of(Node::new("stream switch", &[selector], move |_| fired::<T>(before::<Stream<T>>(selector).id())))
    }
}

impl<T: Value> Watch<T> {
    pub fn load(&self) -> Rc<T> {
        Rc::new(self.0.sample())
    }
}

#[derive(Clone, Copy)]
pub enum Read {
    Before,
    After,
}

impl Read {
    pub fn cell<T: Value>(self, id: Id) -> T {
        match self {
            Read::Before => before(id),
            Read::After => after(id),
        }
    }
}
