//! A call of `execute`, `drain` or `shutdown` that waits for its answer.

use std::mem;

use super::erased::Answer;
use crate::{
    CancelReason, Error, Promise,
    engine::{AnyHandle, after_unlock},
    promise::PendingReport,
};

/// Dropping a caller settles its promise, as soon as the graph's lock is released. So no code path can leave a call
/// unanswered.
pub(super) struct Caller {
    settle: Option<Settle>,
    answer: Answer,
    /// The report to make if the answer is an error and nobody takes it.
    pub(super) report: Option<PendingReport>,
    /// A call that has not settled keeps its pipeline alive, unless it was made through a `WeakPipeline`.
    _pipeline: Option<AnyHandle>,
}

type Settle = Box<dyn FnOnce(Answer, Option<PendingReport>) + Send>;

const UNANSWERED: Answer = Err(Error::Canceled(CancelReason::Discarded));

impl Caller {
    /// `convert` turns the type-erased answer into the promise's own types.
    pub(super) fn new<T: Send + 'static, E: Send + 'static>(
        promise: Promise<T, E>,
        convert: impl FnOnce(Answer) -> Result<T, Error<E>> + Send + 'static,
        pipeline: Option<AnyHandle>,
    ) -> Self {
        let settle = Box::new(move |answer, report| promise.settle_with_report(convert(answer), report));
        Self { settle: Some(settle), answer: UNANSWERED, report: None, _pipeline: pipeline }
    }

    /// Stores the answer. Returns the previous one, which must be dropped where user code may run.
    pub(super) fn answer(&mut self, answer: Answer) -> Answer {
        mem::replace(&mut self.answer, answer)
    }

    /// Answers with a cancellation. The current answer must hold no value of the user's, since it is dropped here.
    pub(super) fn cancel(&mut self, reason: CancelReason) {
        self.answer = Err(Error::Canceled(reason));
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let (answer, report) = (self.answer(UNANSWERED), self.report.take());
        if let Some(settle) = self.settle.take() {
            after_unlock(|| settle(answer, report));
        }
    }
}
