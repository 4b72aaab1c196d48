//! A map whose keys are slots. It is an array while most slots are in use, and a hash table while few are.

use std::mem;

use hashbrown::{HashTable, hash_table::Entry};

use super::{Slot, spread};
use crate::capacity::smaller_capacity;

/// The memory of this map is proportional to its number of entries, so a window of a large table stays small.
#[derive(Clone)]
pub(in crate::table) struct SlotMap<T> {
    /// At most one of these two is in use.
    dense: Vec<Option<T>>,
    sparse: HashTable<(Slot, T)>,
    len: usize,
    /// A number that is greater than every slot in `sparse`.
    span: usize,
}

/// A hash table with fewer entries than this is not turned into an array, so that a small map does not keep changing
/// its form.
const FEW: usize = 64;

impl<T> Default for SlotMap<T> {
    fn default() -> Self {
        Self { dense: Vec::new(), sparse: HashTable::new(), len: 0, span: 0 }
    }
}

/// The values are dropped in a vector, because a hash table would leak the others if dropping one of them panicked.
impl<T> Drop for SlotMap<T> {
    fn drop(&mut self) {
        if mem::needs_drop::<T>() {
            drop(Vec::from_iter(self.sparse.drain()));
        }
    }
}

impl<T> SlotMap<T> {
    /// An array of up to this length is so small that it is worth having for any number of entries.
    const SHORT_ARRAY: usize = 256 / size_of::<Option<T>>();

    /// The longest array that is worth allocating for `len` entries. An existing array is kept until it is about four
    /// times as long.
    fn longest_array(len: usize) -> usize {
        len.saturating_mul(3 * (size_of::<T>() + 8) / size_of::<Option<T>>().max(1))
    }

    #[inline]
    pub(in crate::table) fn len(&self) -> usize {
        self.len
    }

    /// Makes room for `more` entries, with slots below `span`.
    pub(in crate::table) fn reserve(&mut self, more: usize, span: usize) {
        let (len, span) = (self.len + more, span.max(self.span));
        if len > FEW && span > self.dense.len() && span <= Self::longest_array(len) {
            self.make_dense(span);
        }
    }

    #[inline]
    pub(in crate::table) fn get(&self, slot: Slot) -> Option<&T> {
        match self.dense.get(slot as usize) {
            Some(entry) => entry.as_ref(),
            None => self.get_outside_array(slot),
        }
    }

    /// This is a call, so that code which reads an array stays small.
    #[inline(never)]
    fn get_outside_array(&self, slot: Slot) -> Option<&T> {
        self.sparse.find(spread(slot), |entry| entry.0 == slot).map(|entry| &entry.1)
    }

    /// The entries, indexed by slot, if the map is an array.
    #[inline]
    pub(in crate::table) fn as_array(&self) -> Option<&[Option<T>]> {
        (!self.dense.is_empty()).then_some(&self.dense)
    }

    #[inline]
    pub(in crate::table) fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        match self.dense.get_mut(slot as usize) {
            Some(entry) => entry.as_mut(),
            None => self.sparse.find_mut(spread(slot), |entry| entry.0 == slot).map(|entry| &mut entry.1),
        }
    }

    #[inline]
    pub(in crate::table) fn insert(&mut self, slot: Slot, value: T) -> Option<T> {
        let old = match self.dense.get_mut(slot as usize) {
            Some(entry) => entry.replace(value),
            None => self.insert_outside_array(slot, value),
        };
        self.len += usize::from(old.is_none());
        old
    }

    #[inline(never)]
    fn insert_outside_array(&mut self, slot: Slot, value: T) -> Option<T> {
        let (span, longest) = (self.span.max(slot as usize + 1), Self::longest_array(self.len));
        let is_dense = !self.dense.is_empty();
        let is_worth_it = if is_dense { span / 4 <= longest } else { self.len > FEW && span <= longest };
        if is_worth_it || span <= Self::SHORT_ARRAY {
            // Growing by an eighth, not by doubling, keeps a large table's memory close to its need.
            self.make_dense((span + span / 8).next_multiple_of(4));
            return self.dense[slot as usize].replace(value);
        }
        if is_dense {
            self.make_sparse();
        }
        self.span = self.span.max(span);
        match self.sparse.entry(spread(slot), |entry| entry.0 == slot, |entry| spread(entry.0)) {
            Entry::Occupied(entry) => Some(mem::replace(&mut entry.into_mut().1, value)),
            Entry::Vacant(entry) => {
                entry.insert((slot, value));
                None
            }
        }
    }

    #[inline]
    pub(in crate::table) fn remove(&mut self, slot: Slot) -> Option<T> {
        let Some(entry) = self.dense.get_mut(slot as usize) else { return self.remove_outside_array(slot) };
        let old = entry.take()?;
        self.len -= 1;
        if self.len < self.dense.len() / 4
            && self.dense.len() / 5 > Self::longest_array(self.len).max(Self::SHORT_ARRAY / 2)
        {
            self.make_sparse();
        }
        Some(old)
    }

    #[inline(never)]
    fn remove_outside_array(&mut self, slot: Slot) -> Option<T> {
        let ((_, old), _) = self.sparse.find_entry(spread(slot), |entry| entry.0 == slot).ok()?.remove();
        self.len -= 1;
        if let Some(capacity) = smaller_capacity::<(Slot, T)>(self.len + FEW, self.sparse.capacity()) {
            self.sparse.shrink_to(capacity, |entry| spread(entry.0));
        }
        Some(old)
    }

    /// Inserts `value`, or removes the entry if `value` is `None`.
    #[inline]
    pub(in crate::table) fn set(&mut self, slot: Slot, value: Option<T>) -> Option<T> {
        match value {
            Some(value) => self.insert(slot, value),
            None => self.remove(slot),
        }
    }

    /// Removes all entries. It keeps the memory only if that is small.
    #[inline]
    pub(in crate::table) fn clear(&mut self) {
        if self.len > 0 {
            self.clear_entries();
        }
    }

    #[inline(never)]
    fn clear_entries(&mut self) {
        if self.dense.len() > 2 * Self::SHORT_ARRAY || self.sparse.capacity() > 8 * FEW {
            *self = Self::default();
        } else {
            self.dense.clear();
            self.sparse.clear();
            (self.len, self.span) = (0, 0);
        }
    }

    /// The entries, in a repeatable order: it depends only on the calls that have been made.
    pub(in crate::table) fn iter(&self) -> impl Iterator<Item = (Slot, &T)> {
        let dense = self.dense.iter().enumerate().filter_map(|(slot, entry)| Some((slot as Slot, entry.as_ref()?)));
        dense.chain(self.sparse.iter().map(|(slot, value)| (*slot, value)))
    }

    #[cold]
    fn make_dense(&mut self, span: usize) {
        self.dense.reserve_exact(span - self.dense.len());
        self.dense.resize_with(span, || None);
        for (slot, value) in mem::take(&mut self.sparse) {
            self.dense[slot as usize] = Some(value);
        }
        self.span = 0;
    }

    #[cold]
    fn make_sparse(&mut self) {
        self.sparse = HashTable::with_capacity(self.len);
        for (slot, entry) in mem::take(&mut self.dense).into_iter().enumerate() {
            if let Some(value) = entry {
                self.sparse.insert_unique(spread(slot as Slot), (slot as Slot, value), |entry| spread(entry.0));
                self.span = slot + 1;
            }
        }
    }
}
