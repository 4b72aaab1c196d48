//! A graph's timers. They share one timer of the clock, so that equal deadlines ring in a known order on any executor.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::Arc,
    task::{Wake, Waker},
    time::Instant,
};

use super::Context;
use crate::{
    Clock, Executor, Panic, Stream, Value,
    clock::Sleep,
    engine::{Core, Engine, Guarded, Handle, Operator, PanicHandler, Role, Sources, WeakNode, after_unlock},
    sync::Mutex,
};

/// After this many, other work on the executor gets a turn.
const RINGS_PER_TASK: usize = 64;

/// Timers ring in the order of these fields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TimerKey {
    pub(crate) deadline: Instant,
    owner: u64,
    serial: u64,
}

pub(crate) trait Expire: Send + Sync {
    /// Called on the executor, under the graph's lock, with no transaction open. A panic goes to `on_panic`. The call
    /// can come just after the timer was canceled.
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey);

    fn engine(&self) -> &Engine;
}

pub(crate) struct Timers {
    executor: Executor,
    clock: Clock,
    on_panic: PanicHandler,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: BTreeMap<TimerKey, Arc<dyn Expire>>,
    serial: u64,
    /// The deadline that the clock has been asked for, and a number that tells this request from any other.
    wanted: Option<(Instant, u64)>,
    sleep: Option<Sleep>,
    /// A task is on its way to ring what is due, and will then ask the clock again.
    ringing: bool,
}

impl State {
    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn next_deadline(&self) -> Option<Instant> {
        self.waiting.first_key_value().map(|(key, _)| key.deadline)
    }

    fn needs_arming(&self) -> bool {
        !self.ringing && self.wanted.map(|(deadline, _)| deadline) != self.next_deadline()
    }
}

impl Timers {
    pub(super) fn new(executor: Executor, clock: Clock, on_panic: PanicHandler) -> Arc<Self> {
        Arc::new(Self { executor, clock, on_panic, state: Mutex::default() })
    }

    /// A number for whatever will set timers. Of equal deadlines, the older owner's rings first.
    pub(crate) fn new_owner(&self) -> u64 {
        self.state.lock().next_serial()
    }

    pub(crate) fn set(self: &Arc<Self>, deadline: Instant, owner: u64, bell: Arc<dyn Expire>) -> TimerKey {
        self.edit(|state| {
            let key = TimerKey { deadline, owner, serial: state.next_serial() };
            state.waiting.insert(key, bell);
            key
        })
    }

    pub(crate) fn cancel(self: &Arc<Self>, key: TimerKey) {
        self.edit(|state| state.waiting.remove(&key));
    }

    fn edit<R>(self: &Arc<Self>, edit: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let edited = edit(&mut state);
        let needs_arming = state.needs_arming();
        drop(state);
        if needs_arming {
            let timers = self.clone();
            after_unlock(move || timers.arm());
        }
        edited
    }

    /// Asks the clock for the next deadline. That can run a toolkit's wake hook, so no lock is held meanwhile.
    fn arm(self: Arc<Self>) {
        let mut state = self.state.lock();
        if !state.needs_arming() {
            return;
        }
        let wanted = state.next_deadline().zip(Some(state.next_serial()));
        let old = state.sleep.take();
        state.wanted = wanted;
        drop((state, old));
        let Some((deadline, _)) = wanted else { return };
        let waker = Waker::from(self.clone());
        let armed = Panic::catch(|| {
            let mut sleep = self.clock.sleep_until(deadline);
            sleep.arm(&waker).is_pending().then_some(sleep)
        });
        match armed {
            Ok(Some(sleep)) => {
                let mut state = self.state.lock();
                if state.wanted == wanted {
                    state.sleep = Some(sleep);
                }
            }
            Ok(None) => waker.wake(),
            Err(panic) => _ = Panic::catch(|| (self.on_panic)(&panic)),
        }
    }

    fn take_due(&self, now: Instant) -> Option<(TimerKey, Arc<dyn Expire>)> {
        let mut state = self.state.lock();
        state.waiting.first_entry().filter(|first| first.key().deadline <= now).map(|first| first.remove_entry())
    }
}

impl Wake for Timers {
    fn wake(self: Arc<Self>) {
        let mut state = self.state.lock();
        if state.ringing {
            return;
        }
        state.ringing = true;
        drop(state);
        let (executor, round) = (self.executor.clone(), Round(self));
        // If the executor has shut down, the timers never ring.
        let _ = executor.submit(Box::pin(async move { round.ring() }));
    }
}

struct Round(Arc<Timers>);

impl Round {
    fn ring(self) {
        let (timers, now) = (self.0.clone(), self.0.clock.now());
        for (key, bell) in std::iter::from_fn(|| timers.take_due(now)).take(RINGS_PER_TASK) {
            bell.engine().share().schedule(move |core| bell.expire(core, key));
        }
        drop(self);
        timers.arm();
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        (state.ringing, state.wanted) = (false, None);
        let spent = state.sleep.take();
        drop((state, spent));
    }
}

/// One timer of a node, which runs that node in a transaction of its own. Dropping it cancels the timer.
pub(crate) struct Alarm {
    bell: Arc<NodeTimer>,
    owner: u64,
    set: Option<TimerKey>,
}

struct NodeTimer {
    engine: Arc<Engine>,
    node: WeakNode,
    rung: Guarded<Cell<Option<TimerKey>>>,
}

impl Expire for NodeTimer {
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey) {
        self.rung.get(core).set(Some(key));
        core.transaction(|| core.wake(&self.node));
    }

    fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl Alarm {
    /// Adds a node whose operator has an alarm.
    #[track_caller]
    pub(crate) fn stream<O: Operator<Output: Value>>(
        engine: &Engine,
        role: Role,
        sources: impl Sources<Inputs = O::Inputs>,
        operator: impl FnOnce(Alarm) -> O,
    ) -> Stream<O::Output> {
        let (origin, node) = (std::panic::Location::caller(), engine.weak_node());
        Stream(engine.transaction(|core| {
            let bell =
                NodeTimer { engine: engine.share(), node: node.clone(), rung: Guarded::new(engine, Cell::new(None)) };
            let alarm = Alarm { bell: Arc::new(bell), owner: Context::of(engine).timers.new_owner(), set: None };
            let handle: Handle<_> = core.add(origin, role, sources, operator(alarm));
            core.bind(&node, handle.as_any());
            handle
        }))
    }

    fn context(&self) -> &Context {
        Context::of(&self.bell.engine)
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.context().clock
    }

    pub(crate) fn is_set(&self) -> bool {
        self.set.is_some()
    }

    /// Replaces any earlier deadline.
    pub(crate) fn set(&mut self, deadline: Option<Instant>) {
        let timers = &Context::of(&self.bell.engine).timers;
        let key = deadline.map(|deadline| timers.set(deadline, self.owner, self.bell.clone()));
        if let Some(old) = std::mem::replace(&mut self.set, key) {
            timers.cancel(old);
        }
    }

    /// The deadline, if this instant is the alarm's own. The alarm is then spent, whether or not the instant commits.
    pub(crate) fn rang(&mut self, core: &Core) -> Option<Instant> {
        let rung = self.bell.rung.get(core).take();
        self.set.take_if(|key| Some(*key) == rung).map(|key| key.deadline)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.set(None);
    }
}
