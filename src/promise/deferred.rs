//! The typed read side of a chain.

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
    CancelHandle, Invariant, Promise, Unheard,
    awaited::Awaited,
    cancel,
    chain::{Callback, Chain, Next},
    outcome::{erase, restore},
    timer,
};
use crate::{CancelReason, Clock, Error, Executor, Panic};

/// The side that reads: chain callbacks to it, or await it from any runtime. Dropping it leaves the chain running.
///
/// A panic in a callback becomes [`Error::Panicked`] for the next one.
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
/// If it is polled or chained after it has been awaited to its end.
pub struct Deferred<T, E = Infallible> {
    chain: Arc<Chain>,
    cancel_on_drop: bool,
    tag: Option<Arc<dyn Tag>>,
    types: Invariant<T, E>,
}

/// Something that goes with one `Deferred` as it is, and is lost when that is given a callback or combined with others.
pub(crate) trait Tag: Any + Send + Sync {
    /// The `Deferred` has been dropped, so nobody will hear its outcome from now on.
    fn dropped_unheard(&self) {}
}

impl<T, E> Deferred<T, E> {
    /// `T` and `E` must be the types that `chain` ends with.
    pub(super) fn from_chain(chain: Arc<Chain>, cancel_on_drop: bool) -> Self {
        Self { chain, cancel_on_drop, tag: None, types: PhantomData }
    }

    /// The chain, and the duty to cancel it on a drop, which passes to the caller.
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

    /// What the promise answers for, if it was made by [`Promise::about`].
    pub(crate) fn subject(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.chain.subject.clone()
    }

    /// Drops `resource` when the promise settles or is canceled.
    pub(crate) fn keep_while_pending(&self, resource: impl Send + 'static) {
        drop(self.chain.add_cancel_hook(Box::new(move || drop(resource))));
    }
}

impl<T: Send + 'static> Deferred<T> {
    /// Gives a chain that cannot fail an error type, so that it can join a chain or a race that can.
    pub fn widen<E: Send + 'static>(self) -> Deferred<T, E> {
        let (chain, cancel_on_drop) = self.into_chain();
        // Only `Failed` carries the error type, and this chain never ends with that.
        Deferred::from_chain(chain, cancel_on_drop)
    }
}

impl<T: Send + 'static, E: Send + 'static> Deferred<T, E> {
    /// Runs `work` on `scheduler`, and settles with its result. Canceling the chain has the scheduler drop the work.
    pub fn spawn(scheduler: &Executor, work: impl Future<Output = Result<T, E>> + Send + 'static) -> Self {
        let (promise, deferred) = Promise::new(scheduler);
        deferred.keep_while_pending(scheduler.execute(AssertUnwindSafe(work).catch_unwind().map(|end| match end {
            Ok(result) => promise.settle(result.map_err(Error::Failed)),
            Err(payload) => promise.settle(Err(Error::Panicked(Panic::from_caught(payload)))),
        })));
        deferred
    }

    /// A chain that starts with `end`, for an [`and_then`](Self::and_then) or [`or_else`](Self::or_else) that has its
    /// answer at hand.
    #[doc(alias = "ready", alias = "resolved", alias = "rejected")]
    pub fn settled(scheduler: &Executor, end: Result<T, Error<E>>) -> Self {
        let (promise, deferred) = Promise::new(scheduler);
        promise.settle(end);
        deferred
    }

    /// `U` and `F` must be the types of what `callback` gives.
    fn chain<U, F>(self, callback: impl FnOnce(Result<T, Error<E>>) -> Next + Send + 'static) -> Deferred<U, F> {
        self.add_callback(Callback { call: Box::new(|outcome| callback(restore(outcome))), hears: true })
    }

    fn add_callback<U, F>(self, callback: Callback) -> Deferred<U, F> {
        let (chain, cancel_on_drop) = self.into_chain();
        chain.add_callback(callback);
        Deferred::from_chain(chain, cancel_on_drop)
    }

    /// Calls `f` exactly once with the outcome, and waits for the chain that it returns, which should end with that
    /// same outcome. Unlike any other callback, this does not count as hearing an error.
    pub(crate) fn pass_on(self, f: impl FnOnce(Result<T, Error<E>>) -> Self + Send + 'static) -> Self {
        let call = Box::new(|outcome| Next::WaitFor(f(restore(outcome)).into_chain().0));
        self.add_callback(Callback { call, hears: false })
    }

