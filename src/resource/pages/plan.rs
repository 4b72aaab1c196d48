//! Decides which page is fetched next. Each page is one fetch of the state machine.
//!
//! When the machine starts a fetch by itself, for a new key, a reload or a refresh, that fetch is for the first page of
//! a new list. The new list replaces the one that is shown once it has as many pages.

use std::sync::Arc;

use super::{Page, listing::Listing};
use crate::{
    Key, Value,
    resource::{
        machine::{Event, FetchState},
        node::Plan,
    },
};

#[derive(Clone)]
pub(super) struct Paging<J, V, C> {
    extends: Option<Extension<J, V, C>>,
    /// `load_more` has been called, and no page has been added since.
    wants_more: bool,
    /// The serial number of the page's fetch that a refresh is waiting for.
    refresh_after: Option<u64>,
}

/// The serial number of the fetch of a later page, and the list that this page will be added to.
type Extension<J, V, C> = (u64, Arc<Listing<J, V, C>>);
type ListFetch<J, V, C, E> = FetchState<Listing<J, V, C>, E>;

impl<J: Key, V: Value + PartialEq, C: Value + PartialEq> Paging<J, V, C> {
    /// The list that the machine's latest fetch adds to, or `None` if that fetch is for a first page.
    fn base<E>(&self, fetch: &ListFetch<J, V, C, E>) -> Option<&Arc<Listing<J, V, C>>> {
        self.extends.as_ref().filter(|(serial, _)| *serial == fetch.serial()).map(|(_, listing)| listing)
    }

    fn extend<E>(
        &mut self,
        listing: Arc<Listing<J, V, C>>,
        fetch: &ListFetch<J, V, C, E>,
    ) -> Event<Listing<J, V, C>, E> {
        self.extends = Some((fetch.serial() + 1, listing));
        Event::Restarted { is_debounced: false }
    }
}

impl<K: Value, J: Key, V: Value + PartialEq, C: Value + PartialEq> Plan<K> for Paging<J, V, C> {
    type Query = (K, Option<C>);
    type Answer = Page<J, V, C>;
    type Value = Listing<J, V, C>;

    fn query<E>(&self, key: &Arc<K>, fetch: &ListFetch<J, V, C, E>) -> Arc<Self::Query> {
        Arc::new((K::clone(key), self.base(fetch).and_then(|listing| listing.cursor().cloned())))
    }

    fn receive<E>(&mut self, page: Arc<Self::Answer>, fetch: &ListFetch<J, V, C, E>) -> Event<Self::Value, E> {
        let listing = Arc::new(match self.base(fetch) {
            Some(base) => base.with(page),
            None => Listing::new().with(page),
        });
        let (extent, shown) = (listing.extent(), fetch.value().map_or(0, |shown| shown.extent().pages));
        if extent.has_more && extent.pages < shown {
            return self.extend(listing, fetch);
        }
        self.extends = None;
        self.wants_more &= extent.pages <= shown;
        Event::Ended(Ok(listing))
    }

    fn on_load_more(&mut self) {
        self.wants_more = true;
    }

    fn on_refresh<E>(&mut self, fetch: &ListFetch<J, V, C, E>) {
        if self.base(fetch).zip(fetch.value()).is_some_and(|(base, shown)| Arc::ptr_eq(base, shown)) {
            self.refresh_after = Some(fetch.serial());
        }
    }

    fn follow_up<E>(&mut self, fetch: &ListFetch<J, V, C, E>, load_until: usize) -> Option<Event<Self::Value, E>> {
        if self.refresh_after.take() == Some(fetch.serial()) {
            return Some(Event::Asked);
        }
        let Some(shown) = fetch.value() else { return self.wants_more.then_some(Event::Asked) };
        self.wants_more &= shown.extent().has_more;
        let is_short = shown.rows() < load_until && fetch.load().error.is_none();
        (self.wants_more || is_short && shown.extent().has_more).then(|| self.extend(shown.clone(), fetch))
    }
}

impl<J, V, C> Default for Paging<J, V, C> {
    fn default() -> Self {
        Self { extends: None, wants_more: false, refresh_after: None }
    }
}
