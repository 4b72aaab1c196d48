//! A join whose set of inputs changes. It learns which inputs fired without looking at the others.
//!
//! Its operator asks for changes in [`Operator::rewire`](super::Operator::rewire), and `switch.rs` says when they are
//! made. Like a switch's moving edge, a member is never an inner edge of a cycle.

use std::{cmp::Reverse, mem};

use indexmap::IndexMap;

use super::{
    Core, Handle, When,
    node::flag,
    rank::Cutting,
    raw::{Edge, InputSet, Members, NodeRef},
};
use crate::{capacity::Shrink, platform::usage};

/// Maps each tag to a source, or to `None` for no input.
type SourcesByTag = IndexMap<usize, Option<NodeRef>>;

/// What the open transaction has done to a set.
#[derive(Default)]
pub(crate) struct SetChanges {
    /// Whether the operator has supplied its first set of inputs. Only this field outlasts the transaction.
    has_started: bool,
    /// Whether the operator's `rewire` is running.
    is_asked: bool,
    /// Whether the node is among the transaction's changed switches.
    is_noted: bool,
    /// The changes that the operator has requested and that have not been made yet.
    wanted: SourcesByTag,
    /// The sources that the changed tags had before the transaction.
    before: SourcesByTag,
    /// The tags whose sources have fired. A tag may be listed twice, or may have been given another source since.
    fired: Vec<usize>,
}

impl<T> InputSet<T> {
    /// Makes `source` the input with this tag, in place of any other. It may only be called in `rewire`. Reports misuse
    /// if `source` belongs to another graph.
    pub(crate) fn insert(&self, tag: usize, source: &Handle<T>) {
        self.want(tag, Some(self.untyped().owner().peer(source.as_any()).to_ref()));
    }

    /// Removes the input with this tag. It may only be called in `rewire`.
    pub(crate) fn remove(&self, tag: usize) {
        self.want(tag, None);
    }

    fn want(&self, tag: usize, source: Option<NodeRef>) {
        let mut changes = self.untyped().changes.borrow_mut();
        assert!(changes.is_asked, "a set of inputs changes only in `rewire`");
        changes.wanted.insert(tag, source);
    }

    /// The inputs that have fired so far in the open transaction, by ascending tag.
    pub(crate) fn fired(&self) -> Vec<(usize, &T)> {
        let tags = &mut self.untyped().changes.borrow_mut().fired;
        tags.sort_unstable();
        tags.dedup();
        tags.iter().filter_map(|&tag| Some((tag, self.source(tag)?.fired()?))).collect()
    }

    /// `None` if there is no such input, or it is a cell that has no value.
    pub(crate) fn value(&self, tag: usize, when: When) -> Option<&T> {
        self.source(tag)?.value(when)
    }
}

impl Members {
    pub(super) fn forget_changes(&self) {
        let mut changes = self.changes.borrow_mut();
        let mut fired = mem::take(&mut changes.fired);
        fired.clear();
        fired.shrink_if_sparse();
        *changes = SetChanges { has_started: changes.has_started, fired, ..SetChanges::default() };
    }

    pub(super) fn check(&self) {
        let SetChanges { has_started, is_asked, is_noted, wanted, before, fired } = &*self.changes.borrow();
        assert!(*has_started && !is_asked && !is_noted && wanted.is_empty() && before.is_empty() && fired.is_empty());
        self.each_edge(&mut |edge| assert!(edge.source().is_some(), "a member has a source"));
    }
}

impl Core {
    /// Makes sure that the set's record of changes is cleared when the open transaction ends.
    fn note_changed_set(&self, members: &Members) {
        if self.transaction.is_open() && !mem::replace(&mut members.changes.borrow_mut().is_noted, true) {
            self.note_changed_switch(members.owner());
        }
    }

    pub(super) fn member_fired(&self, edge: Edge<'_>) {
        usage::SWITCHES.assert_used();
        if let Some((members, tag)) = edge.target().members().zip(edge.tag()) {
            self.note_changed_set(members);
            members.changes.borrow_mut().fired.push(tag);
            self.enqueue(edge.target());
        }
    }

