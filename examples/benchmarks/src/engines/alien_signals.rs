use alien_signals::{Computed, Effect, Signal, computed, effect, end_batch, signal, start_batch};

use super::{Computes, Engine, Joins, Portable, Reads, Switches, Value};

pub struct AlienSignals;

#[derive(Clone)]
pub enum Node<T> {
    Source(Signal<T>),
    Derived(Computed<T>),
}

impl<T: Value> Node<T> {
    fn get(&self) -> T {
        match self {
            Self::Source(signal) => signal.get(),
            Self::Derived(computed) => computed.get(),
        }
    }
}

impl Engine for AlienSignals {
    type Source<T: Value> = Signal<T>;
    type Node<T: Value> = Node<T>;
    type Listener = Effect;

    fn with<R>(body: impl FnOnce(&Self) -> R) -> R {
        body(&Self)
    }

    fn source<T: Value>(&self, initial: T) -> Self::Source<T> {
        signal(initial)
    }

    fn read<T: Value>(&self, source: &Self::Source<T>) -> Self::Node<T> {
        Node::Source(*source)
    }

    fn map<T: Value>(&self, node: Self::Node<T>, f: impl Fn(&T) -> T + Portable) -> Self::Node<T> {
        Node::Derived(computed(move |_| f(&node.get())))
    }

    fn listen<T: Value>(&self, node: Self::Node<T>, hear: impl Fn(&T) + Portable) -> Self::Listener {
        effect(move || hear(&node.get()))
    }

    fn send<T: Value>(&self, source: &Self::Source<T>, value: T) {
        source.set(value);
    }

    fn detach(&self, listener: Self::Listener) {
        listener.dispose();
    }
}

impl Joins for AlienSignals {
    fn fork(&self, node: Self::Node<u64>) -> [Self::Node<u64>; 2] {
        [node.clone(), node]
    }

    fn lift(&self, a: Self::Node<u64>, b: Self::Node<u64>, f: impl Fn(u64, u64) -> u64 + Portable) -> Self::Node<u64> {
        Node::Derived(computed(move |_| f(a.get(), b.get())))
    }

    fn sum(&self, nodes: Vec<Self::Node<u64>>) -> Self::Node<u64> {
        Node::Derived(computed(move |_| nodes.iter().map(Node::get).sum()))
    }

    fn send_all(&self, changes: &[(&Self::Source<u64>, u64)]) {
        start_batch();
        changes.iter().for_each(|&(source, value)| source.set(value));
        end_batch();
    }
}

impl Switches for AlienSignals {
    fn switch(&self, selector: Self::Node<u64>, branches: [Self::Node<u64>; 2]) -> Self::Node<u64> {
        Node::Derived(computed(move |_| branches[selector.get() as usize].get()))
    }
}

impl Computes for AlienSignals {
    type Reads<'a, T: Value> = &'a [Node<T>];

    fn share<T: Value>(node: &Self::Node<T>) -> Self::Node<T> {
        node.clone()
    }

    fn compute<I: Value, T: Value, const N: usize>(
        &self,
        inputs: [Self::Node<I>; N],
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        Node::Derived(computed(move |_| f(&inputs)))
    }

    fn compute_from_many<I: Value, T: Value>(
        &self,
        inputs: Vec<Self::Node<I>>,
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        Node::Derived(computed(move |_| f(&inputs)))
    }
}

impl<T: Value> Reads<T> for &[Node<T>] {
    #[inline]
    fn with<R>(&self, index: usize, read: impl FnOnce(&T) -> R) -> R {
        read(&self[index].get())
    }
}
