//! Giving attempts their tasks, and hearing the pipeline's timers.
//!
//! The task of an attempt that is canceled before its first poll holds no input, but it still sits in the executor's
//! queue. So that those do not pile up behind a busy executor, new attempts are *deferred* once there are
//! [`SPARE_TASKS`] of them. The first of the tasks that is polled spawns those that are still wanted by then.

use std::{mem, sync::Arc};

use super::{
    control::{Control, Launch, Runner, TimerFor},
    ledger::Ledger,
    operation::Operation,
    phase::Halt,
    run::{Inputs, Run},
    task::AttemptTask,
};
use crate::{
    Error, Panic,
    capacity::push_purging,
    engine::{Core, after_unlock},
    graph::timers::{Expire, TimerKey},
    item::ItemId,
    sync::{
        Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

/// More than a runtime has workers, each of which may keep one task from the others while it is busy. So some of these
/// tasks are always as free to run as a new one would be.
const SPARE_TASKS: usize = 256;

pub(super) struct Tasks(Arc<Spawner>);

struct Spawner {
    operation: Arc<Operation>,
    /// How many tasks the executor has yet to poll or drop.
    unpolled: AtomicUsize,
    /// Whether `deferred` is not empty.
    has_deferred: AtomicBool,
    deferred: Mutex<Vec<Arc<Run>>>,
}

impl Tasks {
    pub(super) fn of(operation: Operation) -> Arc<dyn Runner> {
        let (unpolled, has_deferred, deferred) = Default::default();
        Arc::new(Self(Arc::new(Spawner { operation: Arc::new(operation), unpolled, has_deferred, deferred })))
    }
}

impl Runner for Tasks {
    fn launch(&self, control: &Arc<Control>, ledger: &Ledger, mut launch: Launch) -> Arc<dyn Halt> {
        let share = |id: &ItemId| (control.share_item)(ledger.roster.live(*id));
        let links = mem::take(&mut launch.links);
        let (ids, inputs) = match ledger.batch_of(launch.first) {
            None => ([launch.first].into(), Inputs { items: [share(&launch.first)].into(), is_batch: false, links }),
            Some(ids) => (
                ids.iter().copied().collect(),
                Inputs { items: ids.iter().map(share).collect(), is_batch: true, links },
            ),
        };
        let run = Run::new(control.clone(), launch, ids, inputs);
        let (spawner, spawned, running) = (self.0.clone(), run.clone(), ledger.journal.stats.running);
        after_unlock(move || spawner.spawn_or_defer(spawned, running));
        run
    }

    fn fail(&self, control: &Arc<Control>, core: &Core, id: ItemId, error: Error) {
        control.fail_item(core, id, error);
    }

    fn timer(&self, control: &Arc<Control>, purpose: TimerFor) -> Arc<dyn Expire> {
        Arc::new(Timer(control.clone(), purpose))
    }
}

impl Spawner {
    /// No more than `running` of the unpolled tasks can be those of live attempts.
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
        let _ = run.control.options.executor.submit(Box::pin(async move {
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

/// The timer for the next wake of the strategy, or for the next retry.
struct Timer(Arc<Control>, TimerFor);

impl Timer {
    /// Returns whether `key` was still the timer that is wanted.
    fn unset(&self, core: &Core, key: TimerKey) -> bool {
        self.0.state(core).borrow_mut().timers[self.1 as usize].take_if(|set| *set == key).is_some()
    }

    /// The clock is gone, so what waits for it fails with `error`.
    fn give_up(&self, core: &Core, key: TimerKey, error: Error) {
        if self.unset(core, key) {
            let mut state = self.0.state(core).borrow_mut();
            let waiting = match self.1 {
                TimerFor::Wakes => state.ledger_mut().give_up_wakes(),
                TimerFor::Retries => state.ledger().awaiting_retry(),
            };
            drop(state);
            waiting.into_iter().for_each(|id| self.0.fail_item(core, id, error.clone()));
        }
    }
}

impl Expire for Timer {
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey) {
        if self.unset(core, key) {
            self.0.transact(core, |state| state.ledger_mut().wake());
        }
    }

    fn fail(self: Arc<Self>, core: &Core, key: TimerKey, panic: &Panic) {
        core.engine().report(panic.clone());
        self.give_up(core, key, Error::Panicked(panic.clone()));
    }

    fn abandon(self: Arc<Self>, core: &Core, key: TimerKey) {
        self.give_up(core, key, Error::Abandoned);
    }

    fn can_fire_late(&self) -> bool {
        matches!(self.1, TimerFor::Wakes)
    }
}
