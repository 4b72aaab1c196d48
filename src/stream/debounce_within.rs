//! Waiting for a stream to go quiet, but not for ever.

use std::time::Duration;

use super::Stream;
use crate::{
    Instant, Value,
    engine::{Core, Cx, Fire, Input, Operator, Role, Wiring},
    graph::timers::Alarm,
};

impl<T: Value> Stream<T> {
    /// As [`debounce`](Self::debounce), but it fires at most `longest` after the first value that has not fired. So
    /// values that never pause still get through.
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let (keys, typed) = Graph::on(&main).stream_sink();
    /// let saved = typed.debounce_within(Duration::from_secs(2), Duration::from_secs(5)).hold(0);
    ///
    /// for length in 1..=7 {
    ///     keys.send(length);
    ///     main.advance(Duration::from_secs(1));
    /// }
    /// assert_eq!(saved.sample(), 5);
    /// ```
    #[track_caller]
    #[doc(alias = "max_wait")]
    pub fn debounce_within(&self, quiet: Duration, longest: Duration) -> Stream<T> {
        Alarm::stream(self.0.engine(), Role::STREAM, self.0.wire(Wiring::Late), |alarm| DebounceWithin {
            alarm,
            quiet,
            longest,
            waiting: None,
            arrived: None,
        })
    }
}

struct DebounceWithin<T> {
    alarm: Alarm,
    quiet: Duration,
    longest: Duration,
    waiting: Option<Waiting<T>>,
    /// What waits if the open instant commits, and until when.
    arrived: Option<(Waiting<T>, Instant)>,
}

struct Waiting<T> {
    value: T,
    /// Later values do not put this off.
    at_latest: Instant,
}

impl<T: Value> Operator for DebounceWithin<T> {
    type Inputs = Input<T>;
    type Output = T;
    const KIND: &'static str = "debounce_within";

    fn run<'a>(&mut self, _: &'a Input<T>, cx: Cx<'a, T>) -> Fire<'a, T> {
        Fire::value(self.alarm.rang(cx.core()).and_then(|_| self.waiting.take()).map(|waiting| waiting.value))
    }

    fn late(&mut self, input: &Input<T>, cx: Cx<'_, T>) {
        let (Some(value), clock) = (input.fired(), self.alarm.clock()) else { return };
        let at_latest = self.waiting.as_ref().map_or_else(|| clock.after(self.longest), |waiting| waiting.at_latest);
        self.arrived = Some((Waiting { value: value.clone(), at_latest }, clock.after(self.quiet).min(at_latest)));
        cx.watch_instant();
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        if let Some((waiting, deadline)) = self.arrived.take().filter(|_| committed) {
            self.alarm.set(Some(deadline));
            drop(self.waiting.replace(waiting));
        }
    }
}
