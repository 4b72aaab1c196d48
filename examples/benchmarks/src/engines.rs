//! What the graph work needs from a library, and each library's way to provide it.
//!
//! Every method is generic, so no library pays for an indirect call that its own users would not.

mod alien_signals;
mod carboxyl;
mod futures_signals;
mod incremental;
mod reactive_graph;
mod rxrust;
mod seltzer;
mod sodium;
mod sycamore;

pub use self::{
    alien_signals::AlienSignals,
    carboxyl::{CarboxylSignals, CarboxylStreams},
    futures_signals::FuturesSignals,
    incremental::Incremental,
    reactive_graph::ReactiveGraph,
    rxrust::{RxBehaviors, RxSubjects},
    seltzer::{SeltzerCells, SeltzerStreams},
    sodium::{SodiumCells, SodiumStreams},
    sycamore::Sycamore,
};

/// All that any of the libraries asks of a value.
pub trait Value: Clone + PartialEq + std::fmt::Debug + Send + Sync + Unpin + 'static {}
impl<T: Clone + PartialEq + std::fmt::Debug + Send + Sync + Unpin + 'static> Value for T {}

/// All that any of the libraries asks of a function.
pub trait Portable: Copy + Send + Sync + Unpin + 'static {}
impl<F: Copy + Send + Sync + Unpin + 'static> Portable for F {}

/// Sources, maps and listeners.
pub trait Engine: Sized {
    type Source<T: Value>;
    type Node<T: Value>;
    type Listener;

    /// Whether a new listener hears the current value.
    const REPLAYS: bool = true;

    /// Runs `body` with a new graph.
    fn with<R>(body: impl FnOnce(&Self) -> R) -> R;

    /// Wraps the construction of a graph, for a library that recommends doing so.
    fn build<R>(&self, body: impl FnOnce() -> R) -> R {
        body()
    }

    fn source<T: Value>(&self, initial: T) -> Self::Source<T>;
    fn read<T: Value>(&self, source: &Self::Source<T>) -> Self::Node<T>;
    fn map<T: Value>(&self, node: Self::Node<T>, f: impl Fn(&T) -> T + Portable) -> Self::Node<T>;
    fn listen<T: Value>(&self, node: Self::Node<T>, hear: impl Fn(&T) + Portable) -> Self::Listener;

    /// One whole update: the listeners have run when it returns.
    fn send<T: Value>(&self, source: &Self::Source<T>, value: T);

    /// A map with its listener, which `detach` frees together.
    fn attach(
        &self,
        source: &Self::Source<u64>,
        f: impl Fn(&u64) -> u64 + Portable,
        hear: impl Fn(&u64) + Portable,
    ) -> Self::Listener {
        self.listen(self.map(self.read(source), f), hear)
    }

    fn detach(&self, listener: Self::Listener) {
        drop(listener);
    }
}

/// Nodes with several inputs or several dependents.
pub trait Joins: Engine {
    /// Lets two dependents share one evaluation of `node`.
    fn fork(&self, node: Self::Node<u64>) -> [Self::Node<u64>; 2];

    fn lift(&self, a: Self::Node<u64>, b: Self::Node<u64>, f: impl Fn(u64, u64) -> u64 + Portable) -> Self::Node<u64>;

    /// A balanced tree of lifts, unless the library has a join of any width.
    fn sum(&self, mut nodes: Vec<Self::Node<u64>>) -> Self::Node<u64> {
        if nodes.len() == 1 {
            return nodes.remove(0);
        }
        let right = nodes.split_off(nodes.len() / 2);
        self.lift(self.sum(nodes), self.sum(right), u64::wrapping_add)
    }

    /// One whole update of all these sources, as nearly at once as the library allows.
    fn send_all(&self, changes: &[(&Self::Source<u64>, u64)]) {
        for &(source, value) in changes {
            self.send(source, value);
        }
    }
}

/// A node whose input changes.
pub trait Switches: Joins {
    /// Follows `branches[selector]`.
    fn switch(&self, selector: Self::Node<u64>, branches: [Self::Node<u64>; 2]) -> Self::Node<u64>;
}

/// Values whose function finds its own inputs as it reads them, and that notify nobody when their result is equal.
pub trait Computes: Joins {
    /// What a function reads its possible inputs through.
    type Reads<'a, T: Value>: Reads<T>;

    /// Another handle to the same node.
    fn share<T: Value>(node: &Self::Node<T>) -> Self::Node<T>;

    /// A value whose function can read any of `inputs`, which it stores as a closure stores what it captures.
    fn compute<I: Value, T: Value, const N: usize>(
        &self,
        inputs: [Self::Node<I>; N],
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T>;

    /// The same for a number of inputs that is known only at run time.
    fn compute_from_many<I: Value, T: Value>(
        &self,
        inputs: Vec<Self::Node<I>>,
        f: impl Fn(Self::Reads<'_, I>) -> T + Portable,
    ) -> Self::Node<T>;
}

/// The inputs of a computed value, by index. Only those that its function reads become dependencies.
pub trait Reads<T: Value> {
    fn with<R>(&self, index: usize, read: impl FnOnce(&T) -> R) -> R;

    #[inline]
    fn get(&self, index: usize) -> T {
        self.with(index, T::clone)
    }
}
