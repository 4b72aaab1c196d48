//! `Deferred`, the typed interface to a chain.

use std::{
    any::Any,
    convert::Infallible,
    fmt,
    marker::PhantomData,
    mem,
    panic::AssertUnwindSafe,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::FutureExt;
use smallvec::smallvec;

use super::{
    CancelHandle, Invariant, PendingReport, Promise,
    awaited::Awaited,
    cancel,
    chain::{Callback, Chain, Next},
    outcome::{erase, restore},
    timer,
};
use crate::{CancelReason, Clock, Error, Executor, Panic};

/// The consumer's side of a [`Promise`]. Add callbacks to it, or await it on any runtime.
///
/// Dropping it leaves the chain running, and discards the outcome even if that is an error. To stop the chain, use
/// [`cancel`](Self::cancel) or [`cancel_on_drop`](Self::cancel_on_drop), or give it to
/// [`Scope::keep`](crate::Scope::keep).
///
/// If a callback panics, the next callback receives [`Error::Panicked`].
///
/// ```
/// use seltzer::{Deferred, Error, EventLoop};
///
/// let main = EventLoop::new();
/// let port = Deferred::spawn(&main.executor(), async { "http".parse::<u16>() })
///     .then(|parsed| Ok::<_, Error>(parsed.unwrap_or(80)))
///     .map(|port| format!("localhost:{port}"));
/// assert_eq!(main.block_on(port).unwrap(), "localhost:80");
/// ```
///
/// # Panics
///
/// Panics if you poll it or add a callback after an `await` has returned its outcome.
pub struct Deferred<T, E = Infallible> {
    chain: Arc<Chain>,
    cancel_on_drop: bool,
    tag: Option<Arc<dyn Tag>>,
    types: Invariant<T, E>,
}

/// Data that is attached to one `Deferred` value. It is removed when that `Deferred` gets a callback or is combined
/// with others.
pub(crate) trait Tag: Any + Send + Sync {
    /// Called when the `Deferred` is dropped with the tag still attached, which means that nobody will read its
    /// outcome.
    fn dropped_unread(&self) {}
}

impl<T, E> Deferred<T, E> {
    /// `T` and `E` must be the types that `chain` ends with.
    pub(super) fn from_chain(chain: Arc<Chain>, cancel_on_drop: bool) -> Self {
        Self { chain, cancel_on_drop, tag: None, types: PhantomData }
    }

    /// Returns the chain and the `cancel_on_drop` flag. If the flag is set, the caller becomes responsible for
    /// canceling.
    pub(super) fn into_chain(mut self) -> (Arc<Chain>, bool) {
        self.tag = None;
        (self.chain.clone(), mem::take(&mut self.cancel_on_drop))
    }

    pub(crate) fn with_tag(mut self, tag: Arc<dyn Tag>) -> Self {
        self.tag = Some(tag);
        self
    }

    pub(crate) fn tag(&self) -> Option<Arc<dyn Tag>> {
        self.tag.clone()
    }

    /// Returns the work that the promise belongs to, if the promise was created by [`Promise::about`].
    pub(crate) fn subject(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.chain.subject.clone()
    }

    /// Drops `resource` when the promise settles or is canceled.
    pub(crate) fn keep_while_pending(&self, resource: impl Send + 'static) {
        drop(self.chain.add_cancel_hook(Box::new(move || drop(resource))));
    }
}

impl<T: Send + 'static> Deferred<T> {
    /// Gives an error type to a chain that has none, so that it can be combined with chains that can fail.
    pub fn widen<E: Send + 'static>(self) -> Deferred<T, E> {
        let (chain, cancel_on_drop) = self.into_chain();
        // Only `Failed` carries the error type, and this chain never ends with that.
        Deferred::from_chain(chain, cancel_on_drop)
    }
}

impl<T: Send + 'static, E: Send + 'static> Deferred<T, E> {
    /// Runs `work` on `scheduler`, and settles with its result. If the chain is canceled, the executor drops `work`
    /// soon afterwards.
    pub fn spawn(scheduler: &Executor, work: impl Future<Output = Result<T, E>> + Send + 'static) -> Self {
        let (promise, deferred) = Promise::new(scheduler);
        deferred.keep_while_pending(scheduler.execute(AssertUnwindSafe(work).catch_unwind().map(
            |outcome| match outcome {
                Ok(result) => promise.settle(result.map_err(Error::Failed)),
                Err(payload) => promise.settle(Err(Error::Panicked(Panic::from_caught(payload)))),
            },
        )));
        deferred
    }

