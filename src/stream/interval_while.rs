//! Ticks that a cell starts and stops.

use std::time::Duration;

use super::Stream;
use crate::{
    Cell, Graph, Instant,
    clock::CENTURY,
    engine::{Core, Cx, Fire, Input, Operator, Role, Staged, When, Wiring},
    graph::timers::Alarm,
};

impl Graph {
    /// Like [`interval`](Self::interval), but it ticks only while `running` is true. The periods count from when
    /// `running` became true, and no timer is set while it is false. `running` may depend on the ticks.
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let graph = Graph::on(&main);
    /// let countdown = graph.loop_cell(|left: &seltzer::Cell<u32>| {
    ///     let ticks = graph.interval_while(&left.map(|left| *left > 0), Duration::from_secs(1));
    ///     ticks.fold(3, |left, _| left - 1)
    /// });
    ///
    /// main.advance(Duration::from_secs(60));
    /// assert_eq!(countdown.sample(), 0);
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if `period` is zero.
    #[track_caller]
    pub fn interval_while(&self, running: &Cell<bool>, period: Duration) -> Stream<Instant> {
        assert!(!period.is_zero(), "the period of an `interval_while` must be longer than zero");
        Alarm::stream(&self.0, Role::RUNS_WHEN_BUILT, running.0.wire(Wiring::Late), |alarm| IntervalWhile {
            alarm,
            period: period.min(CENTURY),
            will_run: Staged::default(),
        })
    }
}

struct IntervalWhile {
    /// The alarm is set while `running` is true.
    alarm: Alarm,
    period: Duration,
    will_run: Staged<bool>,
}

impl Operator for IntervalWhile {
    type Inputs = Input<bool>;
    type Output = Instant;
    const KIND: &'static str = "interval_while";

    fn run<'a>(&mut self, _: &'a Input<bool>, cx: Cx<'a, Instant>) -> Fire<'a, Instant> {
        if cx.is_new() {
            cx.run_late();
        }
        Fire::value(self.alarm.tick(cx.core(), self.period))
    }

    fn late(&mut self, running: &Input<bool>, cx: Cx<'_, Instant>) {
        self.will_run.stage(running.value(When::After) == Some(&true), &cx);
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        if let Some(runs) = self.will_run.finish(committed).filter(|runs| *runs != self.alarm.is_set()) {
            self.alarm.set(runs.then(|| self.alarm.clock().after(self.period)));
        }
    }
}
