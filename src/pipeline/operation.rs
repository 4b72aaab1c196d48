//! The user's operation, behind types that do not name its own.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use futures::future::{BoxFuture, LocalBoxFuture};
use pin_project_lite::pin_project;

use super::{attempt::Attempt, erased::End, link::ItemLink, run::Inputs};
use crate::{Error, Panic, event_loop::LoopLocal, item::AnyItem};

pub(super) type LocalCall = Box<dyn Fn(&[AnyItem], Attempt) -> LocalBoxFuture<'static, End>>;

/// Each is given one item, unless it takes whole batches.
#[expect(clippy::type_complexity, reason = "each is used here alone")]
pub(super) enum Call {
    Async(Box<dyn Fn(&[AnyItem], Attempt) -> BoxFuture<'static, End> + Send + Sync>),
    Local(LoopLocal<LocalCall>),
    Blocking(Box<dyn Fn(&[AnyItem], Attempt) -> End + Send + Sync>),
}

pub(super) const NO_MERGE: &str = "the strategy makes batches, but the operation takes one input: give the pipeline \
                                   `merge`, or make it with `run_batched`";

pub(super) type Merge = Box<dyn Fn(&[AnyItem]) -> AnyItem + Send + Sync>;

/// What the operation makes of a batch.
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
    /// Calls `operation` with what it takes of `inputs`.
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
    /// Gives a future's output as an [`End`]. Unlike `FutureExt::map`, it keeps the future until it is dropped itself,
    /// so that the end can take its place in line before that.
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
