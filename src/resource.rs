//! State that is fetched: a [`Resource`] for the key that one cell holds, a [`Cache`] that many readers share, and
//! [`Pages`] for a list that comes in parts.
//!
//! Each gives a cell of a [`Load`], which has the value, the error and whether it is loading. It steps in the same
//! instant as the key does, so one key's value or error is never shown as another's.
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

/// What is fetched for the key that a cell holds. Made by [`Cell::resource`]. It is a handle, and cheap to clone.
///
/// In the instant in which the key changes, it is loading, the error and the value are gone, and the old fetch is
/// canceled. A step to an equal key does nothing, and nor does one that is rolled back. If an operator downstream
/// panics on a value, the fetch ends as `Panicked`.
///
/// It lives while a clone of it or its [`state`](Self::state) is needed. After that its fetch is canceled. When its
/// scope closes, it first stops loading.
#[doc(alias = "query", alias = "async_derived")]
#[must_use = "a resource that nothing reads is freed at once, and its fetch is canceled"]
pub struct Resource<T, E> {
    state: Cell<Load<T, E>>,
    inbox: Inbox,
}

impl<T: Value, E: Send + Sync + 'static> Resource<T, E> {
    /// What is known for the present key. It keeps the resource alive.
    pub fn state(&self) -> Cell<Load<T, E>> {
        self.state.clone()
    }

    /// Cancels any fetch under way, and begins another with no debounce. The value stays meanwhile, and beside the
    /// error if that fails.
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
