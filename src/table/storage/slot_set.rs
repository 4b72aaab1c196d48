//! A set of slots, stored as bits.

use std::num::NonZeroU64;

use super::{Slot, SlotMap};

/// A word holds the bits of 64 consecutive slots. Empty words are not stored, so a small set takes little memory,
/// however high its slots are.
#[derive(Clone, Default)]
pub(in crate::table) struct SlotSet {
    words: SlotMap<NonZeroU64>,
    len: usize,
}

impl SlotSet {
    #[inline]
    pub(in crate::table) fn len(&self) -> usize {
        self.len
    }

    /// Whether the set is large, and has so few of the slots in its range that reading their rows would mostly miss the
    /// cache.
    pub(in crate::table) fn is_scattered(&self) -> bool {
        self.words.len() > 256 && self.len < 24 * self.words.len()
    }

    /// The bits of the slots from `64 * index` on.
    #[inline]
    pub(in crate::table) fn word(&self, index: u32) -> u64 {
        self.words.get(index).map_or(0, |word| word.get())
    }

    /// Each word that is not empty, with its index.
    #[inline]
    pub(in crate::table) fn words(&self) -> impl Iterator<Item = (u32, u64)> {
        self.words.iter().map(|(index, word)| (index, word.get()))
    }

    #[inline]
    pub(in crate::table) fn update_word(&mut self, index: u32, update: impl FnOnce(u64) -> u64) {
        let old = self.word(index);
        let new = update(old);
        self.words.set(index, NonZeroU64::new(new));
        self.len = self.len + new.count_ones() as usize - old.count_ones() as usize;
    }

    #[inline]
    pub(in crate::table) fn contains(&self, slot: Slot) -> bool {
        self.word(slot / 64) >> (slot % 64) & 1 == 1
    }

    /// Copies the slots of `run` that are in this set to the start of `out`, and returns how many there are. `out` must
    /// have room for one more than that.
    #[inline]
    pub(in crate::table) fn copy_members(&self, run: &[Slot], out: &mut [Slot]) -> usize {
        // Every slot is written, and then kept or overwritten, since a branch on its bit would be unpredictable.
        #[inline(always)]
        fn copy(run: &[Slot], out: &mut [Slot], word: impl Fn(u32) -> u64) -> usize {
            run.iter().fold(0, |len, &slot| {
                out[len] = slot;
                len + (word(slot / 64) >> (slot % 64) & 1) as usize
            })
        }
        match self.words.as_array() {
            Some(words) => {
                copy(run, out, |index| words.get(index as usize).map_or(0, |word| word.map_or(0, NonZeroU64::get)))
            }
            None => copy(run, out, |index| self.word(index)),
        }
    }

    /// Inserts the slot or removes it.
    #[inline]
    pub(in crate::table) fn set(&mut self, slot: Slot, is_member: bool) {
        let (old, bit) = (self.word(slot / 64), 1 << (slot % 64));
        if (old & bit != 0) != is_member {
            self.words.set(slot / 64, NonZeroU64::new(old ^ bit));
            self.len = if is_member { self.len + 1 } else { self.len - 1 };
        }
    }

    /// The slots, in a repeatable order.
    #[inline]
    pub(in crate::table) fn iter(&self) -> impl Iterator<Item = Slot> {
        self.words().flat_map(|(index, word)| slots_in_word(index, word))
    }

    /// The set of the slots that `keep` accepts. There is no branch on its answers, which are often unpredictable.
    #[inline]
    pub(in crate::table) fn filtered(&self, mut keep: impl FnMut(Slot) -> bool) -> Self {
        self.map_words(|index, word| filter_word(index, word, &mut keep))
    }

    /// The set in which each word that is not empty is replaced by what `f` returns for its index and its bits.
    #[inline]
    pub(in crate::table) fn map_words(&self, mut f: impl FnMut(u32, u64) -> u64) -> Self {
        let mut mapped = Self::default();
        for (index, word) in self.words() {
            let word = f(index, word);
            mapped.update_word(index, |_| word);
        }
        mapped
    }

    /// Removes the slots of `other`, in time proportional to the size of `other`.
    pub(in crate::table) fn subtract(&mut self, other: &Self) {
        for (index, removed) in other.words() {
            self.update_word(index, |word| word & !removed);
        }
    }
}

/// This is fastest for slots that come in ascending order.
impl FromIterator<Slot> for SlotSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        let (index, bits) = slots.into_iter().fold((0, 0), |(index, bits), slot| {
            if slot / 64 == index {
                return (index, bits | 1 << (slot % 64));
            }
            set.update_word(index, |word| word | bits);
            (slot / 64, 1 << (slot % 64))
        });
        set.update_word(index, |word| word | bits);
        set
    }
}

/// Clears the bits of the word at `index` whose slots `keep` refuses.
#[inline]
pub(in crate::table) fn filter_word(index: u32, word: u64, mut keep: impl FnMut(Slot) -> bool) -> u64 {
    slots_in_word(index, word).fold(0, |kept, slot| kept | u64::from(keep(slot)) << (slot % 64))
}

/// The slots whose bits are set in the word at `index`, in ascending order.
#[inline]
pub(in crate::table) fn slots_in_word(index: u32, mut word: u64) -> impl Iterator<Item = Slot> {
    (0..word.count_ones()).map(move |_| {
        let bit = word.trailing_zeros();
        word &= word - 1;
        index * 64 + bit
    })
}
