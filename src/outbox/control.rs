//! What an outbox's handles, tasks and attempts share outside the graph's lock: whether it is paused, and its closing.

use std::{collections::HashMap, mem, sync::Arc, time::Duration};

use event_listener::{Event, EventListener};

use super::{Change, ChangeId, attempt::Sender, content::Footprint, queue::Time};
use crate::{
    CancelReason, Clock, Error, Executor, Instant, Listener, Promise,
    clock::CENTURY,
    engine::{Engine, Origin, after_unlock},
    graph::{Context, unhandled::Source},
    sync::Mutex,
};

pub(super) struct Control<C: Change> {
    pub(super) engine: Arc<Engine>,
    pub(super) executor: Executor,
    clock: Clock,
    opened_at: Instant,
    /// Where the user made the outbox.
    origin: Origin,
    /// Wakes the outbox's task.
    changed: Event,
    mode: Mutex<Mode>,
    life: Mutex<Life<C>>,
    /// The footprints of the parked changes, so that `replace` can answer from wherever a send can be made.
    pub(super) parked: Mutex<HashMap<ChangeId, Arc<Footprint<C::Key>>>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    pub(super) is_paused: bool,
    /// How many pauses have ended.
    pub(super) resumes: u64,
    /// Whether pushes are rejected. This comes at once, and the `deadline` after the pushes that were already accepted.
    pub(super) is_closed: bool,
    /// When the patience of a closing outbox ends.
    pub(super) deadline: Option<Time>,
    /// When the server's last request to wait ends. It also holds for the changes that other tabs have left.
    pub(super) busy_until: Time,
    /// The timeout of an attempt, which is also the patience of an outbox that ends without being told to.
    pub(super) timeout: Duration,
}

impl Mode {
    pub(super) fn may_send(self) -> bool {
        !self.is_paused && !self.is_closed
    }
}

/// The nodes that a running outbox holds besides its own.
pub(super) struct Running<C: Change> {
    pub(super) sender: Sender<C>,
    pub(super) _pause_listener: Option<Listener>,
}

enum Life<C: Change> {
    Building,
    Running(Running<C>),
    /// With the calls of `close` that wait for the end.
    Closing(Vec<Promise<Vec<C>>>),
    /// With the changes that could not be stored.
    Ended(Vec<Arc<C>>),
}

impl<C: Change> Control<C> {
    pub(super) fn new(engine: &Engine, origin: Origin) -> Self {
        let Context { executor, clock, .. } = Context::of(engine);
        Self {
            engine: engine.share(),
            executor: executor.clone(),
            clock: clock.clone(),
            opened_at: clock.now(),
            origin,
            changed: Event::new(),
            mode: Mutex::new(Mode { timeout: Duration::from_secs(30), ..Mode::default() }),
            life: Mutex::new(Life::Building),
            parked: Mutex::default(),
        }
    }

    pub(super) fn now(&self) -> Time {
        self.clock.now().saturating_duration_since(self.opened_at)
    }

    pub(super) fn sleep_until(&self, time: Time) -> impl Future<Output = ()> + Send + use<C> {
        self.clock.sleep_until(self.opened_at + time.min(CENTURY))
    }

    pub(super) fn mode(&self) -> Mode {
        *self.mode.lock()
    }

    pub(super) fn change_mode(&self, change: impl FnOnce(&mut Mode)) {
        change(&mut self.mode.lock());
    }

    pub(super) fn set_paused(self: &Arc<Self>, is_paused: bool) {
        self.change_mode(|mode| {
            mode.resumes += u64::from(mode.is_paused && !is_paused);
            mode.is_paused = is_paused;
        });
        self.wake();
    }

    /// Has the task look at the state again.
    pub(super) fn wake(self: &Arc<Self>) {
        let control = self.clone();
        after_unlock(move || _ = control.changed.notify(usize::MAX));
    }

    /// Ends at the next [`wake`](Self::wake).
    pub(super) fn woken(&self) -> EventListener {
        self.changed.listen()
    }

    pub(super) fn start(&self, running: Running<C>) {
        let mut life = self.life.lock();
        if matches!(*life, Life::Building) {
            *life = Life::Running(running);
        }
    }

    pub(super) fn sender(&self) -> Option<Sender<C>> {
        match &*self.life.lock() {
            Life::Running(running) => Some(running.sender.clone()),
            _ => None,
        }
    }

    /// Rejects pushes from now on, and begins to close after the sends that are already on their way.
    pub(super) fn close(self: &Arc<Self>, patience: Duration, caller: Option<Promise<Vec<C>>>) {
        self.change_mode(|mode| mode.is_closed = true);
        let control = self.clone();
        self.engine.schedule(move |_| control.begin_closing(patience, caller));
    }

    fn begin_closing(self: &Arc<Self>, patience: Duration, caller: Option<Promise<Vec<C>>>) {
        let deadline = self.now().saturating_add(patience);
        let mut life = self.life.lock();
        let _running = match &mut *life {
            Life::Building | Life::Running(_) => Some(mem::replace(&mut *life, Life::Closing(Vec::from_iter(caller)))),
            Life::Closing(callers) => match caller {
                Some(caller) => {
                    callers.push(caller);
                    None
                }
                // Dropping the handles after `close` must not cut its patience short.
                None => return,
            },
            Life::Ended(unstored) => return answer(Vec::from_iter(caller), unstored.clone()),
        };
        drop(life);
        self.change_mode(|mode| mode.deadline = Some(mode.deadline.map_or(deadline, |earlier| earlier.min(deadline))));
        self.wake();
    }

    /// The storage has been dropped. Tells the callers of `close` what it lacks, or else the graph's `on_unhandled`.
    pub(super) fn end(&self, unstored: Vec<Arc<C>>) {
        self.change_mode(|mode| mode.is_closed = true);
        let life = mem::replace(&mut *self.life.lock(), Life::Ended(unstored.clone()));
        match life {
            Life::Closing(callers) if callers.iter().any(|caller| !caller.is_canceled()) => answer(callers, unstored),
            _ => unstored.iter().for_each(|_| self.report_lost_change()),
        }
    }

    pub(super) fn report_lost_change(&self) {
        Source::new::<()>("outbox", self.origin).report(&self.engine, Error::Canceled(CancelReason::Disposed));
    }
}

fn answer<C: Change>(callers: Vec<Promise<Vec<C>>>, unstored: Vec<Arc<C>>) {
    after_unlock(move || {
        for caller in callers {
            caller.resolve(unstored.iter().map(|change| C::clone(change)).collect());
        }
    });
}
