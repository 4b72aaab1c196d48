//! Collects the panics of user functions that must not stop the outbox.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Panic, engine::Engine};

/// The panics that have been caught, and not yet reported to the graph's `on_panic`.
#[derive(Default)]
pub(super) struct Panics(Vec<Panic>);

impl Panics {
    pub(super) fn catch<R>(&mut self, work: impl FnOnce() -> R) -> Result<R, Panic> {
        catch_unwind(AssertUnwindSafe(work)).map_err(Engine::reduce).inspect_err(|panic| self.0.push(panic.clone()))
    }

    pub(super) fn report(&mut self, engine: &Engine) {
        for panic in self.0.drain(..) {
            engine.report(panic);
        }
    }
}
