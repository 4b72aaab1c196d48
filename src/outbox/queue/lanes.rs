//! An index by entity, which finds the changes that conflict with a given one.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::{
    Key,
    capacity::Shrink,
    outbox::{ChangeId, content::Footprint},
};

/// For each entity, the changes that write it and those that need it.
///
/// An `IndexMap` appends a new lane next to the last one, which is usually still in the processor's cache.
pub(super) struct Lanes<K>(IndexMap<K, Lane>);

/// The changes that write one entity, and the changes that only need it.
#[derive(Default)]
struct Lane {
    writers: Ids,
    readers: Ids,
}

/// A sorted set that allocates nothing for a single id, since most entities have only one pending change.
#[derive(Default)]
struct Ids {
    /// The lowest id. It is `None` only if the set is empty.
    first: Option<ChangeId>,
    rest: BTreeSet<ChangeId>,
}

impl Ids {
    /// The id must not be in the set yet.
    fn insert(&mut self, id: ChangeId) {
        if let Some(first) = self.first {
            self.rest.insert(id.max(first));
        }
        self.first = Some(self.first.map_or(id, |first| id.min(first)));
    }

    fn remove(&mut self, id: ChangeId) {
        if self.first == Some(id) {
            self.first = self.rest.pop_first();
        } else {
            self.rest.remove(&id);
        }
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = ChangeId> {
        self.first.into_iter().chain(self.rest.iter().copied())
    }
}

impl<K: Key> Lanes<K> {
    pub(super) fn new() -> Self {
        Self(IndexMap::new())
    }

    pub(super) fn add(&mut self, id: ChangeId, footprint: &Footprint<K>) {
        for key in &footprint.writes {
            self.0.entry(key.clone()).or_default().writers.insert(id);
        }
        for key in &footprint.needs {
            self.0.entry(key.clone()).or_default().readers.insert(id);
        }
    }

    pub(super) fn remove(&mut self, id: ChangeId, footprint: &Footprint<K>) {
        for key in footprint.writes.iter().chain(&footprint.needs) {
            let Some(lane) = self.0.get_mut(key) else { continue };
            lane.writers.remove(id);
            lane.readers.remove(id);
            if lane.writers.first.is_none() && lane.readers.first.is_none() {
                self.0.swap_remove(key);
            }
        }
        self.0.shrink_if_sparse();
    }

    /// The changes that write an entity, oldest first.
    pub(super) fn writers(&self, key: &K) -> impl DoubleEndedIterator<Item = ChangeId> {
        self.0.get(key).into_iter().flat_map(|lane| lane.writers.iter())
    }

    /// Sets whose union is all the changes that conflict with this footprint.
    fn conflicts(&self, footprint: &Footprint<K>) -> impl Iterator<Item = &Ids> {
        let written = footprint.writes.iter().filter_map(|key| self.0.get(key));
        let needed = footprint.needs.iter().filter_map(|key| self.0.get(key));
        written.flat_map(|lane| [&lane.writers, &lane.readers]).chain(needed.map(|lane| &lane.writers))
    }

    pub(super) fn last_conflict(&self, footprint: &Footprint<K>) -> Option<ChangeId> {
        self.conflicts(footprint).filter_map(|ids| ids.iter().next_back()).max()
    }

    pub(super) fn has_earlier_conflict(&self, id: ChangeId, footprint: &Footprint<K>) -> bool {
        self.conflicts(footprint).filter_map(|ids| ids.first).any(|first| first < id)
    }

    /// The changes after `id` that conflict with this footprint, oldest first.
    pub(super) fn later_conflicts(&self, id: ChangeId, footprint: &Footprint<K>) -> Vec<ChangeId> {
        in_order(self.conflicts(footprint).flat_map(Ids::iter).filter(|other| *other > id).collect())
    }

    /// The changes that may have been unblocked by removing a change with this footprint, oldest first.
    pub(super) fn successors(&self, footprint: &Footprint<K>) -> Vec<ChangeId> {
        let mut ids = Vec::new();
        for lane in footprint.writes.iter().filter_map(|key| self.0.get(key)) {
            let writer = lane.writers.first;
            ids.extend(lane.readers.iter().take_while(|reader| writer.is_none_or(|writer| *reader < writer)));
            ids.extend(writer);
        }
        ids.extend(footprint.needs.iter().filter_map(|key| self.writers(key).next()));
        in_order(ids)
    }
}

pub(super) fn in_order(mut ids: Vec<ChangeId>) -> Vec<ChangeId> {
    ids.sort_unstable();
    ids.dedup();
    ids
}
