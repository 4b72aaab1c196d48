//! Giving attempts their tasks.
//!
//! If an attempt is canceled before its task is first polled, the task holds no input, but it still sits in the
//! executor's queue. Such tasks could pile up behind a busy executor. So once there are [`SPARE_TASKS`] of them, new
//! attempts are *deferred*. The next task that is polled spawns the deferred attempts that have not been canceled by
//! then.

use std::{mem, sync::Arc};

use super::{
    operation::Operation,
    run::Run,
    task::{AttemptTask, HasOperation},
};
use crate::{
    capacity::push_purging,
    engine::after_unlock,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

/// This is more than any runtime has workers. A busy worker can keep one task where others cannot steal it, so with
/// this many, some task is always free to be polled and to spawn the deferred attempts.
const SPARE_TASKS: usize = 256;

pub(super) struct Spawner {
    operation: Operation,
    /// How many tasks the executor has yet to poll or drop.
    unpolled: AtomicUsize,
    /// Whether `deferred` is not empty.
    has_deferred: AtomicBool,
    deferred: Mutex<Vec<Arc<Run>>>,
}

impl Spawner {
    pub(super) fn new(operation: Operation) -> Arc<Self> {
        Arc::new(Self {
            operation,
            unpolled: AtomicUsize::new(0),
            has_deferred: AtomicBool::new(false),
            deferred: Mutex::new(Vec::new()),
        })
    }

    /// Spawns the attempt's task once the graph's lock is released. `running` is the number of running items, and so a
    /// bound on how many of the unpolled tasks belong to live attempts.
    pub(super) fn spawn_after_unlock(self: &Arc<Self>, run: Arc<Run>, running: usize) {
        let spawner = self.clone();
        after_unlock(move || spawner.spawn_or_defer(run, running));
    }

    fn spawn_or_defer(self: Arc<Self>, run: Arc<Run>, running: usize) {
        if !self.has_deferred.load(SeqCst) && self.unpolled.load(SeqCst) <= running + SPARE_TASKS {
            return self.spawn(run);
        }
        let mut deferred = self.deferred.lock();
        push_purging(&mut deferred, run, |run| !run.is_canceled());
        self.has_deferred.store(true, SeqCst);
        drop(deferred);
        // All the tasks may have been polled meanwhile, and then none would spawn this attempt.
        if self.unpolled.load(SeqCst) <= SPARE_TASKS {
            self.spawn_deferred();
        }
    }

    fn spawn_deferred(self: &Arc<Self>) {
        let mut deferred = self.deferred.lock();
        self.has_deferred.store(false, SeqCst);
        let runs = mem::take(&mut *deferred);
        drop(deferred);
        runs.into_iter().for_each(|run| self.clone().spawn(run));
    }

    fn count_as_polled(self: &Arc<Self>) {
        self.unpolled.fetch_sub(1, SeqCst);
        if self.has_deferred.load(SeqCst) {
            self.spawn_deferred();
        }
    }

    fn spawn(self: Arc<Self>, run: Arc<Run>) {
        if run.is_canceled() {
            return;
        }
        self.unpolled.fetch_add(1, SeqCst);
        let (task, unpolled) = (AttemptTask::new(run.clone()), Unpolled(Some(self)));
        // If the executor refuses the task, it drops it, and that ends the attempt as abandoned.
        let _ = run.host().options.executor.submit(Box::pin(task.run(|| unpolled.into_spawner())));
    }
}

impl HasOperation for Spawner {
    fn operation(&self) -> &Operation {
        &self.operation
    }
}

/// Counts a task until its first poll, or its drop.
struct Unpolled(Option<Arc<Spawner>>);

impl Unpolled {
    fn into_spawner(mut self) -> Arc<Spawner> {
        let spawner = self.0.take().expect("the spawner was already taken");
        spawner.count_as_polled();
        spawner
    }
}

impl Drop for Unpolled {
    fn drop(&mut self) {
        if let Some(spawner) = &self.0 {
            spawner.count_as_polled();
        }
    }
}
