//! Stand-ins for tokio's clock. They have no values, so the code that would use them is compiled away.

use std::{
    convert::Infallible,
    task::{Poll, Waker},
};

use super::ClockEnded;
use crate::Instant;

pub(super) enum TokioClock {}

impl TokioClock {
    pub(super) fn now(&self) -> Instant {
        match *self {}
    }

    pub(super) fn sleep_until(&self, _: Instant) -> TokioSleep {
        match *self {}
    }
}

pub(super) struct TokioSleep(Infallible);

impl TokioSleep {
    pub(super) fn poll(&mut self, _: &Waker, _: bool) -> Poll<Result<(), ClockEnded>> {
        match self.0 {}
    }
}
