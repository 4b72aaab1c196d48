//! The task that runs an attempt, and then any that the end of that one makes ready.

use std::{
    future::poll_fn,
    iter, mem,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
};

use futures::future::{Either, select};

use super::{
    Attempt,
    attempt::Abandon,
    hub::{Hub, Runner, Ticket},
    outlet::{End, Operation, Product},
    run::Run,
};
use crate::{
    Error, Value,
    engine::{Engine, Payload},
    fiber::yield_now,
    graph::timers::TimerKey,
    sync::atomic::Ordering::SeqCst,
};

/// However it is dropped, its pipeline hears that the attempt is over: with `end`, or else as abandoned.
pub(super) struct Job<I: Value, R: Value, E: Send + Sync + 'static, O: Send + Sync + 'static> {
    /// `None` once there is nothing left to report.
    operation: Option<Arc<Operation<I, R, E, O>>>,
    ticket: Ticket<I>,
    /// It has yet to launch the backlog.
    leads: bool,
    begun: bool,
    timeout: Option<TimerKey>,
    end: Option<End<R, E>>,
}

impl<I: Value, R: Value, E: Send + Sync + 'static, O: Send + Sync + 'static> Job<I, R, E, O> {
    pub(super) fn new(operation: Arc<Operation<I, R, E, O>>, ticket: Ticket<I>, leads: bool) -> Self {
        Self { operation: Some(operation), ticket, leads, begun: false, timeout: None, end: None }
    }

    fn operation(&self) -> &Operation<I, R, E, O> {
        self.operation.as_ref().expect("a job has its operation")
    }

    pub(super) fn call(&self) -> &O {
        &self.operation().call
    }

    fn hub(&self) -> &Arc<Hub<I>> {
        &self.operation().outlet.hub
    }

    /// `start` calls the user's operation, and `wrap` makes a product of what that returns.
    pub(super) async fn drive<T, Fut: Future<Output = Result<T, E>>>(
        mut self,
        start: impl Fn(&O, I, Attempt) -> Fut,
        wrap: impl Fn(T) -> Product<R>,
    ) {
        if self.leads && self.launch_backlog() {
            return;
        }
        self.attempt(&start, &wrap).await;
        while self.hand_over() {
            // A queue of operations that never wait must not keep the thread to itself.
            if !self.attempt(&start, &wrap).await {
                yield_now().await;
            }
        }
    }

    /// Returns whether there was one. This job's attempt then gets a new task too, so that none waits for its first
    /// poll.
    fn launch_backlog(&mut self) -> bool {
        self.leads = false;
        let backlog = self.hub().backlog.take();
        let Some(operation) = self.operation.take_if(|_| !backlog.is_empty()) else { return false };
        for ticket in iter::once(self.ticket.clone()).chain(backlog) {
            self.ticket.run.engine().contain(|| operation.clone().launch(ticket, false));
        }
        true
    }

    /// Reports the attempt's end, if that is better done here than on drop. Returns whether there is a next to run.
    fn hand_over(&mut self) -> bool {
        if !self.begun || !self.hub().options.executor.shares_tasks() {
            return false;
        }
        self.end.get_or_insert(Err(Error::Abandoned));
        let Self { operation, ticket, end, .. } = self;
        if crate::engine::is_in_any_graph() {
            return false;
        }
        let engine = ticket.run.engine();
        let next = engine.contain(|| {
            engine.enter(|core| {
                let (own, end) = operation.take().zip(end.take())?;
                let next = own.outlet.hub.take_over(core, || own.outlet.attempt_over(core, &ticket.run, end))?;
                *operation = Some(own);
                Some(next)
            })
        });
        let Some(next) = next.flatten() else { return false };
        self.begun = false;
        let last = mem::replace(&mut self.ticket, next);
        self.hub().engine.contain(|| drop(last));
        true
    }

