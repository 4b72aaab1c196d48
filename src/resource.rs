//! State that is fetched asynchronously. A [`Resource`] fetches for the key that one cell holds, a [`Cache`] shares
//! values between many readers, and [`Pages`] load a list one page at a time.
//!
//! Each of them gives you a cell of a [`Load`], which has the value, the error and whether a fetch is under way. That
//! cell changes in the same transaction as the key, so one key's value or error is never shown for another key.
//!
//! ```
//! use seltzer::{EventLoop, Graph};
//!
//! let main = EventLoop::new();
//! let (select, selected) = Graph::on(&main).cell_sink(1);
//! let detail = selected.resource(|id, _| async move { Ok::<_, std::io::Error>(format!("item {id}")) }).state();
//! main.run_until_stalled();
//! assert_eq!(detail.sample().value().unwrap(), "item 1");
//!
//! select.send(2);
//! assert!(detail.sample().is_loading() && detail.sample().value().is_none());
//! ```

mod builder;
mod cache;
mod driver;
mod load;
mod machine;
mod node;
mod pages;

use std::fmt;

pub use builder::ResourceBuilder;
pub use cache::{Cache, CacheBuilder};
pub use load::Load;
use node::{Command, Inbox};
pub use pages::{Extent, Page, Pages};

use crate::{Cell, Value};

/// A value that is fetched for the key that a cell holds. Made by [`Cell::resource`]. It is a handle, and cheap to
/// clone.
///
/// The transaction that changes the key also clears the value and the error, marks the resource as loading, and cancels
/// the old fetch. Nothing happens if the new key is equal to the old one, or if the transaction is rolled back. If an
/// operator downstream panics on a fetched value, the fetch ends with the error `Panicked`.
///
/// The resource lives for as long as a clone of it or its [`state`](Self::state) is in use. After that, its fetch is
/// canceled. If its scope closes, its state stops loading first.
#[doc(alias = "query", alias = "async_derived")]
#[must_use = "a resource that nothing reads is freed at once, and its fetch is canceled"]
pub struct Resource<T, E> {
    state: Cell<Load<T, E>>,
    inbox: Inbox,
}

impl<T: Value, E: Send + Sync + 'static> Resource<T, E> {
    /// The value, error and loading state for the current key. The cell keeps the resource alive.
    pub fn state(&self) -> Cell<Load<T, E>> {
        self.state.clone()
    }

    /// Cancels any fetch that is under way, and starts another without waiting for the debounce. The old value stays
    /// during the fetch, and also if the fetch fails.
    ///
    /// # Panics
    ///
    /// It is a send, and panics where [`StreamSink::send`](crate::StreamSink::send) does.
    /// Any number of calls may share a transaction.
    #[track_caller]
    #[doc(alias = "refetch", alias = "refresh")]
    pub fn reload(&self) {
        self.state.0.engine().send(&self.inbox, |core, inbox| inbox.put(core, Command::Reload));
    }
}

impl<T, E> Clone for Resource<T, E> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), inbox: self.inbox.clone() }
    }
}

impl<T, E> fmt::Debug for Resource<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.state.0.as_any().describe("Resource", f)
    }
}
