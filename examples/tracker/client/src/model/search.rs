//! The full-text search, which the server does, a page at a time.

use std::{rc::Rc, time::Duration};

use seltzer::{
    Cell, EventLoop, Table,
    resource::{Page, Pages},
};
use tracker_api::Hit;

use super::{Address, Content, Key, TIMEOUT, issues::Issues};
use crate::server::{Failure, Server};

pub struct Search {
    /// With their present titles and statuses, and without issues that have since been deleted.
    pub hits: Table<Key, Hit>,
    pub(super) content: Cell<Content>,
    /// Each hit, with how many there were in all when it was fetched.
    pages: Pages<Key, (Hit, u32), Failure>,
}

impl Search {
    pub(super) fn new(event_loop: &EventLoop, server: Rc<Server>, issues: &Issues, address: &Cell<Address>) -> Self {
        let query = address.map(|address| {
            let is_wanted = address.is_full_text && !address.filter.text.trim().is_empty();
            if is_wanted { address.filter.query().finish() } else { String::new() }
        });
        // Any change on the server can change what matches.
        let changed = issues.rows.cursor().updates().throttle(Duration::from_secs(1));
        let options = query.resource_with().when(|query| !query.is_empty()).debounce(Duration::from_millis(150));
        let pages = options.timeout(TIMEOUT).refresh_on(&changed).run_paged_local(event_loop, move |query, skip, _| {
            let server = server.clone();
            async move {
                let found = server.hits(&query, skip.unwrap_or(0)).await?;
                let rows = found.hits.into_iter().map(|hit| (Key::from(&*hit.key), (hit, found.total)));
                Ok(Page { rows: rows.collect(), next: found.next })
            }
        });

        let hits = pages.rows().join(
            &issues.rows.rows(),
            |key, _| Some(key.clone()),
            |_, (hit, _), row| match row {
                Some(row) => {
                    (!row.is_deleted).then(|| Hit { title: row.title.clone(), status: row.status, ..hit.clone() })
                }
                None => Some(hit.clone()),
            },
        );
        let hits = hits.filter_map(|_, hit| hit.clone());

        let (state, fetched, shown) = (pages.state(), pages.rows(), hits.count());
        let content = address.graph().compute(move |read| {
            let (state, shown) = (read.get(&state), read.get(&shown));
            // The total includes the hits that have not been fetched yet, but not those that have been deleted.
            let unfetched = read.rows(&fetched, |hits| {
                hits.get_index(0).map_or(0, |(_, (_, total))| (*total as usize).saturating_sub(hits.len()))
            });
            match state.error() {
                _ if shown > 0 => Content::Hits(shown + unfetched),
                Some(error) => Content::SearchFailed(error.to_string()),
                None if state.value().is_some() => Content::NoHits,
                None if state.is_loading() => Content::Searching,
                None => Content::NothingToSearch,
            }
        });
        Search { hits, content, pages }
    }

    /// Fetches the next page, or tries again after a failure.
    pub fn load_more(&self) {
        self.pages.load_more();
    }

    pub fn reload(&self) {
        self.pages.reload();
    }
}
