//! A call of `execute`, `drain` or `shutdown` that waits for its answer.

use std::mem;

use super::erased::Answer;
use crate::{
    CancelReason, Error, Promise,
    engine::{AnyHandle, after_unlock},
};

/// It settles its promise when it is dropped, once the lock is released. So no path can leave a call unanswered.
pub(super) struct Caller {
    settle: Option<Box<dyn FnOnce(Answer) + Send>>,
    answer: Answer,
    /// A call that has not settled keeps its pipeline alive.
    _pipeline: AnyHandle,
}

const UNANSWERED: Answer = Err(Error::Canceled(CancelReason::Discarded));

impl Caller {
    /// `convert` turns the answer into what the promise wants.
    pub(super) fn new<T: Send + 'static, E: Send + 'static>(
        promise: Promise<T, E>,
        convert: impl FnOnce(Answer) -> Result<T, Error<E>> + Send + 'static,
        pipeline: AnyHandle,
    ) -> Self {
        let settle = Box::new(move |answer| promise.settle(convert(answer)));
        Self { settle: Some(settle), answer: UNANSWERED, _pipeline: pipeline }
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
        let answer = self.answer(UNANSWERED);
        if let Some(settle) = self.settle.take() {
            after_unlock(|| settle(answer));
        }
    }
}
