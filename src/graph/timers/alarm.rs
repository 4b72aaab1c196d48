//! The timer of a time operator.

use std::{cell::Cell, panic::Location, sync::Arc, time::Duration};

use super::{Expire, TimerKey};
use crate::{
    Clock, Instant, Stream, Value,
    engine::{Core, Engine, Guarded, Operator, Role, Sources, WeakNode},
    graph::Context,
};

/// One timer of a node, which runs that node in a transaction of its own. Dropping it cancels the timer.
pub(crate) struct Alarm {
    timer: Arc<NodeTimer>,
    owner: u64,
    set: Option<TimerKey>,
}

struct NodeTimer {
    engine: Arc<Engine>,
    node: WeakNode,
    /// The timer that the open transaction is for.
    expired: Guarded<Cell<Option<TimerKey>>>,
}

impl Expire for NodeTimer {
    fn expire(self: Arc<Self>, core: &Core, key: TimerKey) {
        self.expired.get(core).set(Some(key));
        core.transaction(|| core.wake(&self.node));
    }

    fn can_fire_late(&self) -> bool {
        true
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
        let origin = Location::caller();
        let make = |node| {
            let timer = NodeTimer { engine: engine.share(), node, expired: Guarded::new(engine, Cell::new(None)) };
            let alarm = Alarm { timer: Arc::new(timer), owner: Context::of(engine).timers.new_owner(), set: None };
            (operator(alarm), ())
        };
        Stream(engine.transaction(|core| core.add_stateful(origin, role, sources, make).0))
    }

    fn context(&self) -> &Context {
        Context::of(&self.timer.engine)
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.context().clock
    }

    pub(crate) fn is_set(&self) -> bool {
        self.set.is_some()
    }

    /// Sets the deadline, in place of any earlier one. `None` cancels the timer.
    pub(crate) fn set(&mut self, deadline: Option<Instant>) {
        let timers = &Context::of(&self.timer.engine).timers;
        let key = deadline.map(|deadline| timers.set(deadline, self.owner, self.timer.clone()));
        if let Some(old) = std::mem::replace(&mut self.set, key) {
            timers.cancel(old);
        }
    }

    /// Returns the deadline if this alarm opened the current transaction. The alarm is then no longer set, whether or
    /// not the transaction commits.
    pub(crate) fn take_expired(&mut self, core: &Core) -> Option<Instant> {
        let expired = self.timer.expired.get(core).take();
        self.set.take_if(|key| Some(*key) == expired).map(|key| key.deadline)
    }

    /// If this alarm opened the current transaction, returns the latest tick that is due and sets the alarm for the
    /// next one. Ticks are whole periods after the deadline.
    pub(crate) fn tick(&mut self, core: &Core, period: Duration) -> Option<Instant> {
        let due = self.take_expired(core)?;
        let late = self.clock().now().saturating_duration_since(due).as_nanos();
        let tick = due + Duration::from_nanos_u128(late - late % period.as_nanos());
        self.set(Some(tick + period));
        Some(tick)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.set(None);
    }
}
