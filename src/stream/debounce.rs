//! Waiting for a stream to go quiet.

use std::{collections::VecDeque, marker::PhantomData, mem, time::Duration};

use super::Stream;
use crate::{
    Instant, Value,
    capacity::Shrink,
    engine::{Core, Cx, Fire, Input, Operator, Role, Staged, Wire, Wiring},
    graph::timers::Alarm,
};

impl<T: Value> Stream<T> {
    /// Fires the newest value once no other value has arrived for `quiet`, in a transaction of its own.
    ///
    /// The clock decides which values fire. If a value has waited for `quiet`, it fires even if the executor is late
    /// and another value has arrived since. With a `quiet` of zero, every value fires.
    ///
    /// **A waiting value is lost if this stream's scope closes, if the stream is freed, or if the program ends.** So do
    /// not debounce saves with this. Use a pipeline with [`strategy::Debounce`](crate::strategy::Debounce) around
    /// [`KeepLatest`](crate::strategy::KeepLatest). That pipeline finishes its waiting saves when its scope closes or
    /// you shut it down. This operator does not fire early at such an end, because it may be a timeout that raises an
    /// alarm when a heartbeat stops.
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
        self.debounce_by(quiet, None, self.without_signals())
    }

    /// Like [`debounce`](Self::debounce), but it fires at most `longest` after the first value that has not fired. So
    /// it still fires when values keep coming without a pause.
    ///
    /// As with `debounce`, a waiting value is lost if this stream's scope closes.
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
        self.debounce_by(quiet.min(longest), Some(longest), self.without_signals())
    }

    /// Like [`debounce`](Self::debounce), but `flush` fires a waiting value at once, and `cancel` forgets it.
    ///
    /// A flushed value fires in the same transaction as the flush. A value that arrives in that transaction is flushed
    /// too. `cancel` forgets only a value from an earlier transaction. If `flush` and `cancel` fire together, `cancel`
    /// wins.
    ///
    /// If one of the three inputs depends on the result with no other delay in between, that input takes effect only
    /// after its transaction. That stays so even if a switch later opens the loop.
    ///
    /// As with `debounce`, a waiting value is lost if this stream's scope closes before you flush it.
    #[track_caller]
    pub fn debounce_with<A: Value, B: Value>(
        &self,
        quiet: Duration,
        flush: &Stream<A>,
        cancel: &Stream<B>,
    ) -> Stream<T> {
        let wires = (self.0.wire(Wiring::Soft), flush.0.wire(Wiring::Soft), cancel.0.wire(Wiring::Soft));
        self.debounce_by(quiet, None, wires)
    }

    fn without_signals(&self) -> (Wire<'_, T>, Wire<'_, ()>, Wire<'_, ()>) {
        (self.0.wire(Wiring::Late), Wire::open(Wiring::Read), Wire::open(Wiring::Read))
    }

    #[track_caller]
    fn debounce_by<A: Value, B: Value>(
        &self,
        quiet: Duration,
        longest: Option<Duration>,
        wires: (Wire<T>, Wire<A>, Wire<B>),
    ) -> Stream<T> {
        Alarm::stream(self.0.engine(), Role::STREAM, wires, |alarm| Debounce {
            alarm,
            quiet,
            longest,
            at_latest: None,
            waiting: VecDeque::new(),
            change: Staged::default(),
            signals: PhantomData,
        })
    }
}

struct Debounce<T, A, B> {
    /// The alarm is set for the first value in `waiting`.
    alarm: Alarm,
    quiet: Duration,
    longest: Option<Duration>,
    /// The time by which the last waiting value must fire, if there is a `longest`. A value that replaces it keeps this
    /// time.
    at_latest: Option<Instant>,
    /// The values that have yet to fire, each with its deadline. All but the last are past their deadline, and wait
    /// only for the executor.
    waiting: VecDeque<(Instant, T)>,
    change: Staged<Change<T>>,
    signals: PhantomData<fn(A, B)>,
}

/// What the open transaction does, if it commits.
enum Change<T> {
    /// A flush has fired the value that arrived in this transaction.
    Passed,
    Forget,
    Wait {
        value: T,
        time: Duration,
        /// A flush or cancel in the same transaction has dealt with all earlier values.
        is_alone: bool,
    },
    /// Fires the waiting value as soon as possible. The flush depends on this node's output, so it came too late for
    /// this transaction.
    Hurry,
}

impl<T, A, B> Debounce<T, A, B> {
    fn set_alarm(&mut self) {
        self.alarm.set(self.waiting.front().map(|(deadline, _)| *deadline));
    }
}

impl<T: Value, A: Value, B: Value> Operator for Debounce<T, A, B> {
    type Inputs = (Input<T>, Input<A>, Input<B>);
    type Output = T;
    const KIND: &'static str = "debounce";

    fn run<'a>(&mut self, (input, flush, cancel): &'a Self::Inputs, cx: Cx<'a, T>) -> Fire<'a, T> {
        cx.run_late();
        if self.alarm.take_expired(cx.core()).is_some() {
            let due = self.waiting.pop_front();
            self.set_alarm();
            self.waiting.shrink_if_sparse();
            return Fire::value(due.map(|(_, value)| value));
        }
        if flush.fired_in_time().is_none() {
            return Fire::Nothing;
        }
        if let Some(value) = input.fired_in_time() {
            self.change.stage(Change::Passed, &cx);
            return Fire::Pass(value);
        }
        self.change.stage(Change::Forget, &cx);
        Fire::value(self.waiting.back().filter(|_| cancel.fired_in_time().is_none()).map(|(_, value)| value.clone()))
    }

    fn late(&mut self, (input, flush, cancel): &Self::Inputs, cx: Cx<'_, T>) {
        let late_flush = flush.fired().is_some() && flush.fired_in_time().is_none();
        if let Some(value) = input.fired().filter(|_| !matches!(self.change.get(), Some(Change::Passed))) {
            let time = if late_flush { Duration::ZERO } else { self.quiet };
            let is_alone = flush.fired().is_some() || cancel.fired().is_some();
            self.change.stage(Change::Wait { value: value.clone(), time, is_alone }, &cx);
        } else if cancel.fired().is_some() {
            self.change.stage(Change::Forget, &cx);
        } else if late_flush {
            self.change.stage(Change::Hurry, &cx);
        }
    }

    /// Applies the staged change. Values that are replaced or forgotten are dropped last, because dropping them may
    /// panic.
    fn finish(&mut self, _: &Core, committed: bool) {
        match self.change.finish(committed) {
            None => {}
            Some(Change::Passed | Change::Forget) => {
                let _forgotten = mem::take(&mut self.waiting);
                self.set_alarm();
            }
            Some(Change::Wait { value, time, is_alone }) => {
                let _forgotten = is_alone.then(|| mem::take(&mut self.waiting));
                let now = self.alarm.clock().now();
                let replaced = self.waiting.pop_back_if(|(deadline, _)| *deadline >= now && !self.quiet.is_zero());
                if replaced.is_none() {
                    self.at_latest = self.longest.map(|longest| self.alarm.clock().after(longest));
                }
                let deadline = self.alarm.clock().after(time);
                self.waiting.push_back((self.at_latest.map_or(deadline, |latest| latest.min(deadline)), value));
                if self.waiting.len() == 1 {
                    self.set_alarm();
                }
            }
            Some(Change::Hurry) => {
                if let Some((deadline, _)) = self.waiting.back_mut() {
                    *deadline = self.alarm.clock().now();
                }
                self.set_alarm();
            }
        }
    }
}
