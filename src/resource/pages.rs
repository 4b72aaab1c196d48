//! A list that is fetched a page at a time, for the key that a cell holds.

mod listing;
mod plan;

use std::{fmt, panic::Location};

use self::{listing::Listing, plan::Paging};
use super::{
    Load, ResourceBuilder,
    driver::Fetcher,
    node::{self, Command, Inbox, Rules},
};
use crate::{
    Attempt, Cell, EventLoop, Key, Stream, Table, Value,
    engine::{Fire, Input, Role, When},
    graph::derive::{Rule, kind},
};

/// One page of a list, as the fetch function returns it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<J, V, C> {
    /// Each row's key and value, in the order in which they are shown.
    pub rows: Vec<(J, V)>,
    /// The cursor of the next page, or `None` at the end of the list. The list also ends if an earlier page has
    /// returned the same cursor.
    pub next: Option<C>,
}

/// How much of a list has been loaded. It is the value of [`Pages::state`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extent {
    /// How many pages the rows come from.
    pub pages: usize,
    /// Whether there is a further page.
    pub has_more: bool,
}

/// A list that is fetched a page at a time. Made by [`ResourceBuilder::run_paged`]. It is a handle, and cheap to clone.
///
/// It follows its key as a [`Resource`](super::Resource) does, and a new key starts again from the first page. One
/// fetch runs at a time, and `timeout` and `retry` apply to each page. A failure keeps the rows, and drops any
/// [`load_more`](Self::load_more) or refresh that was waiting. A refresh is like a [`reload`](Self::reload), except
/// that it first lets the fetch of the next page finish.
///
/// Adding a page takes time in proportion to its rows and to the number of pages before it.
///
/// ```
/// use seltzer::{EventLoop, Graph, resource::Page};
///
/// let main = EventLoop::new();
/// let squares = Graph::on(&main).constant(()).resource_with().run_paged(|(), cursor: Option<u32>, _| async move {
///     let first = cursor.unwrap_or(1);
///     Ok::<_, std::io::Error>(Page { rows: (first..first + 2).map(|n| (n, n * n)).collect(), next: Some(first + 2) })
/// });
/// main.run_until_stalled();
/// squares.load_more();
/// main.run_until_stalled();
/// assert_eq!(squares.rows().sample(), [(1, 1), (2, 4), (3, 9), (4, 16)]);
/// ```
///
/// # Panics
///
/// `load_more` and `reload` are sends, and panic where [`StreamSink::send`](crate::StreamSink::send) does. Any number
/// of calls may share a transaction.
#[doc(alias = "infinite_query", alias = "pagination")]
#[must_use = "pages that nothing reads are freed at once, and their fetch is canceled"]
pub struct Pages<J, V, E> {
    rows: Table<J, V>,
    state: Cell<Load<Extent, E>>,
    inbox: Inbox,
}

impl<J: Key, V: Value, E: Send + Sync + 'static> Pages<J, V, E> {
    /// The rows of all the loaded pages, in order. A key that appears twice keeps its first position and its last
    /// value. The table keeps the pages alive.
    pub fn rows(&self) -> Table<J, V> {
        self.rows.clone()
    }

    /// The loading state of the list. It changes in the same transaction as the rows, and has a value once the first
    /// page has arrived. It stays loading between fetches that directly follow each other.
    pub fn state(&self) -> Cell<Load<Extent, E>> {
        self.state.clone()
    }

    /// Fetches the next page, or the first page if that has failed. It does nothing if there is no next page, or if
    /// that page is already being fetched. If it overlaps with a reload, the page is fetched after the reload,
    /// whichever was requested first.
    #[track_caller]
    #[doc(alias = "fetch_next_page")]
    pub fn load_more(&self) {
        self.state.0.engine().send(&self.inbox, |core, inbox| inbox.put(core, Command::LoadMore));
    }

    /// Cancels any fetch, and fetches again as many pages as were loaded. Each page is fetched with the new cursor from
    /// the page before it, so no row is lost between two pages. The pages are shown together, in one transaction that
    /// updates only the rows that differ.
    #[track_caller]
    #[doc(alias = "refetch", alias = "refresh")]
    pub fn reload(&self) {
        self.state.0.engine().send(&self.inbox, |core, inbox| inbox.put(core, Command::Reload));
    }
}

