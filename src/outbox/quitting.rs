//! Lets a toolkit's adapter wait until an outbox has stored its changes, when the program quits.

use std::sync::Arc;

use super::{Change, node::Shared};
use crate::{
    engine::{Core, Guarded},
    graph::save_queues::{Progress, SaveQueue},
};

/// A change counts as saved once it is stored, since the next run of the program sends it.
impl<C: Change> SaveQueue for Guarded<Shared<C>> {
    /// A write to the storage never waits for a timer, unless the last one has failed.
    fn flush(self: Arc<Self>, _: &Core) {}

    fn progress(&self, core: &Core) -> Progress {
        let unstored = self.get(core).machine.borrow().queue.status().unstored;
        if unstored == 0 { Progress::Saved } else { Progress::Saving }
    }
}
