//! Ages that count the time for which the machine was asleep.
//!
//! On most systems an `Instant` stands still during sleep, while the wall clock goes on. So the time asleep is how far
//! the wall clock has run ahead. Setting the wall clock forward counts too, which only makes things older than they are.

use std::time::Duration;

use parking_lot::Mutex;

use super::{CENTURY, Clock, Source};
use crate::{Instant, platform::SystemTime};

/// A smaller difference between the two clocks is drift, or the time between reading one and the other.
const SHORTEST_SLEEP: Duration = Duration::from_secs(2);

/// A clock's time, with how long the machine has slept so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) instant: Instant,
    pub(crate) asleep: Duration,
}

impl Moment {
    /// A deadline that sleep brings nearer. It can be compared only with others of its kind, and by the methods below.
    pub(crate) fn after(self, time: Duration) -> Instant {
        self.instant + self.asleep + time.min(CENTURY)
    }

    pub(crate) fn has_reached(self, deadline: Instant) -> bool {
        self.instant + self.asleep >= deadline
    }

    /// When the clock reaches the deadline, if the machine stays awake.
    pub(crate) fn on_the_clock(self, deadline: Instant) -> Instant {
        self.instant + deadline.saturating_duration_since(self.instant + self.asleep)
    }
}

impl Clock {
    /// Virtual time and a program's own source of time never sleep.
    pub(crate) fn moment(&self) -> Moment {
        // Not from `sync`: no order of threads matters to it, and it outlives an explored schedule.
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
    /// Takes a reading of both clocks, and gives the time asleep so far.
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
        let (instant, wall, seconds) = (Instant::now(), SystemTime::now(), Duration::from_secs);
        let mut sleeps = Sleeps { last: None, total: Duration::ZERO };
        // Awake; a little drift; an hour's sleep; the wall clock is set back; a minute's sleep.
        let readings = [(0, 0), (10, 10), (20, 21), (25, 3626), (30, 100), (31, 161)];
        let totals =
            readings.map(|(awake, all)| sleeps.observe(instant + seconds(awake), wall + seconds(all)).as_secs());
        assert_eq!(totals, [0, 0, 0, 3600, 3600, 3660]);
    }
}
