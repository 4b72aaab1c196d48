//! Limits recursive building, in which a node's function builds nodes whose functions build more.
//!
//! A node that is built by a transaction's body, or by the function of an older node, has *generation* 0. A node that
//! is built by the function of a new node has that node's generation plus one. Each call of a function ends, so endless
//! building needs either ever higher generations or ever more child transactions. Only those two are limited. A
//! `per_row` over any number of rows is not.

use std::cell::Cell;

use super::{Core, Restore, commit::ExtraWork, misuse, node::flag, raw::Node};
use crate::platform::stack;

const LAST_GENERATION: u16 = 10_000;

/// Nodes of this generation and later count as built by recursion, as do those of a child's child.
const FIRST_RECURSIVE_GENERATION: u16 = 3;

/// How far recursion may grow the graph in one transaction.
const MOST_RECURSIVE_NODES: usize = 2_000_000;

/// Facts about the user's function that is running. The alignment lets the compiler save and restore it in one
/// instruction.
#[derive(Clone, Copy, Default)]
#[repr(align(4))]
pub(super) struct Caller {
    /// The generation of the nodes that the function builds.
    generation: u16,
    is_in_new_row: bool,
    /// The function belongs to a computed cell, and so must read through its `Reader`.
    is_computing: bool,
}

#[derive(Default)]
pub(super) struct Recursion {
    caller: Cell<Caller>,
    /// How many calls of [`Core::nest`] are on the stack.
    depth: Cell<usize>,
    /// How many nodes the open transaction has built by recursion, and how many were alive before the first of them.
    built: Cell<usize>,
    live_before: Cell<usize>,
    is_in_child: Cell<bool>,
    has_grandchildren: Cell<bool>,
}

impl Node<'_> {
    #[inline]
    fn generation(self) -> u16 {
        (self.flags() >> flag::GENERATION_SHIFT) as u16
    }

    #[inline]
    pub(super) fn is_built_by_recursion(self) -> bool {
        self.generation() >= FIRST_RECURSIVE_GENERATION
    }
}

impl Recursion {
    #[inline]
    pub(super) fn is_computing(&self) -> bool {
        self.caller.get().is_computing
    }

    #[inline]
    pub(super) fn enter_computation(&self) -> Restore<'_, Caller> {
        Restore::set(&self.caller, Caller { is_computing: true, ..self.caller.get() })
    }

    pub(super) fn note_opened_child(&self) {
        self.is_in_child.set(true);
    }

    pub(super) fn note_planned_child(&self) {
        self.has_grandchildren.set(self.is_in_child.get());
    }

    /// Resets the count of built nodes after a transaction. A parent and its children share one count.
    pub(super) fn end_transaction(&self, children_are_due: bool) {
        if !children_are_due && !self.is_in_child.get() {
            self.built.set(0);
        }
    }

    pub(super) fn end_children(&self) {
        self.is_in_child.set(false);
        self.has_grandchildren.set(false);
        self.built.set(0);
    }

    pub(super) fn check(&self) {
        let Caller { generation, is_in_new_row, is_computing } = self.caller.get();
        assert!(generation == 0 && !is_in_new_row && !is_computing && self.depth.get() == 0);
        assert!(!self.is_in_child.get() && !self.has_grandchildren.get());
    }
}

impl Core {
    /// Records that a function of a node which this transaction built is running, until the guard is dropped.
    #[inline]
    pub(super) fn enter_function_of_new(&self, node: Node<'_>) -> Restore<'_, Caller> {
        let generation = node.generation() + 1;
        let caller = Caller { generation, is_in_new_row: node.is(flag::IN_NEW_ROW), is_computing: false };
        Restore::set(&self.recursion.caller, caller)
    }

    /// Like `enter_function_of_new`, but for any node that is about to run, perhaps inside another node's function.
    pub(super) fn enter_function_of(&self, node: Node<'_>) -> Restore<'_, Caller> {
        if node.is(flag::FRESH) {
            self.enter_function_of_new(node)
        } else {
            Restore::set(&self.recursion.caller, Caller::default())
        }
    }

    /// Builds the nodes of a table row that the open transaction adds. Whatever their functions build in this
    /// transaction also counts as part of the row.
    pub(crate) fn build_new_row<R>(&self, build: impl FnOnce() -> R) -> R {
        let caller = &self.recursion.caller;
        let _caller = Restore::set(caller, Caller { is_in_new_row: true, ..caller.get() });
        build()
    }

    pub(crate) fn is_building_new_row(&self) -> bool {
        self.recursion.caller.get().is_in_new_row
    }

    /// Returns the flags of a node that a function is about to build. Reports misuse if that is past a limit.
    #[inline]
    pub(super) fn count_built_by_function(&self) -> u64 {
        let Caller { generation, is_in_new_row, .. } = self.recursion.caller.get();
        if generation >= FIRST_RECURSIVE_GENERATION || self.recursion.has_grandchildren.get() {
            self.count_built_by_recursion(generation);
        }
        let fresh = if self.transaction.is_open() { flag::FRESH } else { 0 };
        let in_new_row = if is_in_new_row { flag::IN_NEW_ROW } else { 0 };
        u64::from(generation) << flag::GENERATION_SHIFT | fresh | in_new_row
    }

    #[cold]
    fn count_built_by_recursion(&self, generation: u16) {
        let Recursion { built, live_before, .. } = &self.recursion;
        if built.replace(built.get() + 1) == 0 {
            live_before.set(self.live_nodes());
            self.transaction.extra_work.add(ExtraWork::MARKS);
        }
        if generation > LAST_GENERATION {
            refuse_endless_building(&format!("{LAST_GENERATION} levels deep"));
        }
        // A long run of children may free as much as it builds.
        if built.get().min(self.live_nodes().saturating_sub(live_before.get())) > MOST_RECURSIVE_NODES {
            refuse_endless_building(&format!("{MOST_RECURSIVE_NODES} nodes"));
        }
    }

    /// Runs `work`, which calls the graph's functions from inside another one, and grows the stack if necessary. Where
    /// the stack cannot grow, it reports misuse past a fixed depth.
    pub(super) fn nest<R>(&self, work: impl FnOnce() -> R) -> R {
        let depth = self.recursion.depth.get();
        if let Some(limit) = stack::MOST_NESTED_CALLS.filter(|limit| depth >= *limit) {
            misuse(format!(
                "the graph's functions are running {limit} deep inside each other, and a browser's stack cannot grow: \
                 shorten the chain of computed cells, or the recursion that builds nodes"
            ));
        }
        let _depth = Restore::set(&self.recursion.depth, depth + 1);
        stack::with_room(work)
    }
}

#[cold]
fn refuse_endless_building(limit: &str) -> ! {
    misuse(format!(
        "this transaction builds nodes without end: functions have built nodes whose functions built more, past the \
         limit of {limit}. Look for a `per_row` or a `map` that builds a copy of itself each time, or for a tree in \
         which a row is its own ancestor"
    ))
}
