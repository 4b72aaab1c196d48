//! The containers that tables are made of. They know nothing of nodes.
//!
//! A row has a *slot*: a small number that its source gives it, and that it keeps in every table derived from that
//! source. So only a source hashes keys, and a filter or a sort copies no value.
//!
//! A container is edited in place, and can be read as it was [`Before`](When::Before) the open instant or as it is
//! [`After`](When::After) it. To *settle* it is to keep one of the two versions, which runs no user code: what is
//! displaced waits as *trash*, to be dropped when that is safe.

mod bags;
mod column;
mod grouping;
mod journal;
mod keys;
mod sequence;
mod slot_map;
mod slot_set;

use std::{cell::RefCell, mem};

pub(super) use bags::{Above, Bags};
pub(super) use column::Column;
pub(super) use grouping::Grouping;
pub(super) use journal::Journal;
pub(super) use keys::Keys;
pub(super) use sequence::{Cursor, Sequence, Spot};
pub(super) use slot_map::SlotMap;
pub(super) use slot_set::{SlotSet, slots_in_word};

pub(super) use crate::capacity::recycle;
use crate::engine::When;

pub(super) type Slot = u32;

/// A version's place in an array that has both.
#[inline]
pub(super) fn side(when: When) -> usize {
    usize::from(when == When::After)
}

/// `Vec::retain` with no branch on the answers, for those that a processor cannot guess, such as a filter's.
#[inline]
pub(super) fn retain_unguessable(slots: &mut Vec<Slot>, mut keep: impl FnMut(Slot) -> bool) {
    let mut kept = 0;
    for index in 0..slots.len() {
        slots[kept] = slots[index];
        kept += usize::from(keep(slots[index]));
    }
    slots.truncate(kept);
}

/// Empties a list of the user's values inside `owner`, which is not borrowed while they are dropped.
#[inline]
pub(super) fn drop_unborrowed<O, T>(owner: &RefCell<O>, list: impl Fn(&mut O) -> &mut Vec<T>) {
    if !list(&mut owner.borrow_mut()).is_empty() {
        let mut taken = mem::take(list(&mut owner.borrow_mut()));
        recycle(&mut taken);
        *list(&mut owner.borrow_mut()) = taken;
    }
}

/// Spreads 32 bits over the 64 that a hash table looks at.
#[inline]
fn spread(bits: u32) -> u64 {
    let product = u64::from(bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}
