//! Runs nodes ahead of their turn, because a computed cell reads one or a switch moves to one.
//!
//! Only the nodes that the wanted cell needs are run:
//!
//! | node | what it needs |
//! | --- | --- |
//! | a computed cell | the reads of its last run, in order, up to the first one that has changed |
//! | a switch | its selector, and then the node that the selector holds |
//! | any other | all its instantaneous inputs |
//!
//! Running every node of lower rank would be simpler. But one of those might read the cell that is waiting, and would
//! then seem to be on a cycle with it. If the walk does reach a node that is waiting for it, the cycle is real. The
//! main loop later skips whatever has run here.

use std::cell::{Cell, RefCell};

use smallvec::{SmallVec, smallvec};

use super::{
    Core, Wiring,
    handle::no_value,
    node::flag,
    paths::PathSearch,
    raw::{Edge, Node, NodeRef},
};
use crate::capacity::Shrink;

#[derive(Default)]
pub(super) struct OutOfTurn {
    /// The rank of the join whose turn it is. Every node of lower rank has had its turn, unless it is `FRESH`.
    rank_in_turn: Cell<u32>,
    /// The nodes that are `AWAITED`. Each is waiting for the next.
    awaited: RefCell<Vec<NodeRef>>,
}

impl OutOfTurn {
    #[inline]
    pub(super) fn start_propagation(&self) {
        self.rank_in_turn.set(0);
    }

    #[inline]
    pub(super) fn note_turn_of(&self, join: Node<'_>) {
        self.rank_in_turn.set(join.rank.get());
    }

    /// A quick test that a node has had its turn. It succeeds for nearly every read, but can fail for a node that has
    /// had its turn.
    #[inline]
    pub(super) fn has_passed(&self, node: Node<'_>) -> bool {
        node.rank.get() < self.rank_in_turn.get() && !node.is(flag::FRESH)
    }

    /// Whether the node has run to its end in this transaction, or never will.
    fn has_had_turn(&self, node: Node<'_>) -> bool {
        self.has_passed(node)
            || node.is(flag::STAYS | flag::DISCONNECTED)
            || node.has_only(flag::RAN, flag::RAN | flag::NO_OPERATOR)
    }

    pub(super) fn check(&self) {
        assert!(self.awaited.borrow().is_empty());
    }
}

