use sycamore_reactive::{
    NodeHandle, ReadSignal, Signal, batch, create_child_scope, create_effect, create_memo, create_root,
    create_selector, create_signal,
};

use super::{Computes, Engine, Joins, Portable, Reads, Switches, Value};

pub struct Sycamore;

impl Engine for Sycamore {
    type Source<T: Value> = Signal<T>;
    type Node<T: Value> = ReadSignal<T>;
    type Listener = NodeHandle;

    fn with<R>(body: impl FnOnce(&Self) -> R) -> R {
        create_root(|| ()).run_in(|| body(&Self))
    }

    fn source<T: Value>(&self, initial: T) -> Self::Source<T> {
        create_signal(initial)
    }

    fn read<T: Value>(&self, source: &Self::Source<T>) -> Self::Node<T> {
        **source
    }

    fn map<T: Value>(&self, node: Self::Node<T>, f: impl Fn(&T) -> T + Portable) -> Self::Node<T> {
        create_memo(move || node.with(f))
    }

    fn listen<T: Value>(&self, node: Self::Node<T>, hear: impl Fn(&T) + Portable) -> Self::Listener {
        create_child_scope(|| create_effect(move || node.with(hear)))
    }

    fn send<T: Value>(&self, source: &Self::Source<T>, value: T) {
        source.set(value);
    }

    fn attach(
        &self,
        source: &Self::Source<u64>,
        f: impl Fn(&u64) -> u64 + Portable,
        hear: impl Fn(&u64) + Portable,
    ) -> Self::Listener {
        create_child_scope(|| {
            let mapped = self.map(**source, f);
            create_effect(move || mapped.with(hear));
        })
    }

    fn detach(&self, listener: Self::Listener) {
        listener.dispose();
    }
}

impl Joins for Sycamore {
    fn fork(&self, node: Self::Node<u64>) -> [Self::Node<u64>; 2] {
        [node, node]
    }

    fn lift(&self, a: Self::Node<u64>, b: Self::Node<u64>, f: impl Fn(u64, u64) -> u64 + Portable) -> Self::Node<u64> {
        create_memo(move || f(a.get(), b.get()))
    }

    fn sum(&self, nodes: Vec<Self::Node<u64>>) -> Self::Node<u64> {
        create_memo(move || nodes.iter().map(|node| node.get()).sum())
    }

    fn send_all(&self, changes: &[(&Self::Source<u64>, u64)]) {
        batch(|| changes.iter().for_each(|&(source, value)| source.set(value)));
    }
}

impl Switches for Sycamore {
    fn switch(&self, selector: Self::Node<u64>, branches: [Self::Node<u64>; 2]) -> Self::Node<u64> {
        create_memo(move || branches[selector.get() as usize].get())
    }
}

impl Computes for Sycamore {
    type Reads<'a, T: Value> = &'a [ReadSignal<T>];

    fn share<T: Value>(node: &Self::Node<T>) -> Self::Node<T> {
        *node
    }

    fn compute<I: Value, T: Value, const N: usize>(
        &self,
        inputs: [Self::Node<I>; N],
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        create_selector(move || f(&inputs))
    }

    fn compute_from_many<I: Value, T: Value>(
        &self,
        inputs: Vec<Self::Node<I>>,
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        create_selector(move || f(&inputs))
    }
}

impl<T: Value> Reads<T> for &[ReadSignal<T>] {
    #[inline]
    fn with<R>(&self, index: usize, read: impl FnOnce(&T) -> R) -> R {
        self[index].with(read)
    }
}
