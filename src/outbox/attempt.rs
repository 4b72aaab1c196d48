//! One attempt to send a change: the argument and the error of the user's operation, and the pipeline that runs it.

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

/// One attempt to send a change. It dereferences to the pipeline's [`Attempt`], which says whether it is canceled.
#[derive(Clone, Debug)]
pub struct Delivery {
    attempt: Attempt,
    idempotency_key: Arc<str>,
    number: u32,
}

impl Delivery {
    /// A random UUID that identifies this change. Send it with the request, for example in an `Idempotency-Key` header.
    ///
    /// Just before its first attempt, a change is *sealed*: the outbox stores its content together with this key. Every
    /// attempt then uses exactly that content and key, even after a restart or a [`retry`](super::Outbox::retry). Only
    /// [`replace`](super::Outbox::replace) gives the change a new content and key.
    ///
    /// The server must apply each key only once, and answer a repeated request as it answered the first. It must
    /// remember the key for as long as a client can be offline.
    pub fn idempotency_key(&self) -> &str {
        &self.idempotency_key
    }

    /// The number of this attempt at the change, starting at 1. The count starts again when the program restarts, so
    /// the server may have seen the change even if this is 1.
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

/// Why an attempt did not succeed, which decides what the outbox does next. The `?` operator converts any `std` error
/// into a failure that is retried.
#[derive(Clone, Debug)]
pub struct Failure(Ending);

impl Failure {
    /// The change may or may not have reached the server. The outbox retries it after a
    /// [back-off](super::OutboxBuilder::backoff), with no limit on the number of attempts.
    pub fn retry(reason: impl ToString) -> Self {
        Self(Ending::Failed(reason.to_string().into()))
    }

    /// The server has asked the client to wait, for example with a `Retry-After` header.
    ///
    /// The outbox starts no attempt of any change for that long. Only a restart of the program ends the wait early. A
    /// wait of zero is treated as [`retry`](Self::retry).
    #[doc(alias = "retry_after")]
    pub fn busy(wait: Duration) -> Self {
        Self(Ending::Busy(wait))
    }

    /// The server has not applied the change in any attempt, and will not accept it in this form. The outbox
    /// [parks](super::State::Refused) the change.
    ///
    /// Do not use this for a 401, because an earlier attempt may have been applied. Instead, pause the outbox until the
    /// user has signed in, and return [`retry`](Self::retry).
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

/// An input of the outbox's private pipeline.
#[derive(Clone)]
pub(super) struct Request<C> {
    /// Requests with the same idempotency key run one after another.
    idempotency_key: Arc<str>,
    /// `None` makes the request a barrier: it sends nothing, and it ends once the previous request's work has stopped.
    change: Option<Arc<C>>,
    number: u32,
}

impl<C: Change> Request<C> {
    /// Returns the arguments for the user's operation, or an error if the operation must not be called.
    pub(super) fn open(self, attempt: Attempt, may_send: bool) -> Result<(C, Delivery), Failure> {
        let change = self.change.filter(|_| may_send).ok_or(Failure(Ending::NotCalled))?;
        let delivery = Delivery { attempt, idempotency_key: self.idempotency_key, number: self.number };
        Ok((C::clone(&change), delivery))
    }
}

pub(super) type Sender<C> = Pipeline<Request<C>, <C as Change>::Answer, Failure>;
pub(super) type SenderBuilder<C> = Builder<Request<C>, <C as Change>::Answer, Failure>;

/// Configures the private pipeline. The queue decides on order, concurrency and retries, so the pipeline only runs the
/// operation, times it out and cancels it.
#[track_caller]
pub(super) fn sender<C: Change>(graph: &Graph, timeout: Duration) -> SenderBuilder<C> {
    let strategy = QueuePerGroup::new(|request: &Request<C>| request.idempotency_key.clone());
    graph.pipeline(strategy).timeout(timeout).without_reports()
}

/// A change, and the result of an attempt to send it.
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
            // Blocking work keeps running after a timeout or a cancellation. Wait for it, so that the next change
            // cannot reach the server first.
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

    /// Waits for the next attempt to end. It never returns if no attempt is under way.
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
