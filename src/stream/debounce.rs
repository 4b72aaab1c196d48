//! Waiting for a stream to go quiet.

use std::{
    marker::PhantomData,
    mem,
    time::{Duration, Instant},
};

use super::Stream;
use crate::{
    Value,
    engine::{Core, Cx, Fire, Input, Operator, Role, Wire, Wiring},
    graph::timers::Alarm,
};

impl<T: Value> Stream<T> {
    /// Fires the newest value once no other has come for `quiet`, in a transaction of its own.
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let (keys, typed) = Graph::on(&main).stream_sink();
    /// let query = typed.debounce(Duration::from_millis(150)).hold("");
    ///
    /// keys.send("f");
    /// main.advance(Duration::from_millis(100));
    /// keys.send("fizz");
    /// main.advance(Duration::from_millis(100));
    /// assert_eq!(query.sample(), "");
    /// main.advance(Duration::from_millis(50));
    /// assert_eq!(query.sample(), "fizz");
    /// ```
    #[track_caller]
    pub fn debounce(&self, quiet: Duration) -> Stream<T> {
        let unused = || Wire::<()>::open(Wiring::Read);
        self.debounce_by(quiet, (self.0.wire(Wiring::Late), unused(), unused()))
    }

    /// Like [`debounce`](Self::debounce), but `flush` fires a waiting value at once, and `cancel` forgets it.
    ///
    /// A flushed value fires in the transaction of the flush, and a value that comes in that very transaction is
    /// flushed too. `cancel` forgets only a value that came before it, and wins over a simultaneous flush.
    #[track_caller]
    pub fn debounce_with<A: Value, B: Value>(
        &self,
        quiet: Duration,
        flush: &Stream<A>,
        cancel: &Stream<B>,
    ) -> Stream<T> {
        self.debounce_by(quiet, (self.0.wire(Wiring::Soft), flush.0.wire(Wiring::Soft), cancel.0.wire(Wiring::Soft)))
    }

    #[track_caller]
    fn debounce_by<A: Value, B: Value>(&self, quiet: Duration, wires: (Wire<T>, Wire<A>, Wire<B>)) -> Stream<T> {
        Alarm::stream(self.0.engine(), Role::STREAM, wires, |alarm| Debounce {
            alarm,
            quiet,
            waiting: None,
            change: Change::None,
            signals: PhantomData,
        })
    }
}

struct Debounce<T, A, B> {
    alarm: Alarm,
    quiet: Duration,
    waiting: Option<T>,
    change: Change<T>,
    signals: PhantomData<fn(A, B)>,
}

/// What the open instant does, if it commits.
enum Change<T> {
    None,
    /// The instant's own value has gone out with a flush.
    Passed,
    Forget,
    Wait(T, Instant),
    /// A flush that came too late for this instant, because it depends on the output.
    Hurry,
}

impl<T: Value, A: Value, B: Value> Operator for Debounce<T, A, B> {
    type Inputs = (Input<T>, Input<A>, Input<B>);
    type Output = T;
    const KIND: &'static str = "debounce";

    fn run<'a>(&mut self, (input, flush, cancel): &'a Self::Inputs, cx: Cx<'a, T>) -> Fire<'a, T> {
        cx.watch_instant();
        cx.run_late();
        if self.alarm.rang(cx.core()).is_some() {
            return Fire::value(self.waiting.take());
        }
        if flush.fired_in_time().is_none() {
            return Fire::Nothing;
        }
        if let Some(value) = input.fired_in_time() {
            self.change = Change::Passed;
            return Fire::Pass(value);
        }
        self.change = Change::Forget;
        Fire::value(self.waiting.as_ref().filter(|_| cancel.fired_in_time().is_none()).cloned())
    }

    fn late(&mut self, (input, flush, cancel): &Self::Inputs, cx: Cx<'_, T>) {
        cx.watch_instant();
        let late_flush = flush.fired().is_some() && flush.fired_in_time().is_none();
        if let Some(value) = input.fired().filter(|_| !matches!(self.change, Change::Passed)) {
            let wait = if late_flush { Duration::ZERO } else { self.quiet };
            self.change = Change::Wait(value.clone(), self.alarm.clock().after(wait));
        } else if cancel.fired().is_some() {
            self.change = Change::Forget;
        } else if late_flush {
            self.change = Change::Hurry;
        }
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        let (value, deadline) = match mem::replace(&mut self.change, Change::None) {
            _ if !committed => return,
            Change::None => return,
            Change::Passed | Change::Forget => (None, None),
            Change::Wait(value, deadline) => (Some(value), Some(deadline)),
            Change::Hurry => return self.alarm.set(self.waiting.as_ref().map(|_| self.alarm.clock().now())),
        };
        self.alarm.set(deadline);
        drop(mem::replace(&mut self.waiting, value));
    }
}