/// The remaining work to bring one node up to date. The edge is the one through which a reader reached the node.
#[derive(Clone, Copy)]
enum Task<'a> {
    Begin(Node<'a>, Option<Edge<'a>>),
    /// Brings a computed cell's read at this index up to date, unless the read before it has changed.
    CheckRead(Node<'a>, usize),
    /// Moves a switch whose selector is up to date.
    Choose(Node<'a>),
    /// Runs a node whose inputs are all up to date.
    Run(Node<'a>, Option<Edge<'a>>),
}

/// The state of one call of [`Core::run_ahead`]. It keeps its own stack of tasks, so only the functions of computed
/// cells nest on the thread's stack.
struct Walk<'a> {
    core: &'a Core,
    tasks: SmallVec<[Task<'a>; 8]>,
    /// How many nodes were awaited before it began.
    outer_count: usize,
}

impl Core {
    /// Makes sure that `source` has had its turn, for a computed cell that is running.
    pub(super) fn bring_up_to_date(&self, reader: Node<'_>, source: Node<'_>) {
        if !self.out_of_turn.has_had_turn(source) && !self.is_out_of_reach(reader, source) {
            self.run_ahead(reader, source);
        }
    }

    /// Returns `true` if no node that has yet to run can make `source` fire. This test saves a walk over everything
    /// upstream of `source`.
    fn is_out_of_reach(&self, reader: Node<'_>, source: Node<'_>) -> bool {
        self.out_of_turn.awaited.borrow().is_empty()
            && !self.open_loops.any()
            && self.lowest_waiting_rank() > source.rank.get()
            && self.nodes().ready_after(reader.as_ready()).is_none()
            && PathSearch::new(reader, source).next_path().is_none()
    }

    /// Runs whatever `source` needs, and then `source` itself. Reports misuse if it needs `reader`, or a node that is
    /// waiting for `reader`.
    pub(super) fn run_ahead(&self, reader: Node<'_>, source: Node<'_>) {
        self.nest(|| {
            let _loops = self.open_loops.set_aside();
            let outer_count = self.out_of_turn.awaited.borrow().len();
            let mut walk = Walk { core: self, tasks: smallvec![Task::Begin(source, None)], outer_count };
            if !reader.is(flag::AWAITED) {
                walk.add_awaited(reader);
            }
            self.regions.within_region_of(reader, || walk.finish());
        });
    }
}

impl<'a> Walk<'a> {
    fn finish(&mut self) {
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Begin(node, edge) => self.begin(node, edge),
                Task::CheckRead(cell, index) => self.check_read(cell, index),
                Task::Choose(switch) => self.choose(switch),
                Task::Run(node, edge) => self.run(node, edge),
            }
        }
    }

    fn begin(&mut self, node: Node<'a>, edge: Option<Edge<'a>>) {
        if self.core.out_of_turn.has_had_turn(node) {
            return;
        }
        if node.is(flag::AWAITED) {
            return self.break_cycle(node, edge);
        }
        self.add_awaited(node);
        self.tasks.push(Task::Run(node, edge));
        if node.is(flag::COMPUTED) {
            self.tasks.push(Task::CheckRead(node, 0));
        } else if node.has_yet_to_choose() {
            self.tasks.push(Task::Choose(node));
            node.each_fixed_edge(&mut |edge| {
                if edge.wiring() != Wiring::Follow {
                    self.await_input(edge);
                }
            });
        } else {
            node.each_edge(|edge| self.await_input(edge));
        }
    }

    fn await_input(&mut self, edge: Edge<'a>) {
        match edge.source() {
            Some(source) if edge.wiring().is_instantaneous() && !self.core.out_of_turn.has_had_turn(source) => {
                self.tasks.push(Task::Begin(source, Some(edge)));
            }
            None if edge.target().is(flag::FORWARD) => no_value(),
            _ => {}
        }
    }

    /// Stops at the first read that has changed, because the cell's next run may not make the later reads at all.
    fn check_read(&mut self, cell: Node<'a>, index: usize) {
        let reads = cell.inputs().reads().expect("a computed cell has no set of reads");
        let previous = index.checked_sub(1).and_then(|previous| reads.source(previous));
        if !previous.is_some_and(|previous| previous.is(flag::FIRED))
            && let Some(source) = reads.source(index)
        {
            self.tasks.push(Task::CheckRead(cell, index + 1));
            self.tasks.push(Task::Begin(source, None));
        }
    }

    fn choose(&mut self, switch: Node<'a>) {
        if switch.is(flag::WAITING) {
            self.core.move_switch_early(switch);
        }
        switch.each_edge(|edge| self.await_input(edge));
    }

    fn run(&mut self, node: Node<'a>, edge: Option<Edge<'a>>) {
        let core = self.core;
        if node.is(flag::WAITING) && node.has_yet_to_choose() {
            // The switch's selector did not change, but one of its inputs has fired since.
            self.tasks.push(Task::Run(node, edge));
            return self.choose(node);
        }
        if core.remove_waiting(node) {
            core.push_ready(node);
        }
        if let Some(ready) = node.as_ready() {
            core.run_once(ready);
        }
        if !node.is(flag::RAN) {
            node.set(flag::STAYS);
            core.transaction.add_marked(node);
        }
        self.remove_last_awaited();
    }

    /// Handles reaching `node` again, through `edge`, while it waits. If the cycle has a `Soft` edge, that edge becomes
    /// `Late`. Otherwise this reports misuse.
    #[cold]
    fn break_cycle(&mut self, node: Node<'a>, mut edge: Option<Edge<'a>>) {
        let nodes = self.core.nodes();
        let cycle: Vec<_> = {
            let awaited = self.core.out_of_turn.awaited.borrow();
            let readers = awaited.iter().rev().map(|other| nodes.get(other)).take_while(|other| *other != node);
            [node].into_iter().chain(readers).collect()
        };
        loop {
            if let Some(soft) = edge.filter(|edge| edge.wiring() == Wiring::Soft) {
                return soft.make_late();
            }
            // Back up to the reader of the last node reached, as long as that reader is on the cycle.
            edge = loop {
                match self.tasks.pop() {
                    Some(Task::Run(last, edge)) if last != node => break edge,
                    Some(Task::Run(..)) | None => self.core.refuse_cycle(cycle),
                    Some(_) => {}
                }
            };
            self.remove_last_awaited();
        }
    }

    fn add_awaited(&self, node: Node<'_>) {
        node.set(flag::AWAITED);
        self.core.out_of_turn.awaited.borrow_mut().push(node.to_ref());
    }

    fn remove_last_awaited(&self) {
        if let Some(last) = self.core.out_of_turn.awaited.borrow_mut().pop() {
            self.core.nodes().take(last).clear(flag::AWAITED);
        }
    }
}

impl Drop for Walk<'_> {
    fn drop(&mut self) {
        let awaited = &self.core.out_of_turn.awaited;
        while awaited.borrow().len() > self.outer_count {
            self.remove_last_awaited();
        }
        if self.outer_count == 0 {
            awaited.borrow_mut().shrink_if_sparse();
        }
    }
}
