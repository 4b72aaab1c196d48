//! The containers that tables are made of. They do not depend on the engine's nodes.
//!
//! A row has a *slot*: a small number that its source gives it, and that it keeps in every table derived from that
//! source. So only a source hashes keys, and a filter or a sort copies no value.
//!
//! A container is edited in place, and has two *versions*: it can be read as it was [`Before`](When::Before) the open
//! transaction, or as it is [`After`](When::After) it. To *settle* a container is to keep one version, so it means
//! either commit or rollback. Settling runs no user code. The values that it discards wait in a list called the
//! *trash*, and are dropped when that is safe.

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
pub(super) use sequence::{CACHED, Cursor, Sequence, Spot};
pub(super) use slot_map::SlotMap;
pub(super) use slot_set::{SlotSet, filter_word, slots_in_word};

pub(super) use crate::capacity::recycle;
use crate::engine::When;

pub(super) type Slot = u32;

/// The index of a version in an array that has both.
#[inline]
pub(super) fn side(when: When) -> usize {
    usize::from(when == When::After)
}

/// Empties a list of the user's values inside `owner`. Their destructors may read the table, so `owner` is not borrowed
/// while they run.
#[inline]
pub(super) fn drop_unborrowed<O, T>(owner: &RefCell<O>, list: impl Fn(&mut O) -> &mut Vec<T>) {
    if !list(&mut owner.borrow_mut()).is_empty() {
        let mut taken = mem::take(list(&mut owner.borrow_mut()));
        recycle(&mut taken);
        *list(&mut owner.borrow_mut()) = taken;
    }
}

/// Expands a 32-bit hash to the 64 bits that a hash table uses.
#[inline]
pub(super) fn spread(bits: u32) -> u64 {
    let product = u64::from(bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}
