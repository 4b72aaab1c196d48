//! Ending a pipeline's waits without closing it.

use std::sync::Arc;

use super::{control::Control, handle::Pipeline};
use crate::{
    Value,
    engine::Core,
    graph::save_queues::{Progress, SaveQueue, SaveQueues},
};

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// Ends the waits of the items admitted so far: those of [`Debounce`](crate::strategy::Debounce) and
    /// [`Batch`](crate::strategy::Batch), and the [back-offs](super::Retry#cutting-a-back-off-short) between attempts.
    /// Call it when the user presses Save, or the window loses the focus.
    ///
    /// The flush happens after the sends and posts that were already made. The pipeline stays open, and pauses, limits
    /// and rates still hold. To close the pipeline and wait for its items, use [`drain`](Self::drain).
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph, strategy::{Debounce, KeepLatest}};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let (edit, edits) = Graph::on(&main).stream_sink::<&str>();
    /// let strategy = Debounce::new(Duration::from_secs(5), KeepLatest::new());
    /// let saves = edits.map_async(strategy, |text, _| async move { Ok::<_, std::io::Error>(text) });
    /// let saved = saves.results().hold("");
    ///
    /// edit.send("fizz");
    /// saves.flush();
    /// main.run_until_stalled();
    /// assert_eq!(saved.sample(), "fizz");
    /// ```
    pub fn flush(&self) {
        let control = self.monitor.control.clone();
        self.monitor.control.engine.schedule(move |core| control.flush(core));
    }
}

impl Control {
    /// Adds a write pipeline to the graph's list of save queues, unless the library uses the pipeline internally.
    pub(super) fn register_if_it_writes(self: &Arc<Self>, core: &Core) {
        let mut state = self.state(core).borrow_mut();
        if self.source.is_some() && self.finishes_items(&state) {
            state._registration = SaveQueues::register(&self.engine, self);
        }
    }
}

impl SaveQueue for Control {
    fn flush(self: Arc<Self>, core: &Core) {
        if !self.is_retired() {
            self.transact(core, |state| state.ledger_mut().flush());
        }
    }

    fn failures(&self, core: &Core) -> u64 {
        self.state(core).borrow().committed_stats.failed
    }

    fn progress(&self, core: &Core) -> Progress {
        let state = self.state(core).borrow();
        match state.ledger().live_count() {
            0 => Progress::Saved,
            _ if state.is_paused && state.committed_stats.running == 0 => Progress::Paused,
            _ => Progress::Saving,
        }
    }
}
