//! One attempt to send a change: what the user's operation is given and returns, and its way through the pipeline.

use std::{collections::HashMap, fmt, future::poll_fn, ops::Deref, sync::Arc, task::Poll, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};

use super::{
    Change, ChangeId,
    queue::{Ending, Launch},
};
use crate::{
    Attempt, Error, Graph, Pipeline, capacity::Shrink, executor::BoxFuture, pipeline::Builder, promise::CancelHandle,
    strategy::QueuePerGroup,
};

/// One attempt to send a change. It dereferences to the pipeline's [`Attempt`], which tells of cancellation.
#[derive(Clone, Debug)]
pub struct Delivery {
    attempt: Attempt,
    idempotency_key: Arc<str>,
    number: u32,
}

impl Delivery {
    /// A random UUID that names this change. Send it with the request, as in an `Idempotency-Key` header.
    ///
    /// A change is *sealed* when nothing else holds back its first attempt: its content and this key are stored, and
    /// every attempt uses exactly those, also after a restart or a [`retry`](super::Outbox::retry). Only
    /// [`replace`](super::Outbox::replace) breaks the seal.
    ///
    /// The server must apply each key once, and answer a repeat as it answered the first. It must remember the key for
    /// as long as a client can be offline.
    pub fn idempotency_key(&self) -> &str {
        &self.idempotency_key
    }

    /// Which attempt at this change it is since the program started, from 1. So 1 does not mean that the server has not
    /// seen the change.
    pub fn number(&self) -> u32 {
        self.number
    }
}

impl Deref for Delivery {
    type Target = Attempt;

    fn deref(&self) -> &Attempt {
        &self.attempt
    }
}

/// Why an attempt did not succeed. `?` on a `std` error gives one that is retried.
#[derive(Clone, Debug)]
pub struct Failure(Ending);

impl Failure {
    /// The change may or may not have arrived. It is tried again after a [back-off](super::OutboxBuilder::backoff),
    /// without end.
    pub fn retry(reason: impl ToString) -> Self {
        Self(Ending::Failed(reason.to_string().into()))
    }

    /// The server asks all requests to wait, as with Retry-After.
    ///
    /// No attempt of any change begins for that long, and only a restart ends the wait early. A wait of zero counts as
    /// [`retry`](Self::retry).
    #[doc(alias = "retry_after")]
    pub fn busy(wait: Duration) -> Self {
        Self(Ending::Busy(wait))
    }

    /// The server has not applied the change, in any attempt, and will not as it is. The change is
    /// [parked](super::State::Refused).
    ///
    /// A 401 does not say that, since an earlier attempt may have arrived. Pause the outbox, and use
    /// [`retry`](Self::retry).
    pub fn refused(reason: impl ToString) -> Self {
        Self(Ending::Refused(reason.to_string().into()))
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::retry(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ending::Failed(reason) | Ending::Refused(reason) | Ending::Panicked(reason) => f.write_str(reason),
            Ending::Busy(wait) => write!(f, "the server is busy for {wait:?}"),
            Ending::NotCalled => f.write_str("the outbox is paused or closed"),
        }
    }
}

/// An input of the pipeline.
#[derive(Clone)]
pub(super) struct Request<C> {
    /// The requests of one idempotency key run one after another.
    idempotency_key: Arc<str>,
    /// `None` in a request that sends nothing, and only ends once the work of the one before it has stopped.
    change: Option<Arc<C>>,
    number: u32,
}

impl<C: Change> Request<C> {
    /// The arguments for the user's operation, unless that is not to be called.
    pub(super) fn open(self, attempt: Attempt, may_send: bool) -> Result<(C, Delivery), Failure> {
        let change = self.change.filter(|_| may_send).ok_or(Failure(Ending::NotCalled))?;
        let delivery = Delivery { attempt, idempotency_key: self.idempotency_key, number: self.number };
        Ok((C::clone(&change), delivery))
    }
}

pub(super) type Sender<C> = Pipeline<Request<C>, <C as Change>::Answer, Failure>;
pub(super) type SenderBuilder<C> = Builder<Request<C>, <C as Change>::Answer, Failure>;

/// The queue decides on order, places and retries. The pipeline runs the operation, times it out and cancels it.
#[track_caller]
pub(super) fn sender<C: Change>(graph: &Graph, timeout: Duration) -> SenderBuilder<C> {
    let strategy = QueuePerGroup::new(|request: &Request<C>| request.idempotency_key.clone());
    graph.pipeline(strategy).timeout(timeout).without_reports()
}

pub(super) type Ended<C> = (ChangeId, Result<<C as Change>::Answer, Ending>);

/// The attempts that are under way. Dropping this cancels them.
pub(super) struct Attempts<C: Change> {
    running: FuturesUnordered<BoxFuture<'static, Ended<C>>>,
    cancels: HashMap<ChangeId, CancelHandle>,
}

impl<C: Change> Attempts<C> {
    pub(super) fn new() -> Self {
        Self { running: FuturesUnordered::new(), cancels: HashMap::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn begin(&mut self, sender: &Sender<C>, launch: Launch<C>) {
        let Launch { id, change, idempotency_key, number } = launch;
        let request = Request { idempotency_key: idempotency_key.clone(), change: Some(change), number };
        let answer = sender.execute(request).cancel_on_drop();
        self.cancels.insert(id, answer.cancel_handle());
        let sender = sender.clone();
        self.running.push(Box::pin(async move {
            let ending = match answer.await {
                Ok(answer) => return (id, Ok(answer)),
                Err(Error::Failed(failure)) => return (id, Err(failure.0.clone())),
                Err(Error::Panicked(panic)) => Ending::Panicked(format!("panicked: {panic}").into()),
                Err(error) => Ending::Failed(error.to_string().into()),
            };
            // Blocking work goes on after a timeout or a cancellation, and the next change must not overtake it.
            let stopped = sender.submit(Request { idempotency_key, change: None, number }).await;
            _ = stopped.cancel_on_drop().await;
            (id, Err(ending))
        }));
    }

    pub(super) fn cancel(&mut self, id: ChangeId) {
        if let Some(attempt) = self.cancels.remove(&id) {
            attempt.cancel();
        }
    }

    /// The next attempt to end. With none under way, it waits for ever.
    pub(super) async fn next(&mut self) -> Ended<C> {
        let ended = poll_fn(|cx| match self.running.poll_next_unpin(cx) {
            Poll::Ready(Some(ended)) => Poll::Ready(ended),
            _ => Poll::Pending,
        });
        let (id, result) = ended.await;
        self.cancels.remove(&id);
        self.cancels.shrink_if_sparse();
        (id, result)
    }
}