    /// Creates a chain that already has its outcome. Use it in an [`and_then`](Self::and_then) or
    /// [`or_else`](Self::or_else) callback that has nothing to wait for.
    #[doc(alias = "ready", alias = "resolved", alias = "rejected")]
    pub fn settled(scheduler: &Executor, outcome: Result<T, Error<E>>) -> Self {
        let (promise, deferred) = Promise::new(scheduler);
        promise.settle(outcome);
        deferred
    }

    /// Adds a callback. `U` and `F` must be the types of the outcome that it produces.
    fn chain<U, F>(self, callback: impl FnOnce(Result<T, Error<E>>) -> Next + Send + 'static) -> Deferred<U, F> {
        self.add_callback(Callback { call: Box::new(|outcome| callback(restore(outcome))), handles_errors: true })
    }

    fn add_callback<U, F>(self, callback: Callback) -> Deferred<U, F> {
        let (chain, cancel_on_drop) = self.into_chain();
        chain.add_callback(callback);
        Deferred::from_chain(chain, cancel_on_drop)
    }

    /// Calls `f` exactly once with the outcome, and waits for the chain that `f` returns, which should end with the
    /// same outcome. Unlike other callbacks, `f` does not count as handling an error.
    pub(crate) fn pass_on(self, f: impl FnOnce(Result<T, Error<E>>) -> Self + Send + 'static) -> Self {
        let call = Box::new(|outcome| Next::WaitFor(f(restore(outcome)).into_chain().0));
        self.add_callback(Callback { call, handles_errors: false })
    }

    /// Arranges for an error of this chain to be reported if no callback or `await` receives it.
    ///
    /// `report` is not called for a cancellation, or for an error that already has a report. It is not called for an
    /// error of the [subject](Self::subject) either, because the subject's owner reports those.
    pub(crate) fn report_unless_handled(
        self,
        report: impl FnOnce(Error<&E>) -> PendingReport + Send + 'static,
    ) -> Self {
        let chain = Arc::downgrade(&self.chain);
        let call = Box::new(move |outcome| {
            let outcome = restore::<T, E>(outcome);
            if let (Err(error), Some(chain)) = (&outcome, chain.upgrade())
                && !matches!(error, Error::Canceled(_))
                && (chain.subject.is_none() || chain.is_timeout && matches!(error, Error::TimedOut))
                && chain.state.lock().reports.is_empty()
            {
                let report = report(error.as_ref());
                chain.state.lock().reports.push(report);
            }
            Next::Ready(erase(outcome))
        });
        self.add_callback(Callback { call, handles_errors: false })
    }

    /// Calls `f` exactly once with the outcome, which may be a value, an error or `Canceled`. The next callback
    /// receives what `f` returns, unless the chain is being canceled: no callback can recover from that.
    pub fn then<U: Send + 'static, F: Send + 'static>(
        self,
        f: impl FnOnce(Result<T, Error<E>>) -> Result<U, Error<F>> + Send + 'static,
    ) -> Deferred<U, F> {
        self.chain(|outcome| Next::Ready(erase(f(outcome))))
    }

