//! The policy that decides whether, and when, a failed attempt is retried.

use std::{fmt, sync::Arc, time::Duration};

use crate::{Error, platform::usage};

type Test<E> = Arc<dyn Fn(&Error<E>) -> bool + Send + Sync>;
type Hint<E> = Arc<dyn Fn(&Error<E>) -> Option<Duration> + Send + Sync>;

/// A policy for [`Builder::retry`](super::Builder::retry).
///
/// ```
/// use std::{io, time::Duration};
/// use seltzer::{Error, pipeline::Retry};
///
/// // After 100, 200 and 400 ms, but not if the server said no.
/// let policy = Retry::<io::Error>::exponential(3, Duration::from_millis(100))
///     .when(|error| !matches!(error, Error::Failed(error) if error.kind() == io::ErrorKind::PermissionDenied));
/// ```
///
/// # Cutting a back-off short
///
/// [`flush`](super::Pipeline::flush), [`drain`](super::Pipeline::drain), [`shutdown`](super::Pipeline::shutdown) and the
/// end of a [pause](super::Builder::paused) make the retries that are waiting due at once, except that a wait from
/// [`at_least`](Self::at_least) is always kept. The attempt that this brings forward is an extra one. If it fails, it has
/// used no retry, and the back-off goes on to its old end. It still counts in [`Attempt::number`](super::Attempt::number).
#[must_use = "give the policy to `Builder::retry`"]
pub struct Retry<E> {
    retries: u32,
    first_wait: Duration,
    longest_wait: Duration,
    has_jitter: bool,
    worth_retrying: Option<Test<E>>,
    least_wait: Option<Hint<E>>,
}

impl<E> Retry<E> {
    /// Up to `retries` more attempts after `Failed` or `TimedOut`. The wait starts at `first_wait`, and doubles.
    pub fn exponential(retries: u32, first_wait: Duration) -> Self {
        Self {
            retries,
            first_wait,
            longest_wait: Duration::MAX,
            has_jitter: false,
            worth_retrying: None,
            least_wait: None,
        }
    }

    /// Stops the wait from growing beyond `longest`.
    pub fn max_wait(self, longest: Duration) -> Self {
        Self { longest_wait: longest, ..self }
    }

    /// Makes each wait a random time between half of what it would be and all of it, so that items which failed
    /// together do not all come back together. A wait from [`at_least`](Self::at_least) is made up to half longer instead.
    pub fn jitter(self) -> Self {
        Self { has_jitter: true, ..self }
    }

    /// If `hint` returns a time for an error, such as a server's Retry-After, the wait is at least that long, even
    /// beyond [`max_wait`](Self::max_wait). A panic in `hint` is treated like one in [`when`](Self::when).
    ///
    /// This delays only the item that failed. To hold back every request to that server, see
    /// [`Wrapper::room`](crate::strategy::Wrapper::room).
    #[doc(alias = "retry_after")]
    pub fn at_least(self, hint: impl Fn(&Error<E>) -> Option<Duration> + Send + Sync + 'static) -> Self {
        Self { least_wait: Some(Arc::new(hint)), ..self }
    }

    /// Retries only those errors and timeouts that `worth_retrying` accepts. A panic is never retried.
    ///
    /// If `worth_retrying` panics, the panic goes to the graph's `on_panic`, and the item fails with its own error.
    pub fn when(self, worth_retrying: impl Fn(&Error<E>) -> bool + Send + Sync + 'static) -> Self {
        Self { worth_retrying: Some(Arc::new(worth_retrying)), ..self }
    }

    /// How long to wait after an item has failed for the `failures`th time, with `error`, or `None` to give up.
    pub(super) fn back_off(&self, failures: u32, error: &Error<E>) -> Option<BackOff> {
        let retry = failures <= self.retries
            && matches!(error, Error::Failed(_) | Error::TimedOut)
            && self.worth_retrying.as_ref().is_none_or(|test| test(error));
        if !retry {
            return None;
        }
        let hint = self.least_wait.as_ref().and_then(|hint| hint(error)).unwrap_or_default();
        usage::RETRIES.mark();
        Some(BackOff { wait: self.wait(failures), at_least: hint.saturating_add(self.jitter_for(hint)) })
    }

    /// The wait after so many failures, counted from 1, with its jitter.
    pub(crate) fn wait(&self, failures: u32) -> Duration {
        // After 128 doublings, every wait except zero has reached `Duration::MAX`.
        let doubled = (1..failures.min(128)).fold(self.first_wait, |wait, _| wait.saturating_mul(2));
        let wait = doubled.min(self.longest_wait);
        wait - self.jitter_for(wait)
    }

    /// A random time of up to half of `wait`, or zero without jitter.
    fn jitter_for(&self, wait: Duration) -> Duration {
        if self.has_jitter { (wait / 2).mul_f64(crate::platform::random_fraction()) } else { Duration::ZERO }
    }
}

/// The wait before a retry is the longer of these two times. Only `wait` can be cut short.
#[derive(Clone, Copy)]
pub(super) struct BackOff {
    pub(super) wait: Duration,
    pub(super) at_least: Duration,
}

impl<E> Clone for Retry<E> {
    fn clone(&self) -> Self {
        Self { worth_retrying: self.worth_retrying.clone(), least_wait: self.least_wait.clone(), ..*self }
    }
}

impl<E> fmt::Debug for Retry<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("retries", &self.retries)
            .field("first_wait", &self.first_wait)
            .finish_non_exhaustive()
    }
}
