//! Gathering values into lists.

use std::{mem, time::Duration};

use super::Stream;
use crate::{
    Value,
    engine::{Core, Cx, Fire, Input, Operator, Role, Staged},
    graph::timers::Alarm,
};

impl<T: Value> Stream<T> {
    /// Collects values into lists, in order. A list fires in the transaction that adds its `most`th value. If that
    /// takes too long, it fires `wait` after its first value, in a transaction of its own. No list is empty.
    ///
    /// The values of an unfinished list are lost if this stream's scope closes or the stream is freed. To save values
    /// in batches, use [`strategy::Batch`](crate::strategy::Batch).
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let (log, lines) = Graph::on(&main).stream_sink();
    /// let upload = lines.chunks(3, Duration::from_secs(1)).hold(vec![]);
    ///
    /// (1..=4).for_each(|line| log.send(line));
    /// assert_eq!(upload.sample(), [1, 2, 3]);
    /// main.advance(Duration::from_secs(1));
    /// assert_eq!(upload.sample(), [4]);
    /// ```
    ///
    /// # Panics
    ///
    /// Panics if `most` is zero.
    #[track_caller]
    #[doc(alias = "buffer", alias = "chunks_timeout")]
    pub fn chunks(&self, most: usize, wait: Duration) -> Stream<Vec<T>> {
        assert!(most > 0, "`chunks` needs room for at least one value: give `usize::MAX` to gather by time alone");
        Alarm::stream(self.0.engine(), Role::STREAM, self.0.trigger(), |alarm| Chunks {
            alarm,
            most,
            wait,
            gathered: Vec::new(),
            change: Staged::default(),
        })
    }
}

struct Chunks<T> {
    /// The alarm is set while `gathered` is not empty.
    alarm: Alarm,
    most: usize,
    wait: Duration,
    gathered: Vec<T>,
    change: Staged<Change<T>>,
}

/// What the open transaction does, if it commits.
enum Change<T> {
    Add(T),
    /// Clears the list. A copy of it has fired, together with this transaction's value.
    Clear,
}

impl<T: Value> Operator for Chunks<T> {
    type Inputs = Input<T>;
    type Output = Vec<T>;
    const KIND: &'static str = "chunks";

    fn run<'a>(&mut self, input: &'a Input<T>, cx: Cx<'a, Vec<T>>) -> Fire<'a, Vec<T>> {
        if self.alarm.take_expired(cx.core()).is_some() {
            return Fire::Value(mem::take(&mut self.gathered));
        }
        let Some(value) = input.fired() else { return Fire::Nothing };
        if self.gathered.len() + 1 < self.most {
            self.change.stage(Change::Add(value.clone()), &cx);
            return Fire::Nothing;
        }
        self.change.stage(Change::Clear, &cx);
        Fire::Value(self.gathered.iter().chain([value]).cloned().collect())
    }

    fn finish(&mut self, _: &Core, committed: bool) {
        match self.change.finish(committed) {
            None => {}
            Some(Change::Add(value)) => {
                self.gathered.push(value);
                if !self.alarm.is_set() {
                    self.alarm.set(Some(self.alarm.clock().after(self.wait)));
                }
            }
            Some(Change::Clear) => {
                self.alarm.set(None);
                drop(mem::take(&mut self.gathered));
            }
        }
    }
}
