//! The loop in which a filter tests many rows. A key in a search box spends most of its time here.

use std::hint::black_box;

use super::View;
use crate::{
    engine::When,
    table::storage::{Slot, SlotSet, filter_word, slots_in_word},
};

/// The rows of this many words of a scattered set are loaded into the cache together.
const PREFETCHED_WORDS: usize = 16;

impl<K, V> View<'_, K, V> {
    /// The rows among `slots` for which `keep` returns true.
    #[inline]
    pub(in crate::table) fn select(&self, slots: &SlotSet, when: When, keep: impl Fn(&K, &V) -> bool) -> SlotSet {
        // A large table stores its rows in arrays, and reading those directly is about twice as fast.
        let (Some(keys), Some(values), Some(first)) =
            (self.keys.as_array(), self.values.as_array(when), slots.iter().next())
        else {
            return slots.filtered(|slot| keep(self.keys.at(slot), self.values.at(slot, when)));
        };
        // Every slot has a key and a value, so these fallbacks are never used. Unlike a panic, a fallback has no side
        // effect. So if `keep` ignores the keys, the compiler does not load them at all.
        let (any_key, any_value) = self.row(first, when);
        let keeps = |key: &Option<(K, _)>, value: &Option<V>| {
            debug_assert!(key.is_some() && value.is_some(), "a row has a key and a value");
            keep(key.as_ref().map_or(any_key, |(key, _)| key), value.as_ref().unwrap_or(any_value))
        };

        let is_scattered = slots.is_scattered();
        let mut ahead = slots.words();
        let mut words_done = 0;
        slots.map_words(|index, word| {
            if is_scattered && words_done % PREFETCHED_WORDS == 0 {
                let batch = ahead.by_ref().take(PREFETCHED_WORDS).flat_map(|(index, word)| slots_in_word(index, word));
                black_box(batch.filter(|slot| values[*slot as usize].is_some()).count());
            }
            words_done += 1;
            if word != u64::MAX {
                return filter_word(index, word, |slot: Slot| keeps(&keys[slot as usize], &values[slot as usize]));
            }
            let start = index as usize * 64;
            let rows = keys[start..start + 64].iter().zip(&values[start..start + 64]);
            rows.enumerate().fold(0, |kept, (bit, (key, value))| kept | u64::from(keeps(key, value)) << bit)
        })
    }
}