    /// Has an error of this chain reported unless something takes it. `report` is not called for a cancellation, or if
    /// the error has a report already. Nor is it for an error of the [subject](Self::subject), whose owner does this.
    pub(crate) fn report_unless_heard(self, report: impl FnOnce(Error<&E>) -> Unheard + Send + 'static) -> Self {
        let chain = Arc::downgrade(&self.chain);
        let call = Box::new(move |outcome| {
            let end = restore::<T, E>(outcome);
            if let (Err(error), Some(chain)) = (&end, chain.upgrade())
                && !matches!(error, Error::Canceled(_))
                && (chain.subject.is_none() || chain.is_timeout && matches!(error, Error::TimedOut))
                && chain.state.lock().unheard.is_empty()
            {
                let report = report(error.as_ref());
                chain.state.lock().unheard.push(report);
            }
            Next::Ready(erase(end))
        });
        self.add_callback(Callback { call, hears: false })
    }

    /// Calls `f` exactly once: with the value, the error or `Canceled`. Its result goes to the next callback, unless
    /// the chain is being canceled.
    pub fn then<U: Send + 'static, F: Send + 'static>(
        self,
        f: impl FnOnce(Result<T, Error<E>>) -> Result<U, Error<F>> + Send + 'static,
    ) -> Deferred<U, F> {
        self.chain(|end| Next::Ready(erase(f(end))))
    }

    /// Converts the value.
    pub fn map<U: Send + 'static>(self, f: impl FnOnce(T) -> U + Send + 'static) -> Deferred<U, E> {
        self.then(|end| end.map(f))
    }

    /// Converts the error inside [`Error::Failed`].
    pub fn map_err<F: Send + 'static>(self, f: impl FnOnce(E) -> F + Send + 'static) -> Deferred<T, F> {
        self.then(|end| end.map_err(|error| error.map(f)))
    }

    /// Converts the value with [`From`].
    pub fn map_into<U: From<T> + Send + 'static>(self) -> Deferred<U, E> {
        self.map(U::from)
    }

    /// Gives the value to `f`, and waits for the chain that it returns.
    #[doc(alias = "flat_map")]
    pub fn and_then<U: Send + 'static>(self, f: impl FnOnce(T) -> Deferred<U, E> + Send + 'static) -> Deferred<U, E> {
        self.chain(|end| match end {
            Ok(value) => Next::WaitFor(f(value).into_chain().0),
            Err(error) => Next::Ready(erase::<U, E>(Err(error))),
        })
    }

    /// Recovers from anything but a cancellation, with the chain that `f` returns.
    #[doc(alias = "catch")]
    pub fn or_else(self, f: impl FnOnce(Error<E>) -> Deferred<T, E> + Send + 'static) -> Deferred<T, E> {
        self.chain(|end| match end {
            Ok(_) | Err(Error::Canceled(_)) => Next::Ready(erase(end)),
            Err(error) => Next::WaitFor(f(error).into_chain().0),
        })
    }

    /// Shows `f` the outcome, whatever it is, and passes it on.
    pub fn inspect(self, f: impl FnOnce(&Result<T, Error<E>>) + Send + 'static) -> Self {
        self.then(|end| {
            f(&end);
            end
        })
    }

    /// Calls `f` whatever the outcome, and passes that on.
    pub fn finally(self, f: impl FnOnce() + Send + 'static) -> Self {
        self.inspect(|_| f())
    }

    /// If the chain so far has not settled `time` from now, cancels it and goes on with [`Error::TimedOut`].
    pub fn timeout(self, clock: &Clock, time: Duration) -> Self {
        let (timer, _) = timer(&self.chain.scheduler, clock, time).into_chain();
        let (work, cancel_on_drop) = self.into_chain();
        let scheduler = work.scheduler.clone();
        Self::from_chain(Chain::over(&scheduler, Awaited::Timeout, smallvec![work, timer]), cancel_on_drop)
    }

    /// Cancels the chain, here and now.
    ///
    /// When this returns, the promise's [`on_cancel`](Promise::on_cancel) has run, then each pending
    /// [`then`](Self::then), [`inspect`](Self::inspect) and [`finally`](Self::finally) with `Canceled`, and what the
    /// callbacks captured is dropped. That reaches through [`and_then`](Self::and_then), [`timeout`](Self::timeout),
    /// [`race`](super::race) and [`all`](super::all). A panic in one of them is logged, and the rest still run.
    ///
    /// If a callback of the chain is running at that moment, it finishes, and its thread cancels the rest.
    pub fn cancel(self) {
        cancel::cancel(self.into_chain().0, CancelReason::Requested);
    }

    /// A handle that cancels this chain from elsewhere.
    pub fn cancel_handle(&self) -> CancelHandle {
        CancelHandle(Arc::downgrade(&self.chain))
    }

    /// Makes dropping this `Deferred`, or one that is chained or combined from it, cancel the chain.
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
            tag.dropped_unheard();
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
