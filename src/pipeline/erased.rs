//! Results and errors with their types erased, so that the machinery which carries them is compiled once.

use std::{any::Any, sync::Arc};

use crate::Error;

/// A value of any type. It is the pipeline's `R`, except where a comment says otherwise.
pub(super) type Boxed = Box<dyn Any + Send>;

/// A pipeline's `Error<Arc<E>>`.
pub(super) type Failure = Error<Arc<dyn Any + Send + Sync>>;

/// How one item ended.
pub(super) type Answer = Result<Boxed, Failure>;

/// How an attempt ended.
pub(super) enum End {
    Value(Boxed),
    /// A function that builds the value in the transaction that publishes it.
    Construct(Box<dyn FnOnce() -> Boxed + Send>),
    /// An answer for each item of a batch.
    Each(Vec<Answer>),
    /// The operation's own error, as an `Error<E>` for the retry policy to look at.
    Failed(Boxed),
    /// An error that does not come from the operation's return value: a panic, a timeout or `Abandoned`.
    Aborted(Error),
}

impl End {
    pub(super) fn of<T, E: Send + 'static>(returned: Result<T, E>, success: impl FnOnce(T) -> Self) -> Self {
        match returned {
            Ok(value) => success(value),
            Err(error) => End::Failed(Box::new(Error::Failed(error))),
        }
    }

    pub(super) fn value<R: Send + 'static>(value: R) -> Self {
        End::Value(Box::new(value))
    }
}

pub(super) fn unbox<T: 'static>(boxed: Boxed) -> Box<T> {
    boxed.downcast().expect("a value does not have its pipeline's type")
}

pub(super) fn erase_failure<E: Send + Sync + 'static>(error: Error<E>) -> Failure {
    error.map(|error| Arc::new(error) as _)
}

pub(super) fn restore_failure<E: Send + Sync + 'static>(failure: Failure) -> Error<Arc<E>> {
    failure.map(|error| error.downcast().expect("an error does not have its pipeline's type"))
}
