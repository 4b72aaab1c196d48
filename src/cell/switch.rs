//! Following whichever stream or cell a cell holds.

use std::marker::PhantomData;

use super::Cell;
use crate::{
    Stream, Value,
    engine::{Choice, Cx, Fire, Input, Operator, Role, When, Wire, Wiring},
    platform::usage,
};

impl<T: Value> Cell<Cell<T>> {
    /// Returns a cell that has the value of whichever cell this one holds.
    ///
    /// The switch takes effect at once. In the transaction that switches, the result is updated to the value that the
    /// newly held cell has after that transaction. The result is also updated in the transaction that builds it.
    ///
    /// Switching to a cell that lies deeper in the graph than any before may take time in proportion to the nodes
    /// downstream of the result. A chain of n switches that grows at either end takes O(n log n) in all.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (set_name, name) = graph.cell_sink("Ada");
    /// let (choose, chosen) = graph.cell_sink(graph.constant("nobody"));
    /// let shown = chosen.switch();
    ///
    /// choose.send(name);
    /// set_name.send("Grace");
    /// assert_eq!(shown.sample(), "Grace");
    /// ```
    ///
    /// # Panics
    ///
    /// A transaction fails if it switches to a cell of another graph, or to one that depends on the result with no
    /// delay.
    #[track_caller]
    #[doc(alias = "switch_c", alias = "flatten")]
    pub fn switch(&self) -> Cell<T> {
        usage::SWITCHES.mark();
        let wires = (self.0.trigger(), Wire::open(Wiring::Follow));
        Cell(self.0.engine().add(Role::SWITCH | Role::CELL | Role::RUNS_WHEN_BUILT, wires, CellSwitch(PhantomData)))
    }
}

impl<T: Value> Cell<Stream<T>> {
    /// Returns a stream that fires whenever the stream that this cell holds does.
    ///
    /// The switch takes effect in the next transaction. In the transaction that switches, the result still follows the
    /// old stream.
    ///
    /// # Panics
    ///
    /// A transaction fails if it switches to a stream of another graph, or to one that depends on the result with no
    /// delay.
    #[track_caller]
    #[doc(alias = "switch_s", alias = "switch_map")]
    pub fn switch(&self) -> Stream<T> {
        usage::SWITCHES.mark();
        let wires = (self.0.wire(Wiring::Late), Wire::open(Wiring::Follow));
        Stream(self.0.engine().add(Role::SWITCH, wires, StreamSwitch(PhantomData)))
    }
}

struct CellSwitch<T>(PhantomData<fn(T)>);

impl<T: Value> Operator for CellSwitch<T> {
    type Inputs = (Input<Cell<T>>, Input<T>);
    type Output = T;
    const KIND: &'static str = "switch";

    fn first(&mut self, (_, followed): &Self::Inputs) -> Option<T> {
        followed.value(When::Before).cloned()
    }

    fn choice((selector, followed): &Self::Inputs, when: When) -> Option<Choice<'_>> {
        selector.value(when).map(|cell| Choice::new(followed, &cell.0))
    }

    fn run<'a>(&mut self, (selector, followed): &'a Self::Inputs, cx: Cx<'a, T>) -> Fire<'a, T> {
        let switches = selector.fired().is_some() || cx.is_new();
        Fire::pass(if switches { followed.value(When::After) } else { followed.fired() })
    }
}

struct StreamSwitch<T>(PhantomData<fn(T)>);

impl<T: Value> Operator for StreamSwitch<T> {
    type Inputs = (Input<Stream<T>>, Input<T>);
    type Output = T;
    const KIND: &'static str = "switch";

    fn choice((selector, followed): &Self::Inputs, when: When) -> Option<Choice<'_>> {
        selector.value(when).map(|stream| Choice::new(followed, &stream.0))
    }

    fn run<'a>(&mut self, (_, followed): &'a Self::Inputs, _: Cx<'a, T>) -> Fire<'a, T> {
        Fire::pass(followed.fired())
    }
}
