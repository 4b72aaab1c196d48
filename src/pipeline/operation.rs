//! The user's operation, with its types erased.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use futures::future::{BoxFuture, LocalBoxFuture};
use pin_project_lite::pin_project;

use super::{attempt::Attempt, erased::End, link::ItemLink, run::Inputs};
use crate::{Error, Panic, event_loop::LoopLocal, item::AnyItem};

pub(super) type LocalCall = Box<dyn Fn(&[AnyItem], Attempt) -> LocalBoxFuture<'static, End>>;

/// The function to call. It receives one item, unless it was given to `run_batched`.
#[expect(clippy::type_complexity, reason = "each is used here alone")]
pub(super) enum Call {
    Async(Box<dyn Fn(&[AnyItem], Attempt) -> BoxFuture<'static, End> + Send + Sync>),
    Local(LoopLocal<LocalCall>),
    Blocking(Box<dyn Fn(&[AnyItem], Attempt) -> End + Send + Sync>),
}

pub(super) const NO_MERGE: &str = "the strategy makes batches, but the operation takes one input: give the pipeline \
                                   `merge`, or make it with `run_batched`";

pub(super) type Merge = Box<dyn Fn(&[AnyItem]) -> AnyItem + Send + Sync>;

/// How a batch is passed to the operation.
pub(super) enum Batching {
    Refused,
    Merged(Merge),
    Whole,
}

pub(super) struct Operation {
    pub(super) call: Call,
    pub(super) batching: Batching,
}

impl Batching {
    /// Calls `operation` with the inputs, which are merged first if the pipeline has `merge`.
    pub(super) fn call<R>(&self, inputs: Inputs, operation: impl FnOnce(&[AnyItem]) -> R) -> Result<R, Error> {
        inputs.links.iter().for_each(ItemLink::note_begun);
        match self {
            Batching::Refused if inputs.is_batch => Err(Error::Panicked(Panic::from_payload(&NO_MERGE))),
            Batching::Merged(merge) if inputs.items.len() > 1 => Ok(operation(&[merge(&inputs.items)])),
            _ => Ok(operation(&inputs.items)),
        }
    }
}

pin_project! {
    /// Converts a future's output to an [`End`]. Unlike `FutureExt::map`, it does not drop the future when that
    /// returns. So the end can be queued before the future's `Drop` runs.
    pub(super) struct Erased<Fut, F> {
        #[pin]
        pub(super) future: Fut,
        pub(super) to_end: F,
    }
}

impl<Fut: Future, F: Fn(Fut::Output) -> End> Future for Erased<Fut, F> {
    type Output = End;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<End> {
        let this = self.project();
        match this.future.poll(cx) {
            Poll::Ready(output) => Poll::Ready((this.to_end)(output)),
            Poll::Pending => Poll::Pending,
        }
    }
}
