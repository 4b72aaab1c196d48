//! A call of `execute`, `drain` or `shutdown` that waits for its answer.

use std::mem;

use super::erased::Answer;
use crate::{
    CancelReason, Error, Promise,
    engine::{AnyHandle, after_unlock},
    promise::Unheard,
};

/// It settles its promise when it is dropped, once the lock is released. So no path can leave a call unanswered.
pub(super) struct Caller {
    settle: Option<Settle>,
    answer: Answer,
    /// The report to make if the answer is an error and nobody takes it.
    pub(super) unheard: Option<Unheard>,
    /// A call that has not settled keeps its pipeline alive.
    _pipeline: AnyHandle,
}

type Settle = Box<dyn FnOnce(Answer, Option<Unheard>) + Send>;

const UNANSWERED: Answer = Err(Error::Canceled(CancelReason::Discarded));

impl Caller {
    /// `convert` turns the answer into what the promise wants.
    pub(super) fn new<T: Send + 'static, E: Send + 'static>(
        promise: Promise<T, E>,
        convert: impl FnOnce(Answer) -> Result<T, Error<E>> + Send + 'static,
        pipeline: AnyHandle,
    ) -> Self {
        let settle = Box::new(move |answer, unheard| promise.settle_with_report(convert(answer), unheard));
        Self { settle: Some(settle), answer: UNANSWERED, unheard: None, _pipeline: pipeline }
    }

    /// Returns the answer that this replaces, to be dropped where user code may run.
    pub(super) fn answer(&mut self, answer: Answer) -> Answer {
        mem::replace(&mut self.answer, answer)
    }

    /// For a call that has no answer of the user's yet.
    pub(super) fn cancel(&mut self, reason: CancelReason) {
        self.answer = Err(Error::Canceled(reason));
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let (answer, unheard) = (self.answer(UNANSWERED), self.unheard.take());
        if let Some(settle) = self.settle.take() {
            after_unlock(|| settle(answer, unheard));
        }
    }
}
