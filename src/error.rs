//! How asynchronous work can end without a value.

mod chained;

use std::{
    any::Any,
    convert::Infallible,
    fmt, mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

pub use chained::Chained;

/// The reason why asynchronous work ended without a value. Promises, tasks and pipelines all use this type.
///
/// `E` is the work's own error type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Error<E = Infallible> {
    /// The work returned this error.
    Failed(E),
    /// The work panicked.
    Panicked(Panic),
    /// The work was canceled.
    Canceled(CancelReason),
    /// The work took longer than it was allowed.
    TimedOut,
    /// The pipeline refused the input, because its queue had reached
    /// [`max_queued`](crate::pipeline::Builder::max_queued).
    QueueFull,
    /// The executor refused or dropped the work, or a promise was dropped unsettled.
    Abandoned,
}

/// Why work was canceled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CancelReason {
    /// The program called `cancel`, or one of a pipeline's cancel streams fired.
    Requested,
    /// The pipeline's strategy replaced the item with a newer one, refused it, or chose not to publish its result.
    ByStrategy,
    /// The pipeline or scope that owned the work ended.
    Disposed,
    /// The transaction that submitted the work failed and was rolled back.
    Discarded,
}

/// A panic that was caught. Only its message is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Panic(Arc<str>);

impl<E> Error<E> {
    /// Converts the error inside [`Failed`](Error::Failed), and keeps every other variant.
    pub fn map<F>(self, convert: impl FnOnce(E) -> F) -> Error<F> {
        match self {
            Error::Failed(error) => Error::Failed(convert(error)),
            Error::Panicked(panic) => Error::Panicked(panic),
            Error::Canceled(reason) => Error::Canceled(reason),
            Error::TimedOut => Error::TimedOut,
            Error::QueueFull => Error::QueueFull,
            Error::Abandoned => Error::Abandoned,
        }
    }

    /// Borrows the error inside [`Failed`](Error::Failed).
    pub fn as_ref(&self) -> Error<&E> {
        match self {
            Error::Failed(error) => Error::Failed(error),
            Error::Panicked(panic) => Error::Panicked(panic.clone()),
            Error::Canceled(reason) => Error::Canceled(*reason),
            Error::TimedOut => Error::TimedOut,
            Error::QueueFull => Error::QueueFull,
            Error::Abandoned => Error::Abandoned,
        }
    }
}

impl Error {
    /// Converts an error that cannot be [`Failed`](Error::Failed) into an `Error<E>` for any `E`.
    pub fn widen<E>(self) -> Error<E> {
        self.map(|never| match never {})
    }
}

impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Failed(error) => error.fmt(f),
            Error::Panicked(panic) => write!(f, "panicked: {panic}"),
            Error::Canceled(reason) => write!(f, "canceled: {reason}"),
            Error::TimedOut => f.write_str("timed out"),
            Error::QueueFull => f.write_str("the queue is full"),
            Error::Abandoned => f.write_str("abandoned: the work was dropped before it could finish"),
        }
    }
}

/// `E` does not have to implement `std::error::Error`, so that it can be `anyhow::Error`, `Box<dyn Error>` or `String`.
/// As a result, this error has no `source`. [`Failed`](Error::Failed) displays as the error inside it, which you can
/// get by matching. If you need a chain of causes, use [`chained`](Error::chained).
impl<E: fmt::Display + fmt::Debug> std::error::Error for Error<E> {}

impl fmt::Display for CancelReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            CancelReason::Requested => "on request",
            CancelReason::ByStrategy => "by the strategy",
            CancelReason::Disposed => "its pipeline or scope ended",
            CancelReason::Discarded => "the transaction that carried it failed",
        })
    }
}

impl Panic {
    /// Returns the text that was given to `panic!`, or a placeholder if the panic's payload was not text.
    pub fn message(&self) -> &str {
        &self.0
    }

    pub(crate) fn from_payload(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Panic(text.unwrap_or("(the payload is not text)").into())
    }

    /// Runs user code whose panic must not unwind through the caller.
    pub(crate) fn catch<R>(work: impl FnOnce() -> R) -> Result<R, Panic> {
        catch_unwind(AssertUnwindSafe(work)).map_err(Panic::from_caught)
    }

    /// Takes the message from a caught panic, and drops the payload.
    ///
    /// The payload's destructor may panic with a new payload, whose destructor may panic too. To end that sequence, the
    /// third payload is leaked.
    #[cold]
    pub(crate) fn from_caught(payload: Box<dyn Any + Send>) -> Self {
        let panic = Panic::from_payload(&*payload);
        let try_drop = |payload: Box<dyn Any + Send>| catch_unwind(AssertUnwindSafe(|| drop(payload)));
        try_drop(payload).or_else(try_drop).unwrap_or_else(mem::forget);
        panic
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Panic {}
