//! Measures how long the machine has been asleep, so that the age of a cached value can include that time.
//!
//! On most systems, `Instant` stops while the machine sleeps and the wall clock does not. The time asleep is therefore
//! the amount by which the wall clock has run ahead. Setting the wall clock forward also counts as sleep. That is
//! harmless, because it only makes values look older than they are.

use std::time::Duration;

use parking_lot::Mutex;

use super::{CENTURY, Clock, Source};
use crate::{Instant, platform::SystemTime};

/// A smaller difference between the two clocks is ignored. It comes from drift, or from the delay between reading them.
const SHORTEST_SLEEP: Duration = Duration::from_secs(2);

/// A clock's time, with how long the machine has slept so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) instant: Instant,
    pub(crate) asleep: Duration,
}

impl Moment {
    /// Returns a deadline on a time scale that includes sleep. It is not comparable with the clock's own time: compare
    /// it only with other such deadlines, or pass it to `has_reached` or `on_the_clock`.
    pub(crate) fn after(self, time: Duration) -> Instant {
        self.instant + self.asleep + time.min(CENTURY)
    }

    pub(crate) fn has_reached(self, deadline: Instant) -> bool {
        self.instant + self.asleep >= deadline
    }

    /// Converts a deadline from `after` to the clock's own time, assuming that the machine stays awake.
    pub(crate) fn on_the_clock(self, deadline: Instant) -> Instant {
        self.instant + deadline.saturating_duration_since(self.instant + self.asleep)
    }
}

impl Clock {
    /// Returns the current time and the time asleep so far. The latter is always zero for virtual and user-defined
    /// clocks.
    pub(crate) fn moment(&self) -> Moment {
        // This is not `crate::sync::Mutex`, because a static outlives a `shuttle` run. The order of threads does not
        // matter here.
        static MACHINE: Mutex<Sleeps> = Mutex::new(Sleeps { last: None, total: Duration::ZERO });
        let is_real = match &self.0 {
            Source::System(_) | Source::Tokio(_) => true,
            Source::Loop(timers) => !timers.is_virtual(),
            Source::Custom(_) => false,
        };
        let asleep = if is_real { MACHINE.lock().observe(Instant::now(), SystemTime::now()) } else { Duration::ZERO };
        Moment { instant: self.now(), asleep }
    }
}

struct Sleeps {
    last: Option<(Instant, SystemTime)>,
    total: Duration,
}

impl Sleeps {
    /// Records a reading of both clocks, and returns the total time asleep so far.
    fn observe(&mut self, instant: Instant, wall: SystemTime) -> Duration {
        if let Some((last_instant, last_wall)) = self.last.replace((instant, wall)) {
            let awake = instant.saturating_duration_since(last_instant);
            let missed = wall.duration_since(last_wall).unwrap_or_default().saturating_sub(awake);
            if missed >= SHORTEST_SLEEP {
                self.total = (self.total + missed).min(CENTURY);
            }
        }
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wall_clock_that_runs_well_ahead_counts_as_sleep() {
        let instant = Instant::now();
        let wall = SystemTime::now();
        let seconds = Duration::from_secs;
        let mut sleeps = Sleeps { last: None, total: Duration::ZERO };
        // The readings show: the start, no sleep, drift, an hour's sleep, a wall clock that was set back, and a
        // minute's sleep.
        let readings = [(0, 0), (10, 10), (20, 21), (25, 3626), (30, 100), (31, 161)];
        let totals =
            readings.map(|(awake, all)| sleeps.observe(instant + seconds(awake), wall + seconds(all)).as_secs());
        assert_eq!(totals, [0, 0, 0, 3600, 3600, 3660]);
    }
}