impl<K: Value + PartialEq, J: Key, V: Value + PartialEq, C: Value + PartialEq, E: Send + Sync + 'static>
    ResourceBuilder<K, Page<J, V, C>, E>
{
    /// Fetches more pages while the list has fewer rows than this cell's value, such as the end of the visible range.
    ///
    /// After a failure it fetches nothing until the next [`load_more`](Pages::load_more), reload or change of key.
    ///
    /// # Panics
    ///
    /// If the cell belongs to another graph.
    #[track_caller]
    pub fn load_until(mut self, rows: &Cell<usize>) -> Self {
        self.options.graph.0.assert_owns(rows.0.as_any());
        self.rules.load_until = Some(rows.clone());
        self
    }

    /// Creates [`Pages`]. `fetch` receives the key and the cursor, which is `None` for the first page. It is called on
    /// the graph's executor, and its future runs there too.
    #[track_caller]
    pub fn run_paged<Fut>(self, fetch: impl Fn(K, Option<C>, Attempt) -> Fut + Send + Sync + 'static) -> Pages<J, V, E>
    where
        Fut: Future<Output = Result<Page<J, V, C>, E>> + Send + 'static,
    {
        finish(self.rules, self.options.run(move |(key, cursor), attempt| fetch(key, cursor, attempt)))
    }

    /// Creates [`Pages`] whose fetch need not be `Send`. It runs, and is dropped, on the loop's thread.
    #[track_caller]
    pub fn run_paged_local<Fut>(
        self,
        event_loop: &EventLoop,
        fetch: impl Fn(K, Option<C>, Attempt) -> Fut + 'static,
    ) -> Pages<J, V, E>
    where
        Fut: Future<Output = Result<Page<J, V, C>, E>> + 'static,
    {
        let fetch = move |(key, cursor), attempt| fetch(key, cursor, attempt);
        finish(self.rules, self.options.run_local(event_loop, fetch))
    }
}

type PageFetcher<K, J, V, C, E> = Fetcher<(K, Option<C>), Page<J, V, C>, E>;

#[track_caller]
fn finish<K: Value + PartialEq, J: Key, V: Value + PartialEq, C: Value + PartialEq, E: Send + Sync + 'static>(
    rules: Rules<K>,
    fetcher: PageFetcher<K, J, V, C, E>,
) -> Pages<J, V, E> {
    let (origin, graph) = (Location::caller(), fetcher.graph.clone());
    let rule = Rule::new(kind!("page edits"), |listing: &Input<Load<Listing<J, V, C>, E>>, _| {
        let step = listing.value(When::Before).zip(listing.fired());
        Fire::value(step.and_then(|(before, after)| Listing::edit(before.value(), after.value())))
    });
    // Build both in one transaction. Otherwise another thread could publish the first page before the table exists.
    graph.0.transaction(|core| {
        let (listing, inbox) = node::add::<K, Paging<J, V, C>, E>(origin, rules, fetcher);
        let edits = Stream(core.add(origin, Role::STREAM, listing.0.trigger(), rule));
        Pages { rows: edits.to_table([]), state: listing.map(|load| load.map(Listing::extent)), inbox }
    })
}

impl<J, V, E> Clone for Pages<J, V, E> {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone(), state: self.state.clone(), inbox: self.inbox.clone() }
    }
}

impl<J, V, E> fmt::Debug for Pages<J, V, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").field("rows", &self.rows).finish_non_exhaustive()
    }
}
