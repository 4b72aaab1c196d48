//! What some edits of a table replaced: the old value and the old place of each row that they changed.
//!
//! A row's place is its *follower*, the row that came next before the first edit. By the time that a row is moved or
//! removed, another edit may have changed what follows it. So the old follower of such a neighbour is kept as well, for
//! as long as it differs from the present one. There are at most two of those for each changed row.

use std::mem;

use indexmap::{IndexMap, map::Entry};

use crate::{Key, Value};

pub(super) struct OldRows<K, V> {
    pub(super) rows: IndexMap<K, OldRow<K, V>>,
    /// The followers of rows that have not been moved themselves, but whose follower has changed. A `HashMap` would leak
    /// if dropping a key panicked.
    neighbours: IndexMap<K, Followers<K>>,
}

pub(super) struct OldRow<K, V> {
    pub(super) value: OldValue<V>,
    /// This is `Some` if the row was moved or removed. The inner value is `None` if it was the last row.
    pub(super) follower: Option<Option<K>>,
    /// Whether the row is still in the table after the edits.
    pub(super) remains: bool,
}

pub(super) enum OldValue<V> {
    /// The edits added the row.
    Absent,
    /// The edits only moved the row.
    Untouched,
    Was(V),
}

struct Followers<K> {
    old: Option<K>,
    new: Option<K>,
}

impl<K, V> Default for OldRows<K, V> {
    fn default() -> Self {
        Self { rows: IndexMap::new(), neighbours: IndexMap::new() }
    }
}

impl<K: Key, V: Value> OldRows<K, V> {
    pub(super) fn note_added(&mut self, key: &K) {
        let added = || OldRow { value: OldValue::Absent, follower: None, remains: true };
        match self.rows.entry(key.clone()) {
            Entry::Occupied(mut row) if !row.get().remains => row.get_mut().remains = true,
            // Something else has removed the row since an earlier edit, so that edit must not bring it back.
            Entry::Occupied(mut row) => _ = row.insert(added()),
            Entry::Vacant(place) => _ = place.insert(added()),
        }
        self.neighbours.swap_remove(key);
    }

    /// Records that a row's value is about to be replaced. `old` returns that value.
    pub(super) fn note_value(&mut self, key: &K, old: impl FnOnce() -> V) {
        let row = self.row(key);
        row.remains = true;
        if let OldValue::Untouched = row.value {
            row.value = OldValue::Was(old());
        }
    }

    /// Records that a row is about to leave its place in front of `follower`.
    pub(super) fn note_moved(&mut self, key: &K, follower: Option<&K>) {
        let earlier = self.neighbours.swap_remove(key);
        let row = self.row(key);
        if row.has_its_old_place() {
            row.follower = Some(earlier.map_or_else(|| follower.cloned(), |followers| followers.old));
        }
    }

    pub(super) fn note_removed(&mut self, key: &K, value: impl FnOnce() -> V, follower: Option<&K>) {
        self.note_value(key, value);
        self.note_moved(key, follower);
        self.row(key).remains = false;
    }

    /// Records that a row stays where it is, but that `new` will follow it in place of `old`.
    pub(super) fn note_follower(&mut self, key: &K, old: Option<&K>, new: Option<&K>) {
        if self.rows.get(key).is_none_or(OldRow::has_its_old_place) {
            let old = self.neighbours.swap_remove(key).map_or_else(|| old.cloned(), |followers| followers.old);
            if old.as_ref() != new {
                self.neighbours.insert(key.clone(), Followers { old, new: new.cloned() });
            }
        }
    }

    /// Merges in the record of later edits, as if they had been recorded here.
    pub(super) fn absorb(&mut self, later: &mut Self) {
        let Self { rows, neighbours } = mem::take(later);
        for (key, OldRow { value, follower, remains }) in rows {
            match value {
                OldValue::Absent => self.note_added(&key),
                OldValue::Untouched => {}
                OldValue::Was(value) => self.note_value(&key, || value),
            }
            if let Some(follower) = follower {
                self.note_moved(&key, follower.as_ref());
            }
            if !remains {
                self.row(&key).remains = false;
            }
        }
        for (key, Followers { old, new }) in neighbours {
            self.note_follower(&key, old.as_ref(), new.as_ref());
        }
    }

    /// The entry of a row that is in the table now, or has just been removed.
    fn row(&mut self, key: &K) -> &mut OldRow<K, V> {
        let unchanged = || OldRow { value: OldValue::Untouched, follower: None, remains: true };
        let index = self.rows.get_index_of(key).unwrap_or_else(|| self.rows.insert_full(key.clone(), unchanged()).0);
        let row = &mut self.rows[index];
        // Earlier edits added the row and removed it again, so something else has added this one.
        if matches!(row, OldRow { value: OldValue::Absent, remains: false, .. }) {
            *row = unchanged();
        }
        row
    }

    /// Each row that was moved or removed, with its old follower. A follower comes before the row that it followed, so
    /// that putting each in front of its follower, in this order, gives the old order back.
    pub(super) fn places(&self) -> Vec<(&K, Option<&K>)> {
        let (mut places, mut is_listed) = (Vec::new(), vec![false; self.rows.len()]);
        for first in 0..self.rows.len() {
            let (start, mut next) = (places.len(), Some(first));
            while let Some(index) = next.filter(|index| !is_listed[*index])
                && let Some((key, OldRow { follower: Some(follower), .. })) = self.rows.get_index(index)
            {
                is_listed[index] = true;
                places.push((key, follower.as_ref()));
                next = follower.as_ref().and_then(|follower| self.rows.get_index_of(follower));
            }
            places[start..].reverse();
        }
        places
    }
}

impl<K, V> OldRow<K, V> {
    fn has_its_old_place(&self) -> bool {
        self.follower.is_none() && !matches!(self.value, OldValue::Absent)
    }
}
