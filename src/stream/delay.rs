//! Shifting a stream in time.

use std::{collections::VecDeque, time::Duration};

use super::Stream;
use crate::{
    Instant, Value,
    capacity::Shrink,
    engine::{Core, Cx, Fire, Input, Operator, Role, Staged, Wiring},
    graph::timers::Alarm,
};

impl<T: Value> Stream<T> {
    /// Fires every value `time` later, in order, each in a transaction of its own.
    ///
    /// The values wait in an unbounded queue. They are lost if this stream's scope closes or the stream is freed.
    #[track_caller]
    pub fn delay(&self, time: Duration) -> Stream<T> {
        Alarm::stream(self.0.engine(), Role::STREAM, self.0.wire(Wiring::Late), |alarm| Delay {
            alarm,
            time,
            waiting: VecDeque::new(),
            arrived: Staged::default(),
        })
    }
}

struct Delay<T> {
    /// The alarm is set for the first value in `waiting`.
    alarm: Alarm,
    time: Duration,
    waiting: VecDeque<(Instant, T)>,
    arrived: Staged<(Instant, T)>,
}

impl<T: Value> Operator for Delay<T> {
    type Inputs = Input<T>;
    type Output = T;
    const KIND: &'static str = "delay";

    fn run<'a>(&mut self, _: &'a Input<T>, cx: Cx<'a, T>) -> Fire<'a, T> {
        cx.watch_transaction();
        Fire::value(self.alarm.take_expired(cx.core()).and_then(|_| self.waiting.pop_front()).map(|(_, value)| value))
    }

    fn late(&mut self, input: &Input<T>, cx: Cx<'_, T>) {
        if let Some(value) = input.fired() {
            self.arrived.stage((self.alarm.clock().after(self.time), value.clone()), &cx);
        }
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        // The value of a failed transaction is dropped last, because dropping it may panic.
        let _rejected = if committed { None } else { Some(std::mem::take(&mut self.arrived)) };
        self.waiting.extend(self.arrived.finish(committed));
        self.waiting.shrink_if_sparse();
        if let Some((deadline, _)) = self.waiting.front()
            && !self.alarm.is_set()
        {
            self.alarm.set(Some(*deadline));
        }
    }
}
