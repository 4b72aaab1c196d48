//! The task of an attempt: it calls the operation, polls it, and delivers its end. Each attempt has a task of its own.

use std::{
    future::poll_fn,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::{Either, select};

use super::{
    attempt::Attempt,
    erased::End,
    operation::{Call, Operation},
    run::{Run, Worker},
    trace::Trace,
};
use crate::{Error, EventLoop, engine::Engine, graph::timers::TimerKey, item::AnyItem, platform::usage};

/// What owns a pipeline's operation. A task keeps it only until it has called the operation.
pub(super) trait HasOperation: Send + Sync + 'static {
    fn operation(&self) -> &Operation;
}

/// If this is dropped before the attempt has ended, the attempt ends as `Abandoned`.
pub(super) struct AttemptTask {
    run: Arc<Run>,
    has_reported: bool,
}

impl AttemptTask {
    pub(super) fn new(run: Arc<Run>) -> Self {
        Self { run, has_reported: false }
    }

    /// The task's future. It calls `on_first_poll` before anything else.
    ///
    /// The future is often freed on another thread than the one that made it. Keep it within 120 bytes, since glibc
    /// frees a larger block under a lock.
    #[expect(clippy::manual_async_fn, reason = "an `async fn` would store its arguments twice")]
    pub(super) fn run<O: HasOperation>(mut self, on_first_poll: impl FnOnce() -> Arc<O>) -> impl Future<Output = ()> {
        async move {
            let owner = on_first_poll();
            if let Call::Local(_) = owner.operation().call {
                return self.move_to_loop(owner);
            }
            if self.run.is_canceled() {
                return;
            }
            if let Call::Blocking(_) = owner.operation().call {
                Box::pin(on_blocking_thread(&self.run, owner)).await;
            } else {
                let mut running = Running::start(&self.run, owner, |call, items, attempt| match call {
                    Call::Async(call) => Some(call(items, attempt)),
                    _ => None,
                });
                Running::drive(&mut running).await;
            }
            self.report().await;
        }
    }

    /// Moves the attempt to a local task. This task already runs on the operation's loop, but only a local task can
    /// hold a future that is not `Send`.
    fn move_to_loop(mut self, owner: Arc<impl HasOperation>) {
        usage::LOCAL_OPERATIONS.assert_used();
        let Some(event_loop) = EventLoop::current() else { return };
        let local = async move {
            if !self.run.is_canceled() {
                let mut running = Running::start(&self.run, owner, |call, items, attempt| match call {
                    Call::Local(call) => Some(call.get()?(items, attempt)),
                    _ => None,
                });
                Running::drive(&mut running).await;
                drop(running);
                self.report().await;
            }
        };
        event_loop.spawn_local(local).detach();
    }

    async fn report(&mut self) {
        self.run.leave();
        self.has_reported = true;
        self.run.host().completions.deliver().await;
    }
}

impl Drop for AttemptTask {
    fn drop(&mut self) {
        if !self.has_reported {
            self.run.leave_unpolled();
        }
    }
}

/// An asynchronous operation that has been called.
struct Running<'a, F> {
    run: &'a Arc<Run>,
    future: F,
    timeout: Option<Box<Timeout<'a>>>,
    has_waited: bool,
}

impl<'a, F: Future<Output = End> + Unpin> Running<'a, F> {
    /// Calls the operation. Returns `None` if the attempt was canceled first, or if the call has ended it.
    fn start(
        run: &'a Arc<Run>,
        owner: Arc<impl HasOperation>,
        start: fn(&Call, &[AnyItem], Attempt) -> Option<F>,
    ) -> Option<Self> {
        let inputs = run.call()?;
        let timeout = Timeout::start(run).map(Box::new);
        let started = in_operation(run, move || {
            let operation = owner.operation();
            let start = |items: &_| start(&operation.call, items, Attempt(run.clone()));
            operation.batching.call(inputs, start)?.ok_or(Error::Abandoned)
        });
        match started.flatten() {
            Ok(future) => Some(Self { run, future, timeout, has_waited: false }),
            Err(error) => {
                run.finish(End::Aborted(error));
                None
            }
        }
    }

    /// Polls the operation until it returns or is canceled, and then drops it.
    async fn drive(slot: &mut Option<Self>) {
        let Some(running) = slot else { return };
        let has_returned = poll_fn(|cx| running.poll_until_end(cx)).await;
        let run = running.run;
        if run.is_canceled() {
            run.host().engine.contain(|| run.cancel_tokens());
        }
        if !has_returned {
            if !run.host().options.cancel_grace.is_zero() {
                Box::pin(running.allow_grace()).await;
            }
            running.run.queue_error();
        }
        if let Some(Self { run, future, timeout: _timeout, .. }) = slot.take() {
            run.host().engine.contain(|| Trace::within(run.trace.as_ref(), None, || drop(future)));
        }
    }

