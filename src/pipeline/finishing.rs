//! The timer of a pipeline that has ended and is still finishing its items.
//!
//! The timer counts down the time limit, which restarts whenever an item ends and stands still during a pause. During a
//! pause it makes the pipeline check, at growing intervals, that the pause can still end. It has to poll for that,
//! since nothing notifies a node when the last sink of a cell is dropped.

use std::time::Duration;

use crate::{Clock, Instant};

const FIRST_CHECK: Duration = Duration::from_secs(1);

pub(super) struct Finishing {
    /// The time limit, or `None` if there is none.
    patience: Option<Duration>,
    /// The time that was left when the countdown last stopped.
    left: Option<Duration>,
    timer: Timer,
    /// The interval until the next check of the pause.
    check_after: Duration,
    /// How many items were live at the last update.
    live: usize,
}

#[derive(Clone, Copy)]
enum Timer {
    Off,
    CountsDown(Instant),
    ChecksPause(Instant),
    /// The clock is gone.
    Broken,
}

impl Finishing {
    pub(super) fn new(patience: Option<Duration>) -> Self {
        Self { patience, left: patience, timer: Timer::Off, check_after: FIRST_CHECK, live: 0 }
    }

    /// Starts, stops or restarts the countdown. Call this after each transaction of the pipeline.
    pub(super) fn update(&mut self, clock: &Clock, live: usize, is_paused: bool) {
        if let Timer::Broken = self.timer {
            return;
        }
        if live != self.live {
            (self.live, self.left, self.timer) = (live, self.patience, Timer::Off);
        }
        self.timer = match (self.timer, is_paused) {
            _ if live == 0 => Timer::Off,
            (Timer::CountsDown(_), false) | (Timer::ChecksPause(_), true) => self.timer,
            (_, false) => {
                self.check_after = FIRST_CHECK;
                self.left.map_or(Timer::Off, |left| Timer::CountsDown(clock.after(left)))
            }
            (before, true) => {
                if let Timer::CountsDown(deadline) = before {
                    self.left = Some(deadline.saturating_duration_since(clock.now()));
                }
                Timer::ChecksPause(clock.after(self.check_after))
            }
        };
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.timer {
            Timer::Off | Timer::Broken => None,
            Timer::CountsDown(deadline) | Timer::ChecksPause(deadline) => Some(deadline),
        }
    }

    /// Call this at the deadline. Returns whether the time limit has passed.
    pub(super) fn expire(&mut self) -> bool {
        let has_run_out = matches!(self.timer, Timer::CountsDown(_));
        (self.timer, self.check_after) = (Timer::Off, self.check_after.saturating_mul(2));
        has_run_out
    }

    pub(super) fn lose_clock(&mut self) {
        self.timer = Timer::Broken;
    }
}
