//! Effects run on an executor, so all that is set before it next runs is one batch.

use any_spawner::Executor;
use reactive_graph::{
    computed::ArcMemo,
    effect::RenderEffect,
    owner::Owner,
    signal::ArcRwSignal,
    traits::{Set, With},
};

use super::{Computes, Engine, Joins, Portable, Reads, Switches, Value};

pub struct ReactiveGraph;

#[derive(Clone)]
pub enum Node<T: Value> {
    Source(ArcRwSignal<T>),
    Derived(ArcMemo<T>),
}

impl<T: Value> Node<T> {
    fn with<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        match self {
            Self::Source(signal) => signal.with(read),
            Self::Derived(memo) => memo.with(read),
        }
    }

    fn get(&self) -> T {
        self.with(T::clone)
    }
}

impl Engine for ReactiveGraph {
    type Source<T: Value> = ArcRwSignal<T>;
    type Node<T: Value> = Node<T>;
    type Listener = RenderEffect<()>;

    fn with<R>(body: impl FnOnce(&Self) -> R) -> R {
        Executor::init_futures_executor().expect("a process builds one graph");
        Owner::new().with(|| body(&Self))
    }

    fn source<T: Value>(&self, initial: T) -> Self::Source<T> {
        ArcRwSignal::new(initial)
    }

    fn read<T: Value>(&self, source: &Self::Source<T>) -> Self::Node<T> {
        Node::Source(source.clone())
    }

    fn map<T: Value>(&self, node: Self::Node<T>, f: impl Fn(&T) -> T + Portable) -> Self::Node<T> {
        Node::Derived(ArcMemo::new(move |_| node.with(f)))
    }

    fn listen<T: Value>(&self, node: Self::Node<T>, hear: impl Fn(&T) + Portable) -> Self::Listener {
        RenderEffect::new(move |_| node.with(hear))
    }

    fn send<T: Value>(&self, source: &Self::Source<T>, value: T) {
        source.set(value);
        Executor::poll_local();
    }
}

impl Joins for ReactiveGraph {
    fn fork(&self, node: Self::Node<u64>) -> [Self::Node<u64>; 2] {
        [node.clone(), node]
    }

    fn lift(&self, a: Self::Node<u64>, b: Self::Node<u64>, f: impl Fn(u64, u64) -> u64 + Portable) -> Self::Node<u64> {
        Node::Derived(ArcMemo::new(move |_| f(a.get(), b.get())))
    }

    fn sum(&self, nodes: Vec<Self::Node<u64>>) -> Self::Node<u64> {
        Node::Derived(ArcMemo::new(move |_| nodes.iter().map(Node::get).sum()))
    }

    fn send_all(&self, changes: &[(&Self::Source<u64>, u64)]) {
        changes.iter().for_each(|&(source, value)| source.set(value));
        Executor::poll_local();
    }
}

impl Switches for ReactiveGraph {
    fn switch(&self, selector: Self::Node<u64>, branches: [Self::Node<u64>; 2]) -> Self::Node<u64> {
        Node::Derived(ArcMemo::new(move |_| branches[selector.get() as usize].get()))
    }
}

impl Computes for ReactiveGraph {
    type Reads<'a, T: Value> = &'a [Node<T>];

    fn share<T: Value>(node: &Self::Node<T>) -> Self::Node<T> {
        node.clone()
    }

    fn compute<I: Value, T: Value, const N: usize>(
        &self,
        inputs: [Self::Node<I>; N],
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        Node::Derived(ArcMemo::new(move |_| f(&inputs)))
    }

    fn compute_from_many<I: Value, T: Value>(
        &self,
        inputs: Vec<Self::Node<I>>,
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        Node::Derived(ArcMemo::new(move |_| f(&inputs)))
    }
}

impl<T: Value> Reads<T> for &[Node<T>] {
    #[inline]
    fn with<R>(&self, index: usize, read: impl FnOnce(&T) -> R) -> R {
        self[index].with(read)
    }
}
