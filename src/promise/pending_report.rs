//! Reports an error that the user never received from its chain.

use crate::executor::contain;

/// A pending report, which travels with an error from chain to chain. Dropping it makes the report, unless it was
/// dismissed because a callback or an `await` received the error.
pub(crate) struct PendingReport(Option<Box<dyn FnOnce() + Send>>);

impl PendingReport {
    pub(crate) fn new(report: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(report)))
    }

    /// Drops the report without making it. That drops user values, so the caller must not hold a chain's lock.
    pub(super) fn dismiss(mut self) {
        let report = self.0.take();
        contain("dropping an error that has been handled", || drop(report));
    }
}

impl Drop for PendingReport {
    fn drop(&mut self) {
        if let Some(report) = self.0.take() {
            report();
        }
    }
}
