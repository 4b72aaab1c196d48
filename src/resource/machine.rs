//! The state machine of one fetched value. Resources, pages and cache entries all change through [`Fetch::next`].
//!
//! That method is a pure function: it starts nothing and reads no clock. Once a state has been committed, a
//! [`Driver`](super::driver::Driver) starts or cancels the fetch and the timer to match it.
//! `guide/fetching-internals.md` describes the transitions.
//!
//! A fetch is *outdated* if the value was invalidated after the fetch function was called.

#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use super::load::Load;
use crate::{Error, Instant, Panic, clock::Moment};

/// A fetch that has replaced another may run for at least this long before it is replaced itself.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);
/// How long the error of an outdated fetch is shown before the next fetch starts.
const ERROR_TIME: Duration = Duration::from_secs(2);
/// For this long after a fetch has ended, an additional reader does not start another fetch.
const QUIET_TIME: Duration = Duration::from_secs(2);

/// The result of a fetch.
pub(super) type End<T, E> = Result<Arc<T>, Error<Arc<E>>>;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timing {
    pub(super) stale_after: Duration,
    pub(super) refresh_every: Option<Duration>,
}

/// The state of one key. Cloning it runs no user code.
pub(super) struct Fetch<T, E> {
    timing: Timing,
    phase: Phase,
    value: Option<Arc<T>>,
    fetched_at: Option<Instant>,
    error: Option<Error<Arc<E>>>,
    is_wanted: bool,
    is_held: bool,
    /// The serial numbers of the latest fetch that was requested, and of the latest that has ended.
    serial: u64,
    ended: u64,
    /// These three are [deadlines](Moment::after) that include the time that the computer was asleep. In order, `None`
    /// means that the value is stale, that the quiet time is over, and that no refresh is planned.
    fresh_until: Option<Instant>,
    quiet_until: Option<Instant>,
    refresh_at: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Idle,
    Fetching(Progress),
    /// An outdated fetch has failed. Its error is shown for a while, and then another fetch starts.
    ShowingError {
        until: Instant,
        patience: Duration,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Progress {
    is_debounced: bool,
    called_at: Option<Instant>,
    /// How long the fetch may run before an invalidation replaces it. This is zero unless it is a replacement itself.
    patience: Duration,
    /// The value was invalidated after the fetch function was called, so another fetch must follow.
    is_outdated: bool,
}

pub(super) enum Event<T, E> {
    /// Sets whether anything reads the value or waits for it.
    Wanted(bool),
    /// Sets whether an optimistic write prevents fetches from starting.
    Held(bool),
    /// A new reader, a call of `fetch` or a refresh asks for a fetch, if the value is stale and none is under way.
    Asked,
    /// Starts a new fetch, which replaces any that is under way.
    Restarted {
        is_debounced: bool,
    },
    /// What has been fetched so far may be out of date.
    Invalidated,
    /// The value, if there is one, was modified locally. A fetch that is under way may be missing that change.
    Updated(Option<Arc<T>>),
    Set(Arc<T>),
    Seeded {
        value: Arc<T>,
        age: Duration,
    },
    Reset,
    /// The fetch function has been called for the fetch with this serial number.
    Called {
        serial: u64,
        at: Instant,
    },
    Ended(End<T, E>),
    /// An operator panicked on a change that has no caller to return the panic to. The panic is shown as the error.
    /// With `fetches_again`, another fetch follows.
    Panicked {
        panic: Panic,
        fetches_again: bool,
    },
    /// The [deadline](Fetch::deadline) may have come.
    Tick,
}

impl<T, E> Fetch<T, E> {
    pub(super) fn new(timing: Timing) -> Self {
        Self {
            timing,
            phase: Phase::Idle,
            value: None,
            fetched_at: None,
            error: None,
            is_wanted: false,
            is_held: false,
            serial: 0,
            ended: 0,
            fresh_until: None,
            quiet_until: None,
            refresh_at: None,
        }
    }

    /// The state after `event`.
    #[must_use]
    pub(super) fn next(&self, event: Event<T, E>, now: Moment) -> Self {
        let mut next = self.clone();
        match (event, self.phase) {
            (Event::Wanted(true), _) => next.is_wanted = true,
            (Event::Wanted(false), _) => (next.is_wanted, next.phase) = (false, Phase::Idle),
            (Event::Held(true), Phase::Fetching(_)) if !self.is_held => {
                next.is_held = true;
                next.begin(Duration::ZERO, false);
            }
            (Event::Held(is_held), _) => next.is_held = is_held,
            (Event::Asked, Phase::Idle) if !self.is_fresh(now) => next.begin(Duration::ZERO, false),
            (Event::Restarted { is_debounced }, _) => next.begin(Duration::ZERO, is_debounced),
            (Event::Invalidated, Phase::Idle) => {
                next.fresh_until = None;
                next.begin(Duration::ZERO, false);
            }
            (Event::Invalidated, _) => {
                next.fresh_until = None;
                next.outdate(now);
            }
            (Event::Updated(value), _) => {
                next.value = value;
                next.outdate(now);
            }
            (Event::Set(value), _) => {
                next.serial += 1;
                next.end(Ok(value), false, now);
            }
            (Event::Seeded { value, age }, _) if self.value.is_none() => next.take_value(value, age, now),
            (Event::Reset, _) => {
                (next.value, next.fetched_at, next.error, next.fresh_until) = (None, None, None, None);
                next.begin(Duration::ZERO, false);
            }
            (Event::Called { serial, at }, Phase::Fetching(progress)) if serial == self.serial => {
                next.phase = Phase::Fetching(Progress { called_at: Some(at), ..progress });
            }
            (Event::Ended(end), Phase::Fetching(progress)) => next.end(end, progress.is_outdated, now),
            (Event::Panicked { panic, fetches_again }, _) => {
                next.serial += 1;
                next.end(Err(Error::Panicked(panic)), fetches_again && self.is_wanted, now);
            }
            (Event::Tick, phase) if self.deadline(now).is_some_and(|deadline| deadline <= now.instant) => match phase {
                Phase::Idle => next.begin(Duration::ZERO, false),
                Phase::Fetching(_) => next.outdate(now),
                Phase::ShowingError { patience, .. } => next.begin(patience, false),
            },
            (Event::Asked | Event::Seeded { .. } | Event::Called { .. } | Event::Ended(_) | Event::Tick, _) => {}
        }
        if next.is_empty() {
            next.begin(Duration::ZERO, false);
        }
        next
    }

    /// Requests a new fetch in place of any other, if the value is wanted.
    fn begin(&mut self, patience: Duration, is_debounced: bool) {
        if self.is_wanted {
            self.serial += 1;
            self.error = None;
            self.phase = Phase::Fetching(Progress { is_debounced, patience, ..Progress::default() });
        }
    }

    /// Ensures that the last fetch is called after this moment. A fetch that has not been called yet already meets
    /// that.
    fn outdate(&mut self, now: Moment) {
        let Phase::Fetching(progress @ Progress { called_at: Some(_), .. }) = self.phase else { return };
        if self.time_run(now) >= progress.patience {
            self.begin(self.next_patience(now), false);
        } else {
            self.phase = Phase::Fetching(Progress { is_outdated: true, ..progress });
        }
    }

    fn end(&mut self, end: End<T, E>, another_follows: bool, now: Moment) {
        let patience = self.next_patience(now);
        (self.phase, self.ended, self.error) = (Phase::Idle, self.serial, None);
        self.quiet_until = Some(now.after(QUIET_TIME));
        self.refresh_at = self.timing.refresh_every.map(|period| now.after(period));
        match end {
            Ok(value) if another_follows => {
                self.take_value(value, Duration::ZERO, now);
                self.fresh_until = None;
                self.begin(patience, false);
            }
            Ok(value) => self.take_value(value, Duration::ZERO, now),
            Err(error) => {
                (self.error, self.fresh_until) = (Some(error), None);
                if another_follows {
                    self.phase = Phase::ShowingError { until: now.instant + ERROR_TIME, patience };
                }
            }
        }
    }

    fn take_value(&mut self, value: Arc<T>, age: Duration, now: Moment) {
        (self.value, self.fetched_at) = (Some(value), now.instant.checked_sub(age));
        if self.error.is_none() {
            self.fresh_until = Some(now.after(self.timing.stale_after.saturating_sub(age)));
            self.refresh_at = self.timing.refresh_every.map(|period| now.after(period.saturating_sub(age)));
        }
    }

    fn time_run(&self, now: Moment) -> Duration {
        match self.phase {
            Phase::Fetching(Progress { called_at: Some(at), .. }) => now.instant.saturating_duration_since(at),
            _ => Duration::ZERO,
        }
    }

    /// The patience doubles with each replacement, so that even a very slow fetch eventually gets to finish.
    fn next_patience(&self, now: Moment) -> Duration {
        LEAST_PATIENCE.max(2 * self.time_run(now))
    }

    fn is_fresh(&self, now: Moment) -> bool {
        self.fresh_until.is_some_and(|until| !now.has_reached(until))
    }

    pub(super) fn load(&self) -> Load<T, E> {
        let (value, error, is_loading) = (self.value.clone(), self.error.clone(), self.is_loading());
        Load { value, error, is_loading, is_previous: false, fetched_at: self.fetched_at }
    }

    pub(super) fn value(&self) -> Option<&Arc<T>> {
        self.value.as_ref()
    }

    pub(super) fn serial(&self) -> u64 {
        self.serial
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    pub(super) fn is_loading(&self) -> bool {
        matches!(self.phase, Phase::Fetching(_))
    }

    /// Whether there is no value, error or fetch. `next` never leaves a wanted value in this state.
    pub(super) fn is_empty(&self) -> bool {
        self.phase == Phase::Idle && self.value.is_none() && self.error.is_none()
    }

    /// Whether a new reader should start a fetch now. A reader that was created because a fetch ended must not start
    /// another, or that could repeat for ever.
    pub(super) fn is_due(&self, has_other_reader: bool, now: Moment) -> bool {
        let is_quiet = (has_other_reader || self.is_wanted) && self.quiet_until.is_some_and(|at| !now.has_reached(at));
        self.phase == Phase::Idle && !self.is_fresh(now) && !is_quiet
    }

    /// Returns `Some` if the fetch with the number [`serial`](Self::serial) should be under way. The `bool` says
    /// whether it waits for the debounce first.
    pub(super) fn should_run(&self) -> Option<bool> {
        match self.phase {
            Phase::Fetching(progress) if !self.is_held => Some(progress.is_debounced),
            _ => None,
        }
    }

    /// The time on the clock at which an [`Event::Tick`] would change something.
    pub(super) fn deadline(&self, now: Moment) -> Option<Instant> {
        match self.phase {
            Phase::Idle => self.refresh_at.filter(|_| self.is_wanted).map(|at| now.on_the_clock(at)),
            Phase::Fetching(it) => it.called_at.filter(|_| it.is_outdated).map(|at| at + it.patience),
            Phase::ShowingError { until, .. } => Some(until),
        }
    }

    /// The serial number of the first fetch that is newer than every invalidation so far, or zero if the value is
    /// fresh.
    pub(super) fn first_good_serial(&self, now: Moment) -> u64 {
        match self.phase {
            _ if self.is_fresh(now) => 0,
            Phase::Fetching(progress) if !progress.is_outdated => self.serial,
            _ => self.serial + 1,
        }
    }

    /// The result for a caller that waits for the fetch with this serial number, once that or a later fetch has ended.
    pub(super) fn answer(&self, serial: u64) -> Option<End<T, E>> {
        self.error.clone().map(Err).or(self.value.clone().map(Ok)).filter(|_| self.ended >= serial)
    }
}

impl<T, E> Clone for Fetch<T, E> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), error: self.error.clone(), ..*self }
    }
}