    /// Asks a new operator for its first set of inputs, and returns whether it has supplied one.
    pub(super) fn start_set(&self, members: &Members) -> bool {
        if members.changes.borrow().has_started {
            return true;
        }
        let has_started = self.ask_operator(members, When::Before);
        members.changes.borrow_mut().has_started = has_started;
        self.remove_leaving_members(members);
        self.add_coming_members(members, Cutting::Forbidden);
        // A failed transaction disconnects the nodes that it started, so there is nothing to undo.
        members.changes.borrow_mut().before = SourcesByTag::new();
        has_started
    }

    pub(super) fn ask_for_set_changes(&self, members: &Members) {
        self.note_changed_set(members);
        self.regions.enter_region_of(members.owner());
        self.ask_operator(members, When::After);
        self.open_loops.require_all_closed();
    }

    fn ask_operator(&self, members: &Members, when: When) -> bool {
        /// Clears `is_asked` when `rewire` returns or panics. After a panic it also drops the requested changes, which
        /// refer to nodes. The second field says whether `rewire` returned.
        struct Asking<'a>(&'a Members, bool);
        impl Drop for Asking<'_> {
            fn drop(&mut self) {
                let mut changes = self.0.changes.borrow_mut();
                changes.is_asked = false;
                if !self.1 {
                    changes.wanted.clear();
                }
            }
        }
        members.changes.borrow_mut().is_asked = true;
        let mut asking = Asking(members, false);
        let answer = members.owner().call_rewire(when);
        asking.1 = true;
        answer
    }

    /// Removes a member, and records the source that its tag had before the transaction.
    fn remove_member(&self, members: &Members, tag: usize) {
        let source = members.remove(tag);
        members.changes.borrow_mut().before.entry(tag).or_insert_with(|| source.map(|source| source.to_ref()));
        if let Some(source) = source {
            self.release(source);
            self.garbage.note_removed_member();
        }
    }

    /// Removes a member for now. It is put back together with the operator's next changes.
    pub(super) fn cut_member(&self, members: &Members, tag: usize) {
        self.note_changed_set(members);
        let source = members.edge(tag).and_then(Edge::source);
        self.remove_member(members, tag);
        members.changes.borrow_mut().wanted.insert(tag, source.map(|source| source.to_ref()));
    }

    /// Makes the first half of the requested changes, by removing members. Afterwards `wanted` holds only the members
    /// to add.
    pub(super) fn remove_leaving_members(&self, members: &Members) {
        let (nodes, mut wanted) = (self.nodes(), mem::take(&mut members.changes.borrow_mut().wanted));
        wanted.retain(|&tag, source| {
            let changes = members.edge(tag).and_then(Edge::source) != source.as_ref().map(|source| nodes.get(source));
            if changes {
                self.remove_member(members, tag);
            }
            changes && source.is_some()
        });
        members.changes.borrow_mut().wanted = wanted;
    }

    /// Makes the second half of the requested changes, by adding members. Reports misuse if one closes an instantaneous
    /// cycle.
    pub(super) fn add_coming_members(&self, members: &Members, cutting: Cutting) {
        let (nodes, wanted) = (self.nodes(), mem::take(&mut members.changes.borrow_mut().wanted));
        let mut coming: Vec<_> =
            wanted.into_iter().filter_map(|(tag, source)| Some((tag, nodes.take(source?)))).collect();
        // The source of highest rank comes first, so that ranks are raised only once.
        coming.sort_by_key(|(_, source)| Reverse(source.rank.get()));
        for (tag, source) in coming {
            self.prepare_edge(source, members.owner(), cutting);
            let edge = members.attach(tag, source);
            // A member that is added at the end of the transaction misses that transaction, unless the node is just
            // starting.
            if cutting == Cutting::Allowed || members.owner().is(flag::STARTING) {
                self.catch_up(edge);
            }
        }
    }

    /// Requests the changes that restore the set as it was before the transaction.
    pub(super) fn plan_undoing(&self, members: &Members) {
        let changes = &mut *members.changes.borrow_mut();
        changes.wanted = mem::take(&mut changes.before);
    }
}