    /// Returns whether the operation ever waited.
    async fn attempt<T, Fut: Future<Output = Result<T, E>>>(
        &mut self,
        start: impl FnOnce(&O, I, Attempt) -> Fut,
        wrap: impl FnOnce(T) -> Product<R>,
    ) -> bool {
        if self.ticket.not_before.is_some() || self.hub().paused.load(SeqCst) {
            // Boxed, like the grace below, so that the many tasks which never wait are small.
            Box::pin(wait_to_begin(self.hub(), &self.ticket)).await;
        }
        if !self.begin() {
            return true;
        }
        let mut has_waited = false;
        let mut future = pin!(None);
        let Ticket { item, run, span, .. } = &self.ticket;
        let started = catch(|| {
            span.in_scope(|| future.set(Some(start(self.call(), item.input().clone(), Attempt(run.clone())))))
        });
        let mut poll = |cx: &mut Context<'_>| span.in_scope(|| poll_operation(future.as_mut(), cx));
        let end = match started {
            Ok(()) => {
                let unless_canceled = |cx: &mut Context<'_>| match run.is_canceled() {
                    true => Poll::Ready(None),
                    false => match poll(cx) {
                        Poll::Ready(end) => Poll::Ready(Some(end)),
                        Poll::Pending => {
                            has_waited = true;
                            run.poll_canceled(cx).map(|()| None)
                        }
                    },
                };
                poll_fn(unless_canceled).await
            }
            Err(error) => Some(Err(error)),
        };
        let hub = self.hub();
        self.timeout.inspect(|key| hub.timers.cancel(*key));
        if run.is_canceled() {
            run.cancel_token();
        }
        if end.is_none() && !hub.options.cancel_grace.is_zero() {
            Box::pin(select(poll_fn(poll), hub.clock.sleep_until(hub.clock.after(hub.options.cancel_grace)))).await;
        }
        hub.engine.contain(|| span.in_scope(|| future.set(None)));
        (self.timeout, self.end) = (None, end.map(|end| end.map(wrap)));
        has_waited
    }

    fn begin(&mut self) -> bool {
        let run = &self.ticket.run;
        self.begun = run.begin();
        if self.begun {
            let hub = self.hub();
            if run.number > 1 {
                hub.retry_began(run.clone());
            }
            self.timeout =
                hub.options.timeout.map(|time| hub.timers.set(hub.clock.after(time), hub.timer_owner, run.clone()));
        }
        self.begun
    }
}

impl<I: Value, R: Value, E: Send + Sync + 'static, O: Send + Sync + 'static> Drop for Job<I, R, E, O> {
    fn drop(&mut self) {
        if self.leads {
            self.launch_backlog();
        }
        self.timeout.inspect(|key| self.hub().timers.cancel(*key));
        // The ledger counts an attempt that was canceled before it began as stopped.
        if let Some(operation) = self.operation.take().filter(|_| self.begun || !self.ticket.run.is_canceled()) {
            let (run, end) = (self.ticket.run.clone(), self.end.take().unwrap_or(Err(Error::Abandoned)));
            self.ticket.run.engine().schedule(move |core| operation.outlet.attempt_over(core, &run, end));
        }
    }
}

/// Ends when a retry's time has come and the pipeline is not paused, or when the attempt is canceled.
async fn wait_to_begin<I>(hub: &Hub<I>, Ticket { run, not_before, .. }: &Ticket<I>) {
    run.announce_waiting();
    if let Some(time) = not_before
        && !unless_canceled(run, hub.clock.sleep_until(*time)).await
    {
        return;
    }
    loop {
        let unpaused = hub.unpaused.listen();
        if !hub.paused.load(SeqCst) || !unless_canceled(run, unpaused).await {
            return;
        }
    }
}

/// Returns whether `wait` ended first.
async fn unless_canceled(run: &Run, wait: impl Future<Output = ()> + Unpin) -> bool {
    matches!(select(poll_fn(|cx| run.poll_canceled(cx)), wait).await, Either::Right(_))
}

fn poll_operation<T, E>(
    future: Pin<&mut Option<impl Future<Output = Result<T, E>>>>,
    cx: &mut Context<'_>,
) -> Poll<Result<T, Error<E>>> {
    let future = future.as_pin_mut().expect("the operation has been called");
    match catch(|| future.poll(cx)) {
        Ok(poll) => poll.map_err(Error::Failed),
        Err(error) => Poll::Ready(Err(error)),
    }
}

fn catch<T, E>(work: impl FnOnce() -> T) -> Result<T, Error<E>> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload: Payload| match payload.is::<Abandon>() {
        true => Error::Abandoned,
        false => Error::Panicked(Engine::reduce(payload)),
    })
}