    /// Converts the value with `f`. An error passes through unchanged.
    pub fn map<U: Send + 'static>(self, f: impl FnOnce(T) -> U + Send + 'static) -> Deferred<U, E> {
        self.then(|outcome| outcome.map(f))
    }

    /// Converts the error inside [`Error::Failed`].
    pub fn map_err<F: Send + 'static>(self, f: impl FnOnce(E) -> F + Send + 'static) -> Deferred<T, F> {
        self.then(|outcome| outcome.map_err(|error| error.map(f)))
    }

    /// Converts the value with [`From`].
    pub fn map_into<U: From<T> + Send + 'static>(self) -> Deferred<U, E> {
        self.map(U::from)
    }

    /// Calls `f` with the value, and continues with the outcome of the chain that `f` returns. An error passes through
    /// unchanged.
    #[doc(alias = "flat_map")]
    pub fn and_then<U: Send + 'static>(self, f: impl FnOnce(T) -> Deferred<U, E> + Send + 'static) -> Deferred<U, E> {
        self.chain(|outcome| match outcome {
            Ok(value) => Next::WaitFor(f(value).into_chain().0),
            Err(error) => Next::Ready(erase::<U, E>(Err(error))),
        })
    }

    /// Calls `f` with the error, and continues with the outcome of the chain that `f` returns. A value or a
    /// cancellation passes through unchanged.
    #[doc(alias = "catch")]
    pub fn or_else(self, f: impl FnOnce(Error<E>) -> Deferred<T, E> + Send + 'static) -> Deferred<T, E> {
        self.chain(|outcome| match outcome {
            Ok(_) | Err(Error::Canceled(_)) => Next::Ready(erase(outcome)),
            Err(error) => Next::WaitFor(f(error).into_chain().0),
        })
    }

    /// Calls `f` exactly once with a reference to the outcome, and passes the outcome on.
    pub fn inspect(self, f: impl FnOnce(&Result<T, Error<E>>) + Send + 'static) -> Self {
        self.then(|outcome| {
            f(&outcome);
            outcome
        })
    }

    /// Calls `f` exactly once, whether the chain succeeds, fails or is canceled, and passes the outcome on.
    pub fn finally(self, f: impl FnOnce() + Send + 'static) -> Self {
        self.inspect(|_| f())
    }

    /// Limits how long the chain may take. If it has not settled `time` from now, it is canceled, and callbacks that
    /// are added after this call receive [`Error::TimedOut`].
    pub fn timeout(self, clock: &Clock, time: Duration) -> Self {
        let (timer, _) = timer(&self.chain.scheduler, clock, time).into_chain();
        let (work, cancel_on_drop) = self.into_chain();
        let scheduler = work.scheduler.clone();
        Self::from_chain(Chain::over(&scheduler, Awaited::Timeout, smallvec![work, timer]), cancel_on_drop)
    }

    /// Cancels the chain synchronously.
    ///
    /// The promise's [`on_cancel`](Promise::on_cancel) functions run first. Then each pending [`then`](Self::then),
    /// [`inspect`](Self::inspect) and [`finally`](Self::finally) callback runs with `Canceled`, and everything that the
    /// callbacks captured is dropped. All of this happens before `cancel` returns. If one of these functions panics,
    /// the panic is logged and the others still run.
    ///
    /// Cancellation also reaches the chains that this one is waiting for through [`and_then`](Self::and_then),
    /// [`timeout`](Self::timeout), [`race`](super::race) and [`all`](super::all).
    ///
    /// If one of the chain's callbacks is running at that moment, it finishes first, and the thread that runs it
    /// cancels the rest of the chain.
    pub fn cancel(self) {
        cancel::cancel(self.into_chain().0, CancelReason::Requested);
    }

    /// Returns a handle that can cancel this chain from another place or thread.
    pub fn cancel_handle(&self) -> CancelHandle {
        CancelHandle(Arc::downgrade(&self.chain))
    }

    /// Cancels the chain when this `Deferred` is dropped. The setting passes to any `Deferred` that is made from this
    /// one, by adding a callback or by combining it with others.
    #[must_use = "dropping it cancels the chain"]
    pub fn cancel_on_drop(mut self) -> Self {
        self.cancel_on_drop = true;
        self
    }
}

impl<T: 'static, E: 'static> Future for Deferred<T, E> {
    type Output = Result<T, Error<E>>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.chain.poll(cx.waker()).map(restore)
    }
}

impl<T, E> Drop for Deferred<T, E> {
    fn drop(&mut self) {
        if self.cancel_on_drop {
            cancel::cancel(self.chain.clone(), CancelReason::Requested);
        } else if let Some(tag) = &self.tag {
            tag.dropped_unread();
        }
    }
}

impl<T, E> fmt::Debug for Deferred<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.chain.state.lock();
        let (settled, callbacks) = (state.is_settled(), state.callbacks.len());
        drop(state);
        f.debug_struct("Deferred").field("settled", &settled).field("callbacks", &callbacks).finish()
    }
}
