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
    pub(super) async fn run<O: HasOperation>(mut self, on_first_poll: impl FnOnce() -> Arc<O>) {
        let owner = on_first_poll();
        if let Call::Local(_) = owner.operation().call {
            return self.move_to_loop(owner);
        }
        if self.run.is_canceled() {
            return;
        }
        if let Call::Blocking(_) = owner.operation().call {
            // The box keeps the tasks of all other attempts small.
            Box::pin(on_blocking_thread(&self.run, owner)).await;
        } else {
            drive(&self.run, owner, |call, items, attempt| match call {
                Call::Async(call) => Some(call(items, attempt)),
                _ => None,
            })
            .await;
        }
        self.report().await;
    }

    /// Moves the attempt to a local task. This task already runs on the operation's loop, but only a local task can
    /// hold a future that is not `Send`.
    fn move_to_loop(mut self, owner: Arc<impl HasOperation>) {
        usage::LOCAL_OPERATIONS.assert_used();
        let Some(event_loop) = EventLoop::current() else { return };
        let local = async move {
            if !self.run.is_canceled() {
                drive(&self.run, owner, |call, items, attempt| match call {
                    Call::Local(call) => Some(call.get()?(items, attempt)),
                    _ => None,
                })
                .await;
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

/// Calls an asynchronous operation, polls it until it returns or is canceled, and drops its future.
async fn drive<F: Future<Output = End> + Unpin>(
    run: &Arc<Run>,
    owner: Arc<impl HasOperation>,
    start: fn(&Call, &[AnyItem], Attempt) -> Option<F>,
) {
    let Some(inputs) = run.call() else { return };
    let mut timeout = Timeout::start(run);
    let started = in_operation(run, move || {
        let operation = owner.operation();
        let start = |items: &_| start(&operation.call, items, Attempt(run.clone()));
        operation.batching.call(inputs, start)?.ok_or(Error::Abandoned)
    });
    let mut future = match started.flatten() {
        Ok(future) => future,
        Err(error) => {
            run.finish(End::Aborted(error));
            return;
        }
    };
    let mut poll = |cx: &mut Context<'_>| {
        in_operation(run, || Pin::new(&mut future).poll(cx)).unwrap_or_else(|error| Poll::Ready(End::Aborted(error)))
    };
    let mut has_waited = false;
    let has_returned = poll_fn(|cx| {
        if run.is_canceled() {
            return Poll::Ready(false);
        }
        // A result that is ready beats the timeout, so an operation that was waiting at its deadline has one more poll.
        let is_last_poll = has_waited && timeout.as_ref().is_some_and(Timeout::has_passed);
        has_waited = true;
        if timeout.is_some() {
            run.set_busy(!is_last_poll);
        }
        if let Poll::Ready(end) = poll(cx) {
            run.finish(end);
            return Poll::Ready(true);
        }
        let canceled = run.poll_canceled(cx).map(|()| false);
        match &mut timeout {
            Some(timeout) if is_last_poll => {
                timeout.expire_now();
                return Poll::Ready(false);
            }
            Some(_) => run.set_busy(false),
            None => {}
        }
        canceled
    })
    .await;

    let host = run.host();
    if run.is_canceled() {
        host.engine.contain(|| run.cancel_tokens());
    }
    if !has_returned && !host.options.cancel_grace.is_zero() {
        let grace = async {
            usage::GRACE_PERIODS.assert_used();
            let over = pin!(host.clock.sleep(host.options.cancel_grace));
            if let Either::Left((late, _)) = select(poll_fn(poll), over).await {
                host.engine.contain(|| drop(late));
            }
        };
        Box::pin(grace).await;
    }
    if !has_returned {
        run.queue_error();
    }
    host.engine.contain(|| Trace::within(run.trace.as_ref(), None, || drop(future)));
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
