//! The pages of one list, as an immutable value.

use std::{
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use indexmap::IndexSet;

use super::{Extent, Page};
use crate::{Key, Value, sync::Mutex, table::Edit};

/// The loaded pages of a list. Cloning it copies no row.
#[derive(Clone)]
pub(super) struct Listing<J, V, C> {
    pages: Vec<Arc<Page<J, V, C>>>,
    has_more: bool,
    /// How many different keys the pages have.
    rows: usize,
    /// The first `rows` items of this set are the hashes of those keys. Longer versions of the list share the set, so
    /// that adding a page does not copy it. Two keys with the same hash count as one, which at worst fetches a page
    /// early.
    seen: Arc<Mutex<IndexSet<u64>>>,
    hasher: RandomState,
}

impl<J: Key, V: Value + PartialEq, C: Value + PartialEq> Listing<J, V, C> {
    pub(super) fn new() -> Self {
        Self { pages: Vec::new(), has_more: true, rows: 0, seen: Arc::default(), hasher: RandomState::new() }
    }

    /// Returns this list with one more page. `self` must be the longest version that is still in use.
    pub(super) fn with(&self, page: Arc<Page<J, V, C>>) -> Self {
        let has_more = page.next.is_some() && self.pages.iter().all(|earlier| earlier.next != page.next);
        let hashes: Vec<u64> = page.rows.iter().map(|(key, _)| self.hasher.hash_one(key)).collect();
        let mut seen = self.seen.lock();
        // Any further hashes are from a page whose transaction was rolled back.
        seen.truncate(self.rows);
        seen.extend(hashes);
        let pages = self.pages.iter().cloned().chain([page]).collect();
        Self { pages, has_more, rows: seen.len(), seen: self.seen.clone(), hasher: self.hasher.clone() }
    }

    pub(super) fn extent(&self) -> Extent {
        Extent { pages: self.pages.len(), has_more: self.has_more }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn cursor(&self) -> Option<&C> {
        self.pages.last()?.next.as_ref()
    }

    /// Returns the edit that turns the rows of `before` into those of `after`, or `None` if they are the same list.
    pub(super) fn edit(before: Option<&Self>, after: Option<&Self>) -> Option<Edit<J, V>> {
        let [old, new] = [before, after].map(|listing| listing.map_or(&[][..], |listing| &listing.pages));
        let rows = |pages: &[Arc<Page<J, V, C>>]| pages.iter().flat_map(|page| page.rows.clone()).collect::<Vec<_>>();
        let only_adds = old.last().is_none_or(|last| new.get(old.len() - 1).is_some_and(|it| Arc::ptr_eq(it, last)));
        match only_adds {
            true => (new.len() > old.len()).then(|| Edit::new().extend(rows(&new[old.len()..]))),
            false => Some(Edit::new().replace(rows(new))),
        }
    }
}
