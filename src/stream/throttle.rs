//! Limiting how often a stream fires.

use std::{collections::VecDeque, time::Duration};

use super::Stream;
use crate::{
    Instant, Value,
    capacity::Shrink,
    engine::{Core, Cx, Fire, Input, Operator, Role, Staged, Wiring},
    graph::timers::Alarm,
};

impl<T: Value> Stream<T> {
    /// Fires at most once in each `period`. The first value fires at once. After that, the newest value fires at the
    /// end of each period.
    ///
    /// **A value that waits for the end of a period is lost if this stream's scope closes, if the stream is freed, or
    /// if the program ends.** So do not throttle saves with this. Use a pipeline with
    /// [`strategy::Debounce`](crate::strategy::Debounce) around [`KeepLatest`](crate::strategy::KeepLatest). That
    /// pipeline finishes its waiting saves when its scope closes or you shut it down.
    ///
    /// With a `period` of zero, every value fires.
    ///
    /// If `throttle` is the only delay in a loop, the first value also waits for the end of a period. That stays so
    /// even if a switch later opens the loop.
    #[track_caller]
    pub fn throttle(&self, period: Duration) -> Stream<T> {
        Alarm::stream(self.0.engine(), Role::STREAM, self.0.wire(Wiring::Soft), |alarm| Throttle {
            alarm,
            period,
            period_end: None,
            waiting: VecDeque::new(),
            arrival: Staged::default(),
        })
    }
}

struct Throttle<T> {
    /// The alarm is set for the end of the period.
    alarm: Alarm,
    period: Duration,
    /// `None` between periods.
    period_end: Option<Instant>,
    /// The values that have yet to fire. There is at most one, unless the period is zero.
    waiting: VecDeque<T>,
    arrival: Staged<Arrival<T>>,
}

/// What the open transaction has done with its value.
enum Arrival<T> {
    Fired,
    Kept(T),
}

impl<T> Throttle<T> {
    fn set_period(&mut self, is_under_way: bool) {
        self.period_end = is_under_way.then(|| self.alarm.clock().after(self.period));
        self.alarm.set(self.period_end);
    }

    /// Whether a new value can fire without waiting. This reads the clock, because on a busy executor the alarm can be
    /// late.
    fn can_fire_at_once(&self) -> bool {
        self.waiting.is_empty()
            && self.period_end.is_none_or(|end| self.period.is_zero() || end < self.alarm.clock().now())
    }
}

impl<T: Value> Operator for Throttle<T> {
    type Inputs = Input<T>;
    type Output = T;
    const KIND: &'static str = "throttle";

    fn run<'a>(&mut self, input: &'a Input<T>, cx: Cx<'a, T>) -> Fire<'a, T> {
        if self.alarm.take_expired(cx.core()).is_some() {
            self.set_period(!self.waiting.is_empty());
            let next = self.waiting.pop_front();
            self.waiting.shrink_if_sparse();
            return Fire::value(next);
        }
        let value = input.fired_in_time().filter(|_| self.can_fire_at_once());
        match value {
            Some(_) => self.arrival.stage(Arrival::Fired, &cx),
            None => cx.run_late(),
        }
        Fire::pass(value)
    }

    fn late(&mut self, input: &Input<T>, cx: Cx<'_, T>) {
        if let Some(value) = input.fired().filter(|_| self.arrival.get().is_none()) {
            self.arrival.stage(Arrival::Kept(value.clone()), &cx);
        }
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        match self.arrival.finish(committed) {
            None => {}
            Some(Arrival::Fired) => self.set_period(!self.period.is_zero()),
            Some(Arrival::Kept(value)) => {
                if self.period_end.is_none() {
                    self.set_period(true);
                }
                let _replaced = self.waiting.pop_back_if(|_| !self.period.is_zero());
                self.waiting.push_back(value);
            }
        }
    }
}
