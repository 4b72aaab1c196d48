//! Replaces the types of the tokio clock in builds without it. These types are uninhabited, so the compiler removes the
//! code that uses them.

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
