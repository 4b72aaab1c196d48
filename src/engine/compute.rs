//! Records which cells a computed cell's function reads, and makes them the cell's inputs. A rollback restores the old
//! inputs.
//!
//! Each read is compared with the read that the last run made at the same position. While they match, no edge changes.

use std::cell::{Cell, RefCell};

use super::{
    Core, Handle, Operator, When,
    commit::ExtraWork,
    handle::no_value,
    misuse,
    node::flag,
    rank::Cutting,
    raw::{Edge, Node, NodeRef, ReadSet},
};
use crate::{capacity::recycle, platform::usage};

/// A read is not recorded if the same cell is among this many preceding reads.
const RECENT_READS: usize = 8;

/// The edges of computed cells that the open transaction has changed, for a rollback. Each edge changes at most once.
#[derive(Default)]
pub(super) struct ChangedReads(RefCell<Vec<ChangedRead>>);

struct ChangedRead {
    cell: NodeRef,
    index: usize,
    old_source: Option<NodeRef>,
}

impl ChangedReads {
    pub(super) fn forget(&self) {
        recycle(&mut self.0.borrow_mut());
    }

    pub(super) fn check(&self) {
        assert!(self.0.borrow().is_empty());
    }
}

/// One run of a computed cell's function.
pub(crate) struct Computation<'a> {
    reads: &'a ReadSet,
    cell: Node<'a>,
    core: &'a Core,
    /// `Before` in the first run, and `After` in every other.
    when: When,
    /// How many of `reads` this run has made.
    count: Cell<usize>,
    /// Set during each read that takes the slow path. It stays set if that read panics, which shows that the function
    /// caught the panic.
    is_in_read: Cell<bool>,
}

impl ReadSet {
    /// Makes the cell's first run, for [`Operator::first`]. Returns `None` while a loop is open. The cell is then asked
    /// again when all loops are closed.
    pub(crate) fn record_first<T>(&self, function: impl FnOnce(&Computation<'_>) -> T) -> Option<T> {
        let cell = self.owner();
        if cell.core().open_loops.defer(cell) {
            return None;
        }
        let value = self.record(When::Before, function);
        if self.source(1).is_none() {
            cell.set(flag::HAS_ONE_READ);
        }
        Some(value)
    }

    /// Runs a computed cell's function, and makes what it reads the cell's inputs.
    #[inline]
    pub(crate) fn record<T>(&self, when: When, function: impl FnOnce(&Computation<'_>) -> T) -> T {
        let (cell, core) = (self.owner(), self.owner().core());
        let run = Computation { reads: self, cell, core, when, count: Cell::new(0), is_in_read: Cell::new(false) };
        let caller = core.recursion.enter_computation();
        let value = function(&run);
        drop(caller);
        if run.is_in_read.get() {
            refuse_caught_panic();
        }
        if self.source(run.count.get()).is_some() {
            run.remove_other_reads();
        }
        value
    }
}

impl<'a> Computation<'a> {
    pub(crate) fn core(&self) -> &'a Core {
        self.core
    }

    /// Whether this run sees the values from before or after the open transaction.
    pub(crate) fn when(&self) -> When {
        self.when
    }

    /// Reads a cell and makes it an input. Reports misuse if the cell belongs to another graph, has no value, or
    /// depends on the cell that is being computed.
    #[inline(always)]
    pub(crate) fn read<T>(&self, cell: &Handle<T>) -> &'a T {
        // Nearly every read is the one that the last run made at this position, of a cell that is up to date.
        let count = self.count.get();
        if let Some(source) = self.reads.source_if_same(count, cell) {
            let unchanged = || source.stored().filter(|_| self.core.out_of_turn.has_passed(source.node()));
            if let Some(value) = source.fired().or_else(unchanged) {
                self.count.set(count + 1);
                return value;
            }
        }
        self.read_other(cell)
    }

