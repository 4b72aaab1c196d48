//! Cells that are a function of whatever that function reads.

use std::{fmt, marker::PhantomData};

use super::Cell;
use crate::{
    Graph, Value,
    engine::{Computation, Cx, Fire, Operator, ReadSet, Role, When, WireReads},
    platform::usage,
};

impl Graph {
    /// Returns a cell that always equals the result of `f`. The function reads other cells and tables through its
    /// [`Reader`], and runs again when one of them changes.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (set_is_formal, is_formal) = graph.cell_sink(false);
    /// let (set_title, title) = graph.cell_sink("Lady");
    /// let name = graph.constant("Ada");
    /// let greeting = graph.compute(move |r| {
    ///     if r.get(&is_formal) { format!("Dear {} {}", r.get(&title), r.get(&name)) } else { format!("Hi {}", r.get(&name)) }
    /// });
    ///
    /// set_title.send("Countess"); // The last run did not read the title, so nothing runs.
    /// set_is_formal.send(true);
    /// assert_eq!(greeting.sample(), "Dear Countess Ada");
    /// ```
    ///
    /// # When `f` runs
    ///
    /// `f` runs now, on the values from before the open transaction, as the function of [`Cell::map`] does. After that
    /// it runs at most once in a transaction, and only if something that its last run read has been updated. It then
    /// sees only the new values. It runs whether or not anyone reads the result. The cell is updated only if the result
    /// differs from its current value.
    ///
    /// A run that reads the same cells as the last one, in the same order, allocates nothing. Reading a cell that lies
    /// deeper in the graph than any before may take time in proportion to the nodes upstream of that cell and
    /// downstream of this one.
    ///
    /// The graph cannot see a call of [`Watch::load`](crate::Watch::load), so `f` does not run again when a watched
    /// value changes.
    ///
    /// If `f` reads a cell that is not yet up to date, the functions that the cell depends on run inside that read. So
    /// do not hold a lock across a read. Such runs nest as deep as the chain of computed cells is long, and the stack
    /// grows to fit. In a browser the stack cannot grow, and the limit is 200 nested runs.
    ///
    /// # Loops
    ///
    /// A computed cell that is built while a loop is open has no value until every loop is closed. If it reads its own
    /// loop, `f` holds a handle to that loop and keeps it alive, so build it in a [`Scope`](crate::Scope) that you can
    /// close.
    ///
    /// A read does not count as a delay in a loop. If only a later run of `f` closes the loop, then
    /// [`throttle`](crate::Stream::throttle) and [`debounce_with`](crate::Stream::debounce_with) may not count as
    /// delays either.
    ///
    /// # Panics
    ///
    /// The transaction fails if `f` calls `sample` or `with` on a cell or table, reads a cell of another graph, or
    /// reads its own result, directly or through other cells. It is fine for computed cells and switches to swap which
    /// of them reads which. The transaction also fails if another function panics inside one of the reads, even if `f`
    /// catches that panic.
    #[track_caller]
    #[doc(alias = "computed", alias = "memo", alias = "derived", alias = "combine")]
    pub fn compute<T: Value + PartialEq>(&self, f: impl Fn(&Reader<'_>) -> T + Send + 'static) -> Cell<T> {
        usage::COMPUTED_CELLS.mark();
        Cell(self.0.add(Role::COMPUTED, WireReads, Compute(f, PhantomData)))
    }
}

/// Reads cells and tables for the function of [`Graph::compute`], and makes the computed cell depend on them.
pub struct Reader<'a>(pub(crate) &'a Computation<'a>);

impl Reader<'_> {
    /// Returns a clone of the cell's value.
    #[inline]
    pub fn get<T: Value>(&self, cell: &Cell<T>) -> T {
        self.0.read(&cell.0).clone()
    }

    /// Calls `f` with the cell's value, without cloning it. `f` may make more reads.
    #[inline]
    pub fn with<T: Value, R>(&self, cell: &Cell<T>, f: impl FnOnce(&T) -> R) -> R {
        f(self.0.read(&cell.0))
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}

struct Compute<T, F>(F, PhantomData<fn(T)>);

impl<T: Value + PartialEq, F: Fn(&Reader<'_>) -> T + Send + 'static> Operator for Compute<T, F> {
    type Inputs = ReadSet;
    type Output = T;
    const KIND: &'static str = "compute";

    fn first(&mut self, reads: &ReadSet) -> Option<T> {
        reads.record_first(|run| (self.0)(&Reader(run)))
    }

    #[inline]
    fn run<'a>(&mut self, reads: &'a ReadSet, cx: Cx<'a, T>) -> Fire<'a, T> {
        let value = reads.record(When::After, |run| (self.0)(&Reader(run)));
        if cx.current() == Some(&value) { Fire::Nothing } else { Fire::Value(value) }
    }
}
