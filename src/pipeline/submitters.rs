//! The calls of `submit` that wait for room, first come, first served.

use std::{collections::BTreeMap, task::Waker};

use crate::{engine::after_unlock, sync::Mutex};

#[derive(Default)]
pub(super) struct Submitters(Mutex<Line>);

#[derive(Default)]
struct Line {
    /// The waiting calls, by their number in line. A call that has been woken has no waker.
    waiting: BTreeMap<u64, Option<Waker>>,
    last_turn: u64,
    /// The pipeline admits no more, so there is no order to keep.
    is_closed: bool,
}

/// A place in the line, which is given up when this is dropped.
pub(super) struct Turn<'a> {
    submitters: &'a Submitters,
    number: u64,
}

impl Submitters {
    pub(super) fn join(&self) -> Turn<'_> {
        let mut line = self.0.lock();
        line.last_turn += 1;
        let number = line.last_turn;
        line.waiting.insert(number, None);
        Turn { submitters: self, number }
    }

    pub(super) fn wake_first(&self) {
        let first = self.0.lock().waiting.first_entry().and_then(|mut first| first.get_mut().take());
        if let Some(first) = first {
            after_unlock(|| first.wake());
        }
    }

    pub(super) fn close(&self) {
        let mut line = self.0.lock();
        line.is_closed = true;
        let all: Vec<_> = line.waiting.values_mut().filter_map(Option::take).collect();
        drop(line);
        all.into_iter().for_each(|waker| after_unlock(|| waker.wake()));
    }
}

impl Turn<'_> {
    /// Returns whether this call is first in line. In either case, `waker` is woken when the call should check again.
    pub(super) fn has_come(&self, waker: &Waker) -> bool {
        let waker = waker.clone();
        let mut line = self.submitters.0.lock();
        let _replaced = line.waiting.insert(self.number, Some(waker));
        let has_come = line.is_closed || line.waiting.keys().next() == Some(&self.number);
        drop(line);
        has_come
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut line = self.submitters.0.lock();
        let was_first = line.waiting.keys().next() == Some(&self.number);
        let _waker = line.waiting.remove(&self.number);
        drop(line);
        if was_first {
            self.submitters.wake_first();
        }
    }
}
