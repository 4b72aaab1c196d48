//! Reporting an error that nobody takes from its chain.

use crate::executor::contain;

/// A report that travels with an error through chains. It is made when this is dropped, unless it was dismissed because
/// a callback or an `await` took the error.
pub(crate) struct Unheard(Option<Box<dyn FnOnce() + Send>>);

impl Unheard {
    pub(crate) fn new(report: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(report)))
    }

    /// This drops values of the user's, so no chain's lock may be held.
    pub(super) fn dismiss(mut self) {
        let report = self.0.take();
        contain("dropping an error that has been heard", || drop(report));
    }
}

impl Drop for Unheard {
    fn drop(&mut self) {
        if let Some(report) = self.0.take() {
            report();
        }
    }
}
