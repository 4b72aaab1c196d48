//! Limiting how often a stream fires.

use std::{mem, time::Duration};

use super::Stream;
use crate::{
    Value,
    engine::{Core, Cx, Fire, Input, Operator, Role, Wiring},
    graph::timers::Alarm,
};

impl<T: Value> Stream<T> {
    /// Fires at most once in each `period`: the first value at once, and then the newest at the end of each period.
    ///
    /// Where it is the only delay in a loop, the first value too waits for the end of a period.
    #[track_caller]
    pub fn throttle(&self, period: Duration) -> Stream<T> {
        Alarm::stream(self.0.engine(), Role::STREAM, self.0.wire(Wiring::Soft), |alarm| Throttle {
            alarm,
            period,
            waiting: None,
            passed: false,
            arrived: None,
        })
    }
}

struct Throttle<T> {
    /// Set while a period is under way.
    alarm: Alarm,
    period: Duration,
    waiting: Option<T>,
    /// What the open instant has done with its value: fired it, or kept it for later.
    passed: bool,
    arrived: Option<T>,
}

impl<T> Throttle<T> {
    fn start_period(&mut self) {
        self.alarm.set(Some(self.alarm.clock().after(self.period)));
    }
}

impl<T: Value> Operator for Throttle<T> {
    type Inputs = Input<T>;
    type Output = T;
    const KIND: &'static str = "throttle";

    fn run<'a>(&mut self, input: &'a Input<T>, cx: Cx<'a, T>) -> Fire<'a, T> {
        if self.alarm.rang(cx.core()).is_some() {
            return Fire::value(self.waiting.take().inspect(|_| self.start_period()));
        }
        cx.watch_instant();
        cx.run_late();
        let value = input.fired_in_time().filter(|_| !self.alarm.is_set());
        self.passed = value.is_some();
        Fire::pass(value)
    }

    fn late(&mut self, input: &Input<T>, cx: Cx<'_, T>) {
        cx.watch_instant();
        self.arrived = input.fired().filter(|_| !self.passed).cloned();
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        let (passed, arrived) = (mem::take(&mut self.passed), self.arrived.take());
        if committed && (passed || arrived.is_some()) {
            if !self.alarm.is_set() {
                self.start_period();
            }
            drop(mem::replace(&mut self.waiting, arrived));
        }
    }
}
