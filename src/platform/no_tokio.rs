//! Stand-ins for tokio's clock. They have no values, so the code that would use them is compiled away.

use std::{
    convert::Infallible,
    task::{Poll, Waker},
};

use crate::{Instant, clock::ClockEnded};

pub(crate) enum TokioClock {}

impl TokioClock {
    pub(crate) fn now(&self) -> Instant {
        match *self {}
    }

    pub(crate) fn sleep_until(&self, _: Instant) -> TokioSleep {
        match *self {}
    }
}

pub(crate) struct TokioSleep(Infallible);

impl TokioSleep {
    pub(crate) fn poll(&mut self, _: &Waker, _: bool) -> Poll<Result<(), ClockEnded>> {
        match self.0 {}
    }
}