    /// Checks whether this read repeats one of the last two, as most reads in a loop do, before it tries anything else.
    #[inline(never)]
    fn read_other<T>(&self, cell: &Handle<T>) -> &'a T {
        let read_before = |distance| self.reads.source_if_same(self.count.get().checked_sub(distance)?, cell);
        match read_before(1).or_else(|| read_before(2)).and_then(|source| source.value(self.when)) {
            Some(value) => value,
            None => self.read_any(cell),
        }
    }

    #[inline(never)]
    fn read_any<T>(&self, cell: &Handle<T>) -> &'a T {
        let source = self.cell.typed_peer(cell);
        self.depend_on(source.node());
        source.value(self.when).unwrap_or_else(|| no_value())
    }

    /// Reads a hidden cell that only this computed cell uses, such as one row of a table. It reuses the cell that the
    /// last run read at this position if `is_wanted` accepts its operator. Otherwise it calls `build` to make a new
    /// one.
    pub(crate) fn read_helper<O: Operator>(
        &self,
        is_wanted: impl FnOnce(&O) -> bool,
        build: impl FnOnce() -> Handle<O::Output>,
    ) -> &'a O::Output {
        let last = self.reads.source(self.count.get());
        let last = last.filter(|last| last.with_operator(|operator: &mut O| is_wanted(operator)) == Some(true));
        match last.and_then(Node::downcast::<O::Output>) {
            Some(helper) => {
                self.depend_on(helper.node());
                helper.value(self.when).unwrap_or_else(|| no_value())
            }
            None => self.read(&self.core.regions.within_region_of(self.cell, build)),
        }
    }

    #[inline]
    fn depend_on(&self, source: Node<'a>) {
        let index = self.count.get();
        let is_read_at = |index| self.reads.source(index) == Some(source);
        if is_read_at(index) {
            if self.core.out_of_turn.has_passed(source) {
                return self.count.set(index + 1);
            }
        } else if (index.saturating_sub(RECENT_READS)..index).rev().any(is_read_at) {
            return;
        }
        self.depend_on_other(source);
    }

    /// The slow path of a read: either the last run did not read this cell at this position, or the cell may not be up
    /// to date yet.
    #[inline(never)]
    fn depend_on_other(&self, source: Node<'a>) {
        let (core, index) = (self.core, self.count.get());
        if self.is_in_read.replace(true) {
            refuse_caught_panic();
        }
        if self.when == When::After {
            core.bring_up_to_date(self.cell, source);
        }
        if self.reads.source(index) != Some(source) {
            core.prepare_edge(source, self.cell, Cutting::Forbidden);
            // A rollback disconnects the cells that the transaction started, so a first run has nothing to undo.
            if self.when == When::After {
                self.remove_read(index);
            }
            core.catch_up(self.reads.attach(index, source));
        }
        self.count.set(index + 1);
        // The edge was attached before this check, so that a cycle among cells with no value yet is reported like any
        // other cycle.
        if source.is(flag::UNSTARTED) && !core.start_ahead(source) {
            no_value();
        }
        self.is_in_read.set(false);
    }

    /// Detaches the edge at this index, if there is one, and records its source for a rollback.
    fn remove_read(&self, index: usize) {
        usage::COMPUTED_CELLS.assert_used();
        let (core, edge) = (self.core, self.reads.edge(index));
        let old_source = edge.and_then(Edge::source).map(Node::to_ref);
        self.cell.clear(flag::HAS_ONE_READ);
        core.transaction.extra_work.add(ExtraWork::MARKS);
        core.changed_reads.0.borrow_mut().push(ChangedRead { cell: self.cell.to_ref(), index, old_source });
        if let Some(edge) = edge {
            core.detach(edge);
        }
    }

    /// Removes the reads of the last run that lie beyond this run's.
    #[inline(never)]
    fn remove_other_reads(&self) {
        let count = self.count.get();
        (count..).take_while(|index| self.reads.source(*index).is_some()).for_each(|index| self.remove_read(index));
        if self.reads.shrink_to(count) {
            self.core.garbage.note_removed_member();
        }
    }
}

impl Core {
    /// Gives each computed cell the inputs that it had before the failed transaction. All changed edges are detached
    /// before any is attached. Otherwise two cells that had swapped which reads which would briefly form a cycle.
    pub(super) fn restore_reads(&self) {
        if !usage::COMPUTED_CELLS.is_used() {
            return;
        }
        let (nodes, changes) = (self.nodes(), self.changed_reads.0.take());
        let to_undo = || {
            changes.iter().filter_map(|change| {
                let cell = Some(nodes.get(&change.cell)).filter(|cell| !cell.is(flag::DISCONNECTED))?;
                Some((cell.inputs().reads()?, change))
            })
        };
        to_undo().filter_map(|(reads, change)| reads.edge(change.index)).for_each(|edge| self.detach(edge));
        for (reads, change) in to_undo() {
            if let Some(source) = change.old_source.as_ref().map(|source| nodes.get(source)) {
                self.prepare_edge(source, reads.owner(), Cutting::Forbidden);
                reads.attach(change.index, source);
            }
        }
    }
}

#[cold]
fn refuse_caught_panic() -> ! {
    misuse(
        "a read in a computed cell's function panicked, and the function caught the panic. Other nodes may have been \
         running inside that read, so nothing was committed: catch the panic outside the transaction",
    )
}