    /// Is ready with `true` when the operation has returned, and with `false` when it is canceled or has timed out.
    fn poll_until_end(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        let run = self.run;
        if run.is_canceled() {
            return Poll::Ready(false);
        }
        // A result that is ready beats the timeout, so an operation that was waiting at its deadline has one more poll.
        let is_last_poll = self.has_waited && self.timeout.as_deref().is_some_and(Timeout::has_passed);
        self.has_waited = true;
        if self.timeout.is_some() {
            run.set_busy(!is_last_poll);
        }
        if let Poll::Ready(end) = self.poll_operation(cx) {
            run.finish(end);
            return Poll::Ready(true);
        }
        let canceled = run.poll_canceled(cx).map(|()| false);
        match &mut self.timeout {
            Some(timeout) if is_last_poll => {
                timeout.expire_now();
                return Poll::Ready(false);
            }
            Some(_) => run.set_busy(false),
            None => {}
        }
        canceled
    }

    fn poll_operation(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        in_operation(self.run, || Pin::new(&mut self.future).poll(cx))
            .unwrap_or_else(|error| Poll::Ready(End::Aborted(error)))
    }

    /// Keeps polling a canceled operation for up to `cancel_grace`, and discards what it returns.
    async fn allow_grace(&mut self) {
        usage::GRACE_PERIODS.assert_used();
        let host = self.run.host();
        let over = pin!(host.clock.sleep(host.options.cancel_grace));
        if let Either::Left((late, _)) = select(poll_fn(|cx| self.poll_operation(cx)), over).await {
            host.engine.contain(|| drop(late));
        }
    }
}

/// Has a thread call a blocking operation, and waits until that returns or is canceled.
async fn on_blocking_thread(run: &Arc<Run>, owner: Arc<impl HasOperation>) {
    usage::BLOCKING_OPERATIONS.assert_used();
    let (shared, worker) = (run.clone(), Worker::join(run));
    let work = run.host().options.executor.execute_blocking(move || {
        // Locals are dropped in reverse order, so the operation is dropped before the worker.
        let run = shared;
        let worker = worker;
        let owner = owner;
        let Some(inputs) = run.call() else { return };
        let timeout = Timeout::start(&run);
        let end = in_operation(&run, || {
            let (owner, attempt) = (owner, Attempt(run.clone()));
            let operation = owner.operation();
            let Call::Blocking(call) = &operation.call else { return Err(Error::Abandoned) };
            operation.batching.call(inputs, |items| call(items, attempt))
        });
        // Decide the end on this thread, so that a busy executor changes neither the order of outcomes nor whether this
        // one timed out.
        if timeout.as_ref().is_some_and(Timeout::has_passed) {
            run.abort(Error::TimedOut);
        }
        let is_the_end = run.finish(end.flatten().unwrap_or_else(End::Aborted));
        drop((timeout, worker));
        if is_the_end {
            run.leave();
        }
    });
    if let Either::Left((Err(_), _)) = select(work, poll_fn(|cx| run.poll_canceled(cx))).await {
        run.abort(Error::Abandoned);
    }
}

/// Runs the user's code in the item's span.
fn in_operation<R>(run: &Run, work: impl FnOnce() -> R) -> Result<R, Error> {
    let within = || Trace::within(run.trace.as_ref(), None, work);
    catch_unwind(AssertUnwindSafe(within)).map_err(|payload| Error::Panicked(Engine::reduce(payload)))
}

/// The timer of an attempt's timeout, which is canceled when this is dropped.
struct Timeout<'a>(&'a Arc<Run>, TimerKey);

impl<'a> Timeout<'a> {
    fn start(run: &'a Arc<Run>) -> Option<Self> {
        let host = run.host();
        let timeout = host.options.timeout?;
        usage::TIMEOUTS.assert_used();
        Some(Self(run, host.set_timer(host.clock.after(timeout), run.clone())))
    }

    /// Times the attempt out. It sets the timer again to publish the error, which then need not wait for
    /// `cancel_grace`.
    fn expire_now(&mut self) {
        self.0.abort(Error::TimedOut);
        *self = Self(self.0, self.0.host().set_timer(self.1.deadline, self.0.clone()));
    }

    fn has_passed(&self) -> bool {
        self.0.host().clock.now() >= self.1.deadline
    }
}

impl Drop for Timeout<'_> {
    fn drop(&mut self) {
        self.0.host().timers.cancel(self.1);
    }
}
