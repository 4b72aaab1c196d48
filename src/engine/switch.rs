//! Changing the inputs of switches, and changing them back if the transaction fails.
//!
//! A plain switch has one `Follow` edge, which leads to the node that its selector holds. A switch with a set of inputs
//! goes through the same phases, which `input_set.rs` carries out.

use std::cell::RefCell;

use super::{
    Core, When,
    commit::ExtraWork,
    node::flag,
    propagate::CANNOT_RUN,
    rank::Cutting,
    raw::{Edge, Link, Node, NodeRef, Nodes},
};
use crate::{capacity::Shrink, platform::usage};

#[derive(Default)]
pub(super) struct Switches {
    /// The switches that change their inputs at the end of this transaction.
    planned: RefCell<Vec<NodeRef>>,
    /// The switches whose edge this transaction has moved, and those whose input set has a record of changes to clear.
    changed: RefCell<Vec<NodeRef>>,
}

impl Switches {
    pub(super) fn shrink(&self) {
        self.planned.borrow_mut().shrink_if_sparse();
        self.changed.borrow_mut().shrink_if_sparse();
    }

    pub(super) fn check(&self, all: &[Node<'_>]) {
        assert!(self.planned.borrow().is_empty() && self.changed.borrow().is_empty());
        for &switch in all.iter().filter(|node| node.is(flag::SWITCH) && !node.is(CANNOT_RUN)) {
            assert!(wanted_move(switch, When::Before).is_none(), "a switch follows what its selector holds");
            if let Some(members) = switch.members() {
                members.check();
            }
        }
    }
}

impl Node<'_> {
    /// Whether it is a switch that changes its inputs before it runs, and has not done so in this transaction.
    #[inline]
    pub(super) fn has_yet_to_choose(self) -> bool {
        self.has_only(flag::SWITCHES_EARLY, flag::SWITCHES_EARLY | flag::SWITCHED)
    }
}

/// Returns a plain switch's edge together with the source that it should have, or `None` if it has that source already.
#[inline]
fn wanted_move(switch: Node<'_>, when: When) -> Option<Link<'_>> {
    Some(switch.choice(when)?.resolve()).filter(|link| link.edge().source() != Some(link.source()))
}

impl Core {
    /// Gives a new switch its first inputs. Returns whether its selector has a value.
    pub(super) fn start_switch(&self, switch: Node<'_>) -> bool {
        usage::SWITCHES.assert_used();
        if let Some(members) = switch.members() {
            return self.start_set(members);
        }
        if let Some(link) = wanted_move(switch, When::Before) {
            self.detach(link.edge());
            self.connect(link, Cutting::Forbidden);
            self.catch_up(link.edge());
        }
        switch.choice(When::Before).is_some()
    }

    #[inline]
    pub(super) fn note_changed_switch(&self, switch: Node<'_>) {
        self.transaction.extra_work.add(ExtraWork::OTHER);
        self.switches.changed.borrow_mut().push(switch.to_ref());
    }

    #[inline]
    fn unfollow(&self, edge: Edge<'_>) {
        self.note_changed_switch(edge.target());
        self.detach(edge);
    }

    /// Detaches an edge from a switch that has yet to choose in this transaction. If the switch still wants that input
    /// when its turn comes, the edge is attached again.
    pub(super) fn cut_until_its_turn(&self, edge: Edge<'_>) {
        match edge.target().members().zip(edge.tag()) {
            Some((members, tag)) => self.cut_member(members, tag),
            None => self.unfollow(edge),
        }
        self.enqueue(edge.target());
    }

    /// Gives a switch its inputs for this transaction, when the switch is next to run. The switch then waits again,
    /// until those inputs have run.
    #[inline(never)]
    pub(super) fn move_switch_early(&self, switch: Node<'_>) {
        usage::SWITCHES.assert_used();
        switch.set(flag::SWITCHED);
        // The switch goes back on the waiting list first, so that a rollback finds it there.
        self.wait_for_rank(switch);
        if switch.is(CANNOT_RUN) {
            return;
        }
        if let Some(members) = switch.members() {
            self.ask_for_set_changes(members);
            self.remove_leaving_members(members);
            self.add_coming_members(members, Cutting::Allowed);
        } else if let Some(link) = wanted_move(switch, When::After) {
            self.unfollow(link.edge());
            self.connect(link, Cutting::Allowed);
        }
    }

    pub(super) fn plan_move_at_end(&self, switch: Node<'_>) {
        usage::SWITCHES.assert_used();
        if let Some(members) = switch.members() {
            self.ask_for_set_changes(members);
        }
        self.switches.planned.borrow_mut().push(switch.to_ref());
    }

    #[inline]
    pub(super) fn move_switches_at_end(&self, nodes: &Nodes<'_>) {
        if !self.switches.planned.borrow().is_empty() {
            self.make_planned_moves(nodes);
        }
    }

    /// Moves the planned switches. All edges are detached before any is attached. Otherwise two switches that swap
    /// which reads which would briefly form a cycle.
    #[inline(never)]
    fn make_planned_moves(&self, nodes: &Nodes<'_>) {
        usage::SWITCHES.assert_used();
        let planned = |index: usize| self.switches.planned.borrow().get(index).map(|switch| nodes.get(switch));
        for switch in (0..).map_while(planned) {
            if let Some(members) = switch.members() {
                self.remove_leaving_members(members);
            }
            if let Some(link) = wanted_move(switch, When::After) {
                self.unfollow(link.edge());
            }
        }
        for switch in (0..).map_while(planned) {
            if let Some(members) = switch.members() {
                self.add_coming_members(members, Cutting::Forbidden);
            }
            if let Some(link) = wanted_move(switch, When::After) {
                self.connect(link, Cutting::Forbidden);
            }
        }
    }

    pub(super) fn commit_switches(&self, nodes: &Nodes<'_>) {
        if !usage::SWITCHES.is_used() {
            return;
        }
        self.switches.planned.borrow_mut().clear();
        let mut changed = self.switches.changed.borrow_mut();
        while let Some(switch) = changed.pop() {
            if let Some(members) = nodes.take(switch).members() {
                members.forget_changes();
            }
        }
    }

    /// Moves the switches back after a failed transaction. The nodes that it built must already be disconnected, so
    /// that no cycle can result.
    pub(super) fn restore_switches(&self) {
        if !usage::SWITCHES.is_used() {
            return self.restore_reads();
        }
        self.switches.planned.borrow_mut().clear();
        let nodes = self.nodes();
        let changed: Vec<_> = self.switches.changed.take().into_iter().map(|switch| nodes.take(switch)).collect();
        let running = || changed.iter().copied().filter(|switch| !switch.is(CANNOT_RUN));
        for switch in running() {
            if let Some(members) = switch.members() {
                self.plan_undoing(members);
                self.remove_leaving_members(members);
            }
            if let Some(link) = wanted_move(switch, When::Before) {
                self.detach(link.edge());
            }
        }
        // A computed cell and a switch may have swapped which reads which, so here too all edges are detached before
        // any is attached.
        self.restore_reads();
        for switch in running() {
            if let Some(members) = switch.members() {
                self.add_coming_members(members, Cutting::Forbidden);
            }
            if let Some(link) = wanted_move(switch, When::Before) {
                self.connect(link, Cutting::Forbidden);
            }
        }
        changed.iter().filter_map(|switch| switch.members()).for_each(|members| members.forget_changes());
    }
}
