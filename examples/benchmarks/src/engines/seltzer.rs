use seltzer::{Cell, CellSink, Graph, Listener, Reader, Stream, StreamSink};

use super::{Computes, Engine, Joins, Portable, Reads, Switches, Value};

pub struct SeltzerCells(Graph);

impl Engine for SeltzerCells {
    type Source<T: Value> = CellSink<T>;
    type Node<T: Value> = Cell<T>;
    type Listener = Listener;

    fn with<R>(body: impl FnOnce(&Self) -> R) -> R {
        body(&Self(Graph::new()))
    }

    fn source<T: Value>(&self, initial: T) -> Self::Source<T> {
        self.0.cell_sink(initial).0
    }

    fn read<T: Value>(&self, source: &Self::Source<T>) -> Self::Node<T> {
        source.cell()
    }

    fn map<T: Value>(&self, node: Self::Node<T>, f: impl Fn(&T) -> T + Portable) -> Self::Node<T> {
        node.map(f)
    }

    fn listen<T: Value>(&self, node: Self::Node<T>, hear: impl Fn(&T) + Portable) -> Self::Listener {
        node.listen(hear)
    }

    fn send<T: Value>(&self, source: &Self::Source<T>, value: T) {
        source.send(value);
    }
}

impl Joins for SeltzerCells {
    fn fork(&self, node: Self::Node<u64>) -> [Self::Node<u64>; 2] {
        [node.clone(), node]
    }

    fn lift(&self, a: Self::Node<u64>, b: Self::Node<u64>, f: impl Fn(u64, u64) -> u64 + Portable) -> Self::Node<u64> {
        a.lift(&b, move |a, b| f(*a, *b))
    }

    fn sum(&self, nodes: Vec<Self::Node<u64>>) -> Self::Node<u64> {
        self.0.lift_all(nodes, |values| values.iter().sum())
    }

    fn send_all(&self, changes: &[(&Self::Source<u64>, u64)]) {
        self.0.transaction(|| changes.iter().for_each(|&(source, value)| source.send(value)));
    }
}

impl Switches for SeltzerCells {
    fn switch(&self, selector: Self::Node<u64>, branches: [Self::Node<u64>; 2]) -> Self::Node<u64> {
        selector.map(move |&index| branches[index as usize].clone()).switch()
    }
}

pub struct SeltzerStreams(Graph);

impl Engine for SeltzerStreams {
    type Source<T: Value> = StreamSink<T>;
    type Node<T: Value> = Stream<T>;
    type Listener = Listener;

    const REPLAYS: bool = false;

    fn with<R>(body: impl FnOnce(&Self) -> R) -> R {
        body(&Self(Graph::new()))
    }

    fn source<T: Value>(&self, _: T) -> Self::Source<T> {
        self.0.stream_sink().0
    }

    fn read<T: Value>(&self, source: &Self::Source<T>) -> Self::Node<T> {
        source.stream()
    }

    fn map<T: Value>(&self, node: Self::Node<T>, f: impl Fn(&T) -> T + Portable) -> Self::Node<T> {
        node.map(f)
    }

    fn listen<T: Value>(&self, node: Self::Node<T>, hear: impl Fn(&T) + Portable) -> Self::Listener {
        node.listen(hear)
    }

    fn send<T: Value>(&self, source: &Self::Source<T>, value: T) {
        source.send(value);
    }
}

impl Joins for SeltzerStreams {
    fn fork(&self, node: Self::Node<u64>) -> [Self::Node<u64>; 2] {
        [node.clone(), node]
    }

    fn lift(&self, a: Self::Node<u64>, b: Self::Node<u64>, f: impl Fn(u64, u64) -> u64 + Portable) -> Self::Node<u64> {
        a.merge(&b, move |a, b| f(*a, *b))
    }

    fn sum(&self, nodes: Vec<Self::Node<u64>>) -> Self::Node<u64> {
        self.0.merge_all(nodes, |a, b| a + b)
    }

    fn send_all(&self, changes: &[(&Self::Source<u64>, u64)]) {
        self.0.transaction(|| changes.iter().for_each(|&(source, value)| source.send(value)));
    }
}

impl Computes for SeltzerCells {
    type Reads<'a, T: Value> = (&'a Reader<'a>, &'a [Cell<T>]);

    fn share<T: Value>(node: &Self::Node<T>) -> Self::Node<T> {
        node.clone()
    }

    fn compute<I: Value, T: Value, const N: usize>(
        &self,
        inputs: [Self::Node<I>; N],
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        self.0.compute(move |reader| f((reader, &inputs)))
    }

    fn compute_from_many<I: Value, T: Value>(
        &self,
        inputs: Vec<Self::Node<I>>,
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T> {
        self.0.compute(move |reader| f((reader, &inputs)))
    }
}

impl<T: Value> Reads<T> for (&Reader<'_>, &[Cell<T>]) {
    #[inline]
    fn with<R>(&self, index: usize, read: impl FnOnce(&T) -> R) -> R {
        self.0.with(&self.1[index], read)
    }
}
