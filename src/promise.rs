//! One value that comes later, with callbacks and synchronous cancellation.
//!
//! A [`Promise`] is the side that settles, and a [`Deferred`] the side that reads. Callbacks added to a `Deferred` form
//! its *chain*. They run in order on the promise's scheduler, with no polling, and never inside the call that settles
//! the promise or adds them. If the scheduler refuses or drops that work, the rest of the chain runs there and then,
//! given [`Error::Abandoned`].
//!
//! ```
//! use seltzer::{EventLoop, Promise};
//!
//! let main = EventLoop::new();
//! let (promise, text) = Promise::<String>::new(&main.executor());
//! let words = text.map(|text| text.split_whitespace().count());
//! promise.resolve("one two three".into());
//! assert_eq!(main.block_on(words), Ok(3));
//! ```

mod awaited;
mod cancel;
mod chain;
mod combine;
mod deferred;
mod outcome;
mod timer;
mod unheard;

use std::{any::Any, convert::Infallible, fmt, marker::PhantomData, sync::Arc};

use awaited::Awaited;
pub use cancel::CancelHandle;
use chain::Chain;
pub use combine::{all, all_settled, race};
pub use deferred::Deferred;
pub(crate) use deferred::Tag;
pub(crate) use timer::timer;
pub(crate) use unheard::Unheard;

use crate::{Error, Executor};

/// A chain finds its values again by their exact types, so neither side may be coerced to another.
type Invariant<T, E> = PhantomData<fn(T, E) -> (T, E)>;

/// The side that settles: once, by value. Dropped unsettled, it rejects with [`Error::Abandoned`].
#[must_use = "dropping a promise rejects it with `Abandoned`"]
pub struct Promise<T, E = Infallible> {
    /// `None` once settled.
    chain: Option<Arc<Chain>>,
    types: Invariant<T, E>,
}

impl<T: Send + 'static, E: Send + 'static> Promise<T, E> {
    /// A promise and its read side. Callbacks of the chain run on `scheduler`.
    pub fn new(scheduler: &Executor) -> (Self, Deferred<T, E>) {
        Self::about(scheduler, None)
    }

    /// As [`new`](Self::new). The `subject` says what the promise answers for, and [`Deferred::subject`] gives it back.
    pub(crate) fn about(scheduler: &Executor, subject: Option<Arc<dyn Any + Send + Sync>>) -> (Self, Deferred<T, E>) {
        let chain = Chain::new(scheduler, Awaited::Promise(Vec::new()), subject);
        (Self { chain: Some(chain.clone()), types: PhantomData }, Deferred::from_chain(chain, false))
    }

    /// Calls `abort` when the chain is canceled, before any of its callbacks; at once if it already is.
    ///
    /// Several hooks run in the order given. They are dropped, uncalled, as soon as the promise settles.
    pub fn on_cancel(&self, abort: impl FnOnce() + Send + 'static) {
        if let Some(Err(abort)) = self.chain.as_ref().map(|chain| chain.add_cancel_hook(Box::new(abort))) {
            abort();
        }
    }

    /// Whether the chain was canceled, so that settling would do nothing.
    pub fn is_canceled(&self) -> bool {
        self.chain.as_ref().is_some_and(|chain| !chain.waits_for_promise())
    }

    /// Settles with a value.
    pub fn resolve(self, value: T) {
        self.settle(Ok(value));
    }

    /// Settles with [`Error::Failed`].
    pub fn reject(self, error: E) {
        self.settle(Err(Error::Failed(error)));
    }

    /// Settles with any end. After a cancellation it only drops `end`.
    pub fn settle(self, end: Result<T, Error<E>>) {
        self.settle_with_report(end, None);
    }

    /// As [`settle`](Self::settle). The report is made if the chain is dropped before anything has taken `end`.
    pub(crate) fn settle_with_report(mut self, end: Result<T, Error<E>>, report: Option<Unheard>) {
        if let Some(chain) = self.chain.take() {
            chain.settle_promise(outcome::erase(end), report);
        }
    }
}

impl<T, E> Drop for Promise<T, E> {
    fn drop(&mut self) {
        if let Some(chain) = self.chain.take() {
            chain.settle_promise(Err(Error::Abandoned), None);
        }
    }
}

impl<T, E> fmt::Debug for Promise<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let canceled = self.chain.as_ref().is_some_and(|chain| !chain.waits_for_promise());
        f.debug_struct("Promise").field("canceled", &canceled).finish()
    }
}
