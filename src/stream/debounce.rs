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
    /// Fires the newest value once no other has come for `quiet`, in a transaction of its own.
    ///
    /// The clock decides, so a value that has had its quiet fires even if the executor is late and another has come
    /// since. With a `quiet` of zero, every value fires.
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
        self.debounce_by(quiet.min(longest), Some(longest), self.without_signals())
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
    /// Set for the first that waits.
    alarm: Alarm,
    quiet: Duration,
    longest: Option<Duration>,
    /// When the last that waits must fire, if there is a `longest`. Values that replace it do not put this off.
    at_latest: Option<Instant>,
    /// Each with its deadline. All but the last have had their quiet, and wait only for the executor.
    waiting: VecDeque<(Instant, T)>,
    change: Staged<Change<T>>,
    signals: PhantomData<fn(A, B)>,
}

/// What the open instant does, if it commits.
enum Change<T> {
    /// The instant's own value has gone out with a flush.
    Passed,
    Forget,
    Wait {
        value: T,
        time: Duration,
        /// A flush or cancel in the same instant has dealt with all earlier values.
        is_alone: bool,
    },
    /// A flush that came too late for this instant, because it depends on the output.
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

    /// What is replaced or forgotten is dropped last, since that may panic.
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
                self.waiting.back_mut().into_iter().for_each(|(deadline, _)| *deadline = self.alarm.clock().now());
                self.set_alarm();
            }
        }
    }
}
