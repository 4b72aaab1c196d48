//! Streams that the clock fires.

use std::time::Duration;

use super::Stream;
use crate::{
    Cell, Graph, Instant,
    clock::CENTURY,
    engine::{Core, Cx, Fire, Input, Operator, Role, Staged, When, Wiring},
    graph::timers::Alarm,
};

impl Graph {
    /// Fires every `period` from now, with the time of the tick.
    ///
    /// Each tick is a whole number of periods after the start, so the ticks do not drift. If the executor is late, the
    /// ticks that were missed are skipped.
    ///
    /// # Panics
    ///
    /// Panics if `period` is zero.
    #[track_caller]
    pub fn interval(&self, period: Duration) -> Stream<Instant> {
        assert!(!period.is_zero(), "the period of an `interval` must be longer than zero");
        Alarm::stream(&self.0, Role::STREAM, (), |mut alarm| {
            alarm.set(Some(alarm.clock().after(period)));
            Interval { alarm, period: period.min(CENTURY) }
        })
    }

    /// Fires when the time in `deadline` comes, in a transaction of its own. The value fired is that time. If the time
    /// has already passed, it fires as soon as it can.
    ///
    /// Each update of the cell replaces the deadline, and `None` clears it.
    #[track_caller]
    pub fn at(&self, deadline: &Cell<Option<Instant>>) -> Stream<Instant> {
        Alarm::stream(&self.0, Role::RUNS_WHEN_BUILT, deadline.0.wire(Wiring::Late), |alarm| At {
            alarm,
            next: Staged::default(),
        })
    }
}

struct Interval {
    alarm: Alarm,
    period: Duration,
}

impl Operator for Interval {
    type Inputs = ();
    type Output = Instant;
    const KIND: &'static str = "interval";

    fn run<'a>(&mut self, (): &'a (), cx: Cx<'a, Instant>) -> Fire<'a, Instant> {
        Fire::value(self.alarm.tick(cx.core(), self.period))
    }
}

struct At {
    alarm: Alarm,
    next: Staged<Option<Instant>>,
}

impl Operator for At {
    type Inputs = Input<Option<Instant>>;
    type Output = Instant;
    const KIND: &'static str = "at";

    fn run<'a>(&mut self, _: &'a Self::Inputs, cx: Cx<'a, Instant>) -> Fire<'a, Instant> {
        if cx.is_new() {
            cx.run_late();
        }
        Fire::value(self.alarm.take_expired(cx.core()))
    }

    fn late(&mut self, deadline: &Self::Inputs, cx: Cx<'_, Instant>) {
        self.next.stage(deadline.value(When::After).copied().flatten(), &cx);
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        if let Some(next) = self.next.finish(committed) {
            self.alarm.set(next);
        }
    }
}
