//! The list of a graph's write pipelines and outboxes, so that a toolkit's adapter can let them finish when its program
//! quits. Without the features `egui`, `iced` and `slint`, the list stays empty.
#![cfg_attr(not(any(feature = "egui", feature = "iced", feature = "slint")), allow(dead_code))]

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use super::Context;
use crate::{
    engine::{Core, Engine},
    sync::Mutex,
};

const IS_NEEDED: bool = cfg!(any(feature = "egui", feature = "iced", feature = "slint"));

/// Holds work that would be lost if the process ended. The methods are called with no transaction open.
pub(crate) trait SaveQueue: Send + Sync {
    /// Starts the work that is only waiting for a timer.
    fn flush(self: Arc<Self>, core: &Core);

    fn progress(&self, core: &Core) -> Progress;

    /// How many saves it has given up on since it was built.
    fn failures(&self, _: &Core) -> u64 {
        0
    }
}

/// Ordered so that the greatest value describes a set of queues.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Saved,
    /// Work is left, but a pause holds it, so waiting would not help.
    Paused,
    Saving,
}

/// The queues by number, in the order in which they were built.
#[derive(Default)]
pub(crate) struct SaveQueues(Mutex<BTreeMap<u64, Weak<dyn SaveQueue>>>);

/// Takes a queue off the list when it is dropped.
pub(crate) struct Registration {
    engine: Arc<Engine>,
    number: u64,
}

impl SaveQueues {
    #[inline]
    pub(crate) fn register<Q: SaveQueue + 'static>(engine: &Engine, queue: &Arc<Q>) -> Option<Registration> {
        if !IS_NEEDED {
            return None;
        }
        let mut queues = Context::of(engine).save_queues.0.lock();
        let number = queues.last_key_value().map_or(0, |(last, _)| last + 1);
        queues.insert(number, Arc::<Q>::downgrade(queue));
        Some(Registration { engine: engine.share(), number })
    }

    pub(crate) fn all(engine: &Engine) -> Vec<Arc<dyn SaveQueue>> {
        Context::of(engine).save_queues.0.lock().values().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if IS_NEEDED {
            Context::of(&self.engine).save_queues.0.lock().remove(&self.number);
        }
    }
}
