//! What attempts need of their pipeline. They know nothing else about it.

use std::{sync::Arc, time::Duration};

use smallvec::SmallVec;

use super::erased::End;
use crate::{
    Clock, Executor,
    engine::{Core, Engine},
    graph::{
        Context,
        completions::{Completion, Completions},
        timers::{Expire, TimerKey, Timers},
    },
    item::ItemId,
};

/// The options for running a pipeline's attempts, such as the executor and the timeout.
#[derive(Debug)]
pub(super) struct AttemptOptions {
    pub(super) executor: Executor,
    pub(super) timeout: Option<Duration>,
    pub(super) cancel_grace: Duration,
}

/// The attempts' options, and the services of the graph that attempts use.
pub(super) struct Host {
    pub(super) options: AttemptOptions,
    pub(super) engine: Arc<Engine>,
    pub(super) clock: Clock,
    pub(super) completions: Arc<Completions>,
    pub(super) timers: Arc<Timers>,
    timer_owner: u64,
}

impl Host {
    pub(super) fn new(engine: &Engine, options: AttemptOptions) -> Self {
        let Context { clock, timers, completions, .. } = Context::of(engine);
        Self {
            engine: engine.share(),
            clock: clock.clone(),
            completions: completions.of(engine, &options.executor),
            timers: timers.clone(),
            timer_owner: timers.new_owner(),
            options,
        }
    }

    pub(super) fn set_timer(&self, deadline: crate::Instant, to_call: Arc<dyn Expire>) -> TimerKey {
        self.timers.set(deadline, self.timer_owner, to_call)
    }
}

/// An attempt that is over.
pub(super) struct Finished {
    /// The item that it was started for.
    pub(super) leader: ItemId,
    /// The items that it was given, some of which may have been canceled since.
    pub(super) items: SmallVec<[ItemId; 1]>,
    pub(super) end: End,
    /// Whether some of its work, such as a blocking closure, is still running.
    pub(super) is_stopping: bool,
}

/// The pipeline that launched an attempt. It is called back under the graph's lock, with no transaction open.
pub(super) trait Owner: Send + Sync {
    fn host(&self) -> &Host;

    /// Handles the end of an attempt. For a batch it publishes one item, and returns the rest to be delivered next.
    fn attempt_finished(self: Arc<Self>, core: &Core, finished: Finished) -> Option<Arc<dyn Completion>>;

    /// Reports that the remaining work of an attempt that ended earlier has stopped.
    fn attempt_stopped(self: Arc<Self>, core: &Core, leader: ItemId);
}
