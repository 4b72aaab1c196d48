//! Promises: values that arrive later, with callbacks and synchronous cancellation.
//!
//! The producer of a value holds a [`Promise`], and settles it with a value or an error. The consumer holds the
//! matching [`Deferred`], and either awaits it or adds callbacks to it. A promise and its callbacks are called a
//! *chain*, and the value or error that a chain ends with is its *outcome*.
//!
//! Callbacks run in order on the executor that the promise was created with, even if nothing polls the `Deferred`. They
//! do not run inside the call that settles the promise or adds them, unless the executor runs its tasks inline. If the
//! executor refuses or drops that work, the remaining callbacks run immediately and receive [`Error::Abandoned`].
//! Chains can have any length and nest to any depth without overflowing the stack.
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
//!
//! # Differences from JavaScript's promises
//!
//! Promises follow the parts of the Promises/A+ specification that apply to a typed language, with these exceptions:
//!
//! - A chain can be canceled, and [`Deferred::cancel`] runs the remaining callbacks inside the call. A view that
//!   cancels its chains when it closes therefore knows that no callback will touch it later.
//! - A `Deferred` has one reader, so values need not be `Clone` and canceling affects nobody else. To add readers, use
//!   [`Deferred::inspect`] or `FutureExt::shared` from the `futures` crate.
//! - Only [`Deferred::and_then`] and [`Deferred::or_else`] wait for a chain that a callback returns.
//! - A promise that is dropped ends with [`Error::Abandoned`] instead of staying pending, so [`Deferred::finally`]
//!   always runs.
//! - A callback that returns its own chain ends with [`Error::Panicked`], where JavaScript gives a `TypeError`.

mod awaited;
mod cancel;
mod chain;
mod combine;
mod deferred;
mod outcome;
mod pending_report;
mod timer;

use std::{any::Any, convert::Infallible, fmt, marker::PhantomData, sync::Arc};

use awaited::Awaited;
pub use cancel::CancelHandle;
use chain::Chain;
pub use combine::{all, all_settled, race};
pub use deferred::Deferred;
pub(crate) use deferred::Tag;
pub(crate) use pending_report::PendingReport;
pub(crate) use timer::timer;

use crate::{Error, Executor};

/// Makes a type invariant in `T` and `E`. A chain stores its values as `dyn Any` and downcasts them, so a `Promise` or
/// a `Deferred` must not be coerced to a subtype.
type Invariant<T, E> = PhantomData<fn(T, E) -> (T, E)>;

/// The producer's side of a chain, which can be settled once. Dropping it unsettled rejects it with
/// [`Error::Abandoned`].
#[must_use = "dropping a promise rejects it with `Abandoned`"]
pub struct Promise<T, E = Infallible> {
    /// This is `None` once the promise has been settled.
    chain: Option<Arc<Chain>>,
    types: Invariant<T, E>,
}

impl<T: Send + 'static, E: Send + 'static> Promise<T, E> {
    /// Creates a promise and the [`Deferred`] that receives its outcome. The chain's callbacks run on `scheduler`.
    pub fn new(scheduler: &Executor) -> (Self, Deferred<T, E>) {
        Self::about(scheduler, None)
    }

    /// Like [`new`](Self::new), but records which piece of work the promise belongs to, such as a pipeline's item.
    /// [`Deferred::subject`] returns that record.
    pub(crate) fn about(scheduler: &Executor, subject: Option<Arc<dyn Any + Send + Sync>>) -> (Self, Deferred<T, E>) {
        let chain = Chain::new(scheduler, Awaited::Promise(Vec::new()), subject);
        (Self { chain: Some(chain.clone()), types: PhantomData }, Deferred::from_chain(chain, false))
    }

    /// Calls `abort` when the chain is canceled, before any of the chain's callbacks. If the chain has already been
    /// canceled, `abort` is called immediately.
    ///
    /// If you add several functions, they run in the order in which you added them. When the promise settles, they are
    /// dropped without being called.
    pub fn on_cancel(&self, abort: impl FnOnce() + Send + 'static) {
        if let Some(Err(abort)) = self.chain.as_ref().map(|chain| chain.add_cancel_hook(Box::new(abort))) {
            abort();
        }
    }

    /// Returns whether the chain has been canceled, in which case settling the promise has no effect.
    pub fn is_canceled(&self) -> bool {
        self.chain.as_ref().is_some_and(|chain| !chain.waits_for_promise())
    }

    /// Settles the promise with a value.
    pub fn resolve(self, value: T) {
        self.settle(Ok(value));
    }

    /// Settles the promise with [`Error::Failed`].
    pub fn reject(self, error: E) {
        self.settle(Err(Error::Failed(error)));
    }

    /// Settles the promise with a value or any [`Error`]. If the chain has been canceled, this only drops `outcome`.
    pub fn settle(self, outcome: Result<T, Error<E>>) {
        self.settle_with_report(outcome, None);
    }

    /// Like [`settle`](Self::settle), but `report` is made if the chain is dropped before a callback or an `await` has
    /// received the outcome.
    pub(crate) fn settle_with_report(mut self, outcome: Result<T, Error<E>>, report: Option<PendingReport>) {
        if let Some(chain) = self.chain.take() {
            chain.settle_promise(outcome::erase(outcome), report);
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
