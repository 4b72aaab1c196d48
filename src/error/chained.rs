//! Gives a pipeline's error a `source`, so that error reporters can print its causes.

use std::{error::Error as StdError, fmt, sync::Arc};

use super::Error;

/// An [`Error`] whose [`source`](StdError::source) is the work's own error, with all of its causes. It comes from
/// [`Error::chained`].
pub struct Chained<E> {
    error: Error<Arc<E>>,
    as_std: fn(&E) -> &(dyn StdError + 'static),
}

impl<E> Error<Arc<E>> {
    /// Converts this into an error whose `source` is the work's own error, so that `?` keeps all of its causes.
    ///
    /// Pass `|e| e` if `E` implements `std::error::Error`, and `|e| &**e` if it is a `Box<dyn Error>` or an
    /// `anyhow::Error`.
    ///
    /// ```
    /// use std::{error::Error as _, io, sync::Arc};
    /// use seltzer::Error;
    ///
    /// let error = Error::Failed(Arc::new(io::Error::from(io::ErrorKind::NotFound))).chained(|e| e);
    /// let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    /// assert_eq!(cause.map(io::Error::kind), Some(io::ErrorKind::NotFound));
    /// ```
    pub fn chained(self, as_std: fn(&E) -> &(dyn StdError + 'static)) -> Chained<E> {
        Chained { error: self, as_std }
    }
}

impl<E> Chained<E> {
    /// Returns the original error.
    pub fn error(&self) -> &Error<Arc<E>> {
        &self.error
    }

    /// Converts this back into the original error.
    pub fn into_error(self) -> Error<Arc<E>> {
        self.error
    }

    fn borrowed(&self) -> Error<&(dyn StdError + 'static)> {
        self.error.as_ref().map(|error| (self.as_std)(error))
    }
}

impl<E> Clone for Chained<E> {
    fn clone(&self) -> Self {
        Self { error: self.error.clone(), as_std: self.as_std }
    }
}

/// [`Failed`](Error::Failed) displays without details. They are in the source, and a report of all the causes would
/// otherwise show them twice.
impl<E> fmt::Display for Chained<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.borrowed() {
            Error::Failed(_) => f.write_str("the operation failed"),
            other => fmt::Display::fmt(&other, f),
        }
    }
}

impl<E> fmt::Debug for Chained<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.borrowed(), f)
    }
}

impl<E> StdError for Chained<E> {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self.borrowed() {
            Error::Failed(error) => Some(error),
            _ => None,
        }
    }
}
