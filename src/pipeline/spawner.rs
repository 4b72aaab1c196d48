//! Giving attempts their tasks.
//!
//! The task of an attempt that is canceled before its first poll holds no input, but it still sits in the executor's
//! queue. So that those do not pile up behind a busy executor, new attempts are *deferred* once there are
//! [`SPARE_TASKS`] of them. The first of the tasks that is polled spawns those that are still wanted by then.

use std::{mem, sync::Arc};

use super::{operation::Operation, run::Run, task::AttemptTask};
use crate::{
    capacity::push_purging,
    engine::after_unlock,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

/// More than a runtime has workers, each of which may keep one task from the others while it is busy. So some of these
/// tasks are always as free to run as a new one would be.
const SPARE_TASKS: usize = 256;

pub(super) struct Spawner {
    operation: Arc<Operation>,
    /// How many tasks the executor has yet to poll or drop.
    unpolled: AtomicUsize,
    /// Whether `deferred` is not empty.
    has_deferred: AtomicBool,
    deferred: Mutex<Vec<Arc<Run>>>,
}

impl Spawner {
    pub(super) fn new(operation: Operation) -> Arc<Self> {
        Arc::new(Self {
            operation: Arc::new(operation),
            unpolled: AtomicUsize::new(0),
            has_deferred: AtomicBool::new(false),
            deferred: Mutex::new(Vec::new()),
        })
    }

    /// No more than `running` of the unpolled tasks can be those of live attempts.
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
        // They may all have been polled meanwhile.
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

    fn spawn(self: Arc<Self>, run: Arc<Run>) {
        if run.is_canceled() {
            return;
        }
        self.unpolled.fetch_add(1, SeqCst);
        let (task, unpolled) = (AttemptTask::new(run.clone()), Unpolled(self));
        // A task that is refused is dropped, and then tells the pipeline.
        let _ = run.host().options.executor.submit(Box::pin(async move {
            let operation = unpolled.0.operation.clone();
            drop(unpolled);
            task.run(operation).await;
        }));
    }
}

/// Counts a task until its first poll, or its drop.
struct Unpolled(Arc<Spawner>);

impl Drop for Unpolled {
    fn drop(&mut self) {
        self.0.unpolled.fetch_sub(1, SeqCst);
        if self.0.has_deferred.load(SeqCst) {
            self.0.spawn_deferred();
        }
    }
}
