//! The state that an outbox's handles, task and attempts share outside the graph's lock: pausing and closing.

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
    /// The location in the user's code that created the outbox.
    origin: Origin,
    /// Wakes the outbox's task.
    changed: Event,
    mode: Mutex<Mode>,
    life: Mutex<Lifecycle<C>>,
    /// The footprints of the parked changes, so that `replace` can answer from wherever a send can be made.
    pub(super) parked: Mutex<HashMap<ChangeId, Arc<Footprint<C::Key>>>>,
}

/// Whether the outbox may send, and when it must stop.
#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    pub(super) is_paused: bool,
    /// How many pauses have ended.
    pub(super) resumes: u64,
    /// Whether pushes are rejected. `close` sets this at once, but it sets `deadline` only after the pushes that were
    /// already accepted have been applied.
    pub(super) is_closed: bool,
    /// When a closing outbox stops waiting for its attempts and writes.
    pub(super) deadline: Option<Time>,
    /// When the wait from the last `Failure::busy` ends. It also applies to the changes that other tabs have left
    /// behind.
    pub(super) busy_until: Time,
    /// The timeout of an attempt. It is also how long the outbox waits when it closes without a call of `close`.
    pub(super) timeout: Duration,
}

impl Mode {
    pub(super) fn may_send(self) -> bool {
        !self.is_paused && !self.is_closed
    }
}

/// The graph nodes that a running outbox keeps alive, besides its own node.
pub(super) struct Running<C: Change> {
    pub(super) sender: Sender<C>,
    pub(super) _pause_listener: Option<Listener>,
}

enum Lifecycle<C: Change> {
    Building,
    Running(Running<C>),
    /// Holds the promises of the `close` calls that wait for the outbox to end.
    Closing(Vec<Promise<Vec<C>>>),
    /// Holds the changes that could not be stored.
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
            life: Mutex::new(Lifecycle::Building),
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

    /// Wakes the outbox's task, once the graph's lock is released.
    pub(super) fn wake(self: &Arc<Self>) {
        let control = self.clone();
        after_unlock(move || _ = control.changed.notify(usize::MAX));
    }

    /// Returns a future that is ready at the next [`wake`](Self::wake).
    pub(super) fn woken(&self) -> EventListener {
        self.changed.listen()
    }

    pub(super) fn start(&self, running: Running<C>) {
        let mut life = self.life.lock();
        if matches!(*life, Lifecycle::Building) {
            *life = Lifecycle::Running(running);
        }
    }

    pub(super) fn sender(&self) -> Option<Sender<C>> {
        match &*self.life.lock() {
            Lifecycle::Running(running) => Some(running.sender.clone()),
            _ => None,
        }
    }

    /// Rejects pushes from now on. Closing starts after the sends that are already queued on the graph.
    pub(super) fn close(self: &Arc<Self>, patience: Duration, caller: Option<Promise<Vec<C>>>) {
        self.change_mode(|mode| mode.is_closed = true);
        let control = self.clone();
        self.engine.schedule(move |_| control.begin_closing(patience, caller));
    }

    fn begin_closing(self: &Arc<Self>, patience: Duration, caller: Option<Promise<Vec<C>>>) {
        let deadline = self.now().saturating_add(patience);
        let mut life = self.life.lock();
        let _running = match &mut *life {
            Lifecycle::Building | Lifecycle::Running(_) => {
                Some(mem::replace(&mut *life, Lifecycle::Closing(Vec::from_iter(caller))))
            }
            Lifecycle::Closing(callers) => match caller {
                Some(caller) => {
                    callers.push(caller);
                    None
                }
                // The handles were dropped after `close`. That must not shorten the wait that `close` asked for.
                None => return,
            },
            Lifecycle::Ended(unstored) => return answer(Vec::from_iter(caller), unstored.clone()),
        };
        drop(life);
        self.change_mode(|mode| mode.deadline = Some(mode.deadline.map_or(deadline, |earlier| earlier.min(deadline))));
        self.wake();
    }

    /// Called once the storage has been dropped. Reports the changes that were not stored to the callers of `close`, or
    /// to the graph's `on_unhandled` if there is no caller.
    pub(super) fn end(&self, unstored: Vec<Arc<C>>) {
        self.change_mode(|mode| mode.is_closed = true);
        let life = mem::replace(&mut *self.life.lock(), Lifecycle::Ended(unstored.clone()));
        match life {
            Lifecycle::Closing(callers) if callers.iter().any(|caller| !caller.is_canceled()) => {
                answer(callers, unstored)
            }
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
