//! The map between keys and slots.

use std::{
    borrow::Borrow,
    cell::RefCell,
    hash::{BuildHasher, Hash, RandomState},
    hint::black_box,
    mem,
    num::NonZeroU32,
};

use hashbrown::HashTable;

use super::{Slot, SlotMap, drop_unborrowed, spread};
use crate::capacity::{RECYCLED_ENTRIES, smaller_capacity};

/// This map has only one version: a key keeps its slot for as long as either version of the table has its row.
pub(in crate::table) struct Keys<K> {
    hasher: RandomState,
    /// Each key is stored with its hash, so that neither growing nor removing runs user code. A hash is never
    /// zero, so a vacant slot needs no extra byte.
    by_slot: SlotMap<(K, NonZeroU32)>,
    by_hash: HashTable<Slot>,
    /// The slots that have been freed.
    vacant: Vec<Slot>,
    /// The position at which the search for a free slot continues when `vacant` is empty.
    next: Slot,
    trash: Vec<K>,
}

impl<K> Default for Keys<K> {
    fn default() -> Self {
        Self::with_hasher(RandomState::new())
    }
}

impl<K> Keys<K> {
    fn with_hasher(hasher: RandomState) -> Self {
        let (by_slot, by_hash) = (SlotMap::default(), HashTable::new());
        Self { hasher, by_slot, by_hash, vacant: Vec::new(), next: 0, trash: Vec::new() }
    }

    #[inline]
    pub(in crate::table) fn at(&self, slot: Slot) -> &K {
        &self.by_slot.get(slot).expect("a row has no key").0
    }

    /// The keys and their hashes as a slice indexed by slot, or `None` if they are not stored in a single array.
    #[inline]
    pub(in crate::table) fn as_array(&self) -> Option<&[Option<(K, NonZeroU32)>]> {
        self.by_slot.as_array()
    }

    pub(in crate::table) fn len(&self) -> usize {
        self.by_slot.len()
    }

    pub(in crate::table) fn slots(&self) -> impl Iterator<Item = Slot> {
        self.by_slot.iter().map(|(slot, _)| slot)
    }

    #[inline]
    pub(in crate::table) fn hash_at(&self, slot: Slot) -> u32 {
        stored_hash(&self.by_slot, slot)
    }

    #[inline]
    pub(in crate::table) fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> u32 {
        (self.hasher.hash_one(key) as u32).max(1)
    }

    #[inline]
    pub(in crate::table) fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<Slot>
    where
        K: Borrow<Q>,
    {
        self.find_hashed(self.hash(key), key)
    }

    #[inline]
    pub(in crate::table) fn find_hashed<Q: Eq + ?Sized>(&self, hash: u32, key: &Q) -> Option<Slot>
    where
        K: Borrow<Q>,
    {
        self.by_hash.find(spread(hash), |slot| self.at(*slot).borrow() == key).copied()
    }

    /// Returns the key's slot, and assigns one if it has none. `keys` is never mutably borrowed while user code runs.
    #[inline]
    pub(in crate::table) fn find_or_add(keys: &RefCell<Self>, key: K) -> Slot
    where
        K: Hash + Eq,
    {
        let hash = keys.borrow().hash(&key);
        Self::find_or_add_hashed(keys, hash, key)
    }

    #[inline]
    pub(in crate::table) fn find_or_add_hashed(keys: &RefCell<Self>, hash: u32, key: K) -> Slot
    where
        K: Eq,
    {
        let known = keys.borrow().find_hashed(hash, &key);
        known.unwrap_or_else(|| keys.borrow_mut().add(key, hash))
    }

    /// Loads the part of the index that a hash leads to into the cache, and returns the slot that the key probably has.
    #[inline]
    pub(in crate::table) fn prefetch(&self, hash: u32) -> Option<Slot> {
        black_box(self.by_hash.find(spread(hash), |_| true).copied())
    }

    #[inline]
    fn add(&mut self, key: K, hash: u32) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            let slot = (self.next..Slot::MAX).find(|slot| self.by_slot.get(*slot).is_none());
            let slot = slot.expect("a table has more than 4,294,967,295 rows");
            self.next = slot + 1;
            slot
        });
        self.put(slot, key, hash);
        slot
    }

    #[inline]
    fn put(&mut self, slot: Slot, key: K, hash: u32) {
        self.by_slot.insert(slot, (key, NonZeroU32::new(hash).expect("a hash is zero")));
        self.by_hash.insert_unique(spread(hash), slot, |slot| spread(stored_hash(&self.by_slot, *slot)));
    }

    pub(in crate::table) fn reserve(&mut self, more: usize) {
        self.by_slot.reserve(more, self.by_slot.len() + more);
        self.by_hash.reserve(more, |slot| spread(stored_hash(&self.by_slot, *slot)));
    }

    /// Frees a slot, if it is taken.
    pub(in crate::table) fn remove(&mut self, slot: Slot) -> Option<K> {
        let (key, hash) = self.by_slot.remove(slot)?;
        self.by_hash.find_entry(spread(hash.get()), |other| *other == slot).expect("a key is not indexed").remove();
        if slot < self.next {
            self.vacant.push(slot);
        }
        if self.vacant.len() > 8 * self.by_slot.len() + RECYCLED_ENTRIES {
            (self.vacant, self.next) = (Vec::new(), 0);
        }
        if let Some(capacity) = smaller_capacity::<Slot>(self.by_slot.len(), self.by_hash.capacity()) {
            self.by_hash.shrink_to(capacity, |slot| spread(stored_hash(&self.by_slot, *slot)));
        }
        Some(key)
    }

    /// Frees a slot, and keeps its key as trash.
    pub(in crate::table) fn release(&mut self, slot: Slot) {
        let key = self.remove(slot);
        if mem::needs_drop::<K>() {
            self.trash.extend(key);
        }
    }

    #[inline]
    pub(in crate::table) fn empty_trash(keys: &RefCell<Self>) {
        drop_unborrowed(keys, |keys| &mut keys.trash);
    }

    /// Copies some of the keys, with the same slots and hashes. No keys may be added to the copy.
    pub(in crate::table) fn copy_of(&self, slots: &[Slot]) -> Self
    where
        K: Clone,
    {
        let mut copy = Self::with_hasher(self.hasher.clone());
        slots.iter().for_each(|slot| copy.put(*slot, self.at(*slot).clone(), self.hash_at(*slot)));
        copy
    }
}

#[inline]
fn stored_hash<K>(by_slot: &SlotMap<(K, NonZeroU32)>, slot: Slot) -> u32 {
    by_slot.get(slot).expect("a row has no key").1.get()
}
