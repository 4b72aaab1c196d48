//! The state machine of one fetched value. Resources, pages and cache entries all change through [`FetchState::next`].
//!
//! That method is a pure function: it starts nothing and reads no clock. Once a state has been committed, a
//! [`Driver`](super::driver::Driver) starts or cancels the fetch and the timer to match it.
//! `guide/fetching-internals.md` describes the transitions.
//!
//! A fetch is *outdated* if the value was invalidated or updated locally after the fetch function was called.

#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use super::load::Load;
use crate::{Error, Instant, Panic, clock::Moment};

/// The shortest grace period of a fetch that replaces or follows an outdated fetch. See `Progress::grace_period`.
const MIN_GRACE_PERIOD: Duration = Duration::from_secs(30);
/// How long the error of an outdated fetch is shown before the next fetch starts.
const ERROR_DISPLAY_TIME: Duration = Duration::from_secs(2);
/// For this long after a fetch has ended, an additional reader does not start another fetch.
const REFETCH_COOLDOWN: Duration = Duration::from_secs(2);

/// The result of a fetch.
pub(super) type FetchResult<T, E> = Result<Arc<T>, Error<Arc<E>>>;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timing {
    pub(super) stale_after: Duration,
    pub(super) refresh_every: Option<Duration>,
}

/// The state of one key. Cloning it runs no user code.
pub(super) struct FetchState<T, E> {
    timing: Timing,
    phase: Phase,
    value: Option<Arc<T>>,
    fetched_at: Option<Instant>,
    error: Option<Error<Arc<E>>>,
    is_wanted: bool,
    /// Whether an optimistic write is holding fetches back. When this becomes true, a running fetch is canceled, and is
    /// requested again for after the write.
    is_held: bool,
    /// The serial number of the latest fetch that was requested.
    serial: u64,
    /// The serial number of the latest fetch that has ended.
    last_ended_serial: u64,
    /// When the value becomes stale, or `None` if it is already known to be stale. Like the next two fields, this is a
    /// [deadline](Moment::after) that counts the time that the computer was asleep.
    fresh_until: Option<Instant>,
    /// When the [`REFETCH_COOLDOWN`] of the last fetch ends, or `None` if no fetch has ended yet.
    cooldown_until: Option<Instant>,
    /// When the next periodic refresh is due, or `None` if no refresh is planned.
    refresh_at: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Idle,
    Fetching(Progress),
    /// An outdated fetch has failed. Its error is shown for a while, and then another fetch starts.
    ShowingError {
        until: Instant,
        grace_period: Duration,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Progress {
    is_debounced: bool,
    called_at: Option<Instant>,
    /// How long this fetch must have run before it can be canceled for being outdated. The period is zero unless this
    /// fetch replaces or follows an outdated fetch, or follows a panic.
    grace_period: Duration,
    /// The value was invalidated or updated after the fetch function was called, so another fetch must follow.
    is_outdated: bool,
}

/// Whether the driver should run a fetch, and when that fetch starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ShouldRun {
    No,
    Now,
    AfterDebounce,
}

pub(super) enum Event<T, E> {
    /// Sets whether anything reads the value or waits for it.
    Wanted(bool),
    /// Sets whether an optimistic write is holding fetches back. Starting to hold also cancels a running fetch, which
    /// starts again when the hold ends.
    Held(bool),
    /// A new reader, a call of `fetch` or a refresh has asked for the value. A fetch starts only if the value is wanted
    /// and stale, and the phase is `Idle`.
    Asked,
    /// Starts a new fetch, which replaces any that is under way.
    Restarted {
        is_debounced: bool,
    },
    /// What has been fetched so far may be out of date.
    Invalidated,
    /// A local update produced this value, which is `None` if there was no value to update. The result of a running
    /// fetch may not include the update, so that fetch becomes outdated.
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
    Ended(FetchResult<T, E>),
    /// An operator panicked in a transaction that the library started, so no caller can receive the panic. The panic is
    /// shown as the error. If `fetches_again` is true and the value is wanted, another fetch follows.
    Panicked {
        panic: Panic,
        fetches_again: bool,
    },
    /// A timer fired. The event does nothing unless the [deadline](FetchState::deadline) has been reached.
    Tick,
}

impl<T, E> FetchState<T, E> {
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
            last_ended_serial: 0,
            fresh_until: None,
            cooldown_until: None,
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
            (Event::Seeded { value, age }, _) if self.value.is_none() => next.store_value(value, age, now),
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
                Phase::ShowingError { grace_period, .. } => next.begin(grace_period, false),
            },
            (Event::Asked | Event::Seeded { .. } | Event::Called { .. } | Event::Ended(_) | Event::Tick, _) => {}
        }
        if next.is_empty() {
            next.begin(Duration::ZERO, false);
        }
        next
    }

    /// Requests a new fetch in place of any other, if the value is wanted.
    fn begin(&mut self, grace_period: Duration, is_debounced: bool) {
        if self.is_wanted {
            self.serial += 1;
            self.error = None;
            self.phase = Phase::Fetching(Progress { is_debounced, grace_period, ..Progress::default() });
        }
    }

    /// Handles a running fetch that has become outdated. If its grace period is over, a new fetch replaces it now.
    /// Otherwise it is marked, so that a new fetch follows it. Does nothing if the fetch function has not been called
    /// yet, because that call will see the change.
    fn outdate(&mut self, now: Moment) {
        let Phase::Fetching(progress @ Progress { called_at: Some(_), .. }) = self.phase else { return };
        if self.elapsed(now) >= progress.grace_period {
            self.begin(self.next_grace_period(now), false);
        } else {
            self.phase = Phase::Fetching(Progress { is_outdated: true, ..progress });
        }
    }

    fn end(&mut self, end: FetchResult<T, E>, another_follows: bool, now: Moment) {
        let grace_period = self.next_grace_period(now);
        (self.phase, self.last_ended_serial, self.error) = (Phase::Idle, self.serial, None);
        self.cooldown_until = Some(now.after(REFETCH_COOLDOWN));
        self.refresh_at = self.timing.refresh_every.map(|period| now.after(period));
        match end {
            Ok(value) if another_follows => {
                self.store_value(value, Duration::ZERO, now);
                self.fresh_until = None;
                self.begin(grace_period, false);
            }
            Ok(value) => self.store_value(value, Duration::ZERO, now),
            Err(error) => {
                (self.error, self.fresh_until) = (Some(error), None);
                if another_follows {
                    self.phase = Phase::ShowingError { until: now.instant + ERROR_DISPLAY_TIME, grace_period };
                }
            }
        }
    }

    fn store_value(&mut self, value: Arc<T>, age: Duration, now: Moment) {
        (self.value, self.fetched_at) = (Some(value), now.instant.checked_sub(age));
        if self.error.is_none() {
            self.fresh_until = Some(now.after(self.timing.stale_after.saturating_sub(age)));
            self.refresh_at = self.timing.refresh_every.map(|period| now.after(period.saturating_sub(age)));
        }
    }

    fn elapsed(&self, now: Moment) -> Duration {
        match self.phase {
            Phase::Fetching(Progress { called_at: Some(at), .. }) => now.instant.saturating_duration_since(at),
            _ => Duration::ZERO,
        }
    }

    /// The grace period for the next fetch: twice as long as the current fetch has run, and at least
    /// [`MIN_GRACE_PERIOD`]. The period grows with each replacement, so even a very slow fetch eventually finishes.
    fn next_grace_period(&self, now: Moment) -> Duration {
        MIN_GRACE_PERIOD.max(2 * self.elapsed(now))
    }

    fn is_fresh(&self, now: Moment) -> bool {
        self.fresh_until.is_some_and(|until| !now.has_reached(until))
    }

    pub(super) fn load(&self) -> Load<T, E> {
        let value = self.value.clone();
        let error = self.error.clone();
        let is_loading = self.is_loading();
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

    /// Whether a new reader should start a fetch now. It should if the value is stale and the phase is `Idle`, except
    /// during the [`REFETCH_COOLDOWN`]. The cooldown applies only if the value has another reader or is already wanted.
    /// It prevents an endless cycle in which the end of a fetch creates a reader, and that reader starts another fetch.
    pub(super) fn new_reader_should_fetch(&self, has_other_reader: bool, now: Moment) -> bool {
        let is_in_cooldown =
            (has_other_reader || self.is_wanted) && self.cooldown_until.is_some_and(|at| !now.has_reached(at));
        self.phase == Phase::Idle && !self.is_fresh(now) && !is_in_cooldown
    }

    /// Whether the fetch with the number [`serial`](Self::serial) should be running, and whether it waits for the
    /// debounce first.
    pub(super) fn should_run(&self) -> ShouldRun {
        match self.phase {
            Phase::Fetching(_) if self.is_held => ShouldRun::No,
            Phase::Fetching(progress) if progress.is_debounced => ShouldRun::AfterDebounce,
            Phase::Fetching(_) => ShouldRun::Now,
            Phase::Idle | Phase::ShowingError { .. } => ShouldRun::No,
        }
    }

    /// The time on the clock at which an [`Event::Tick`] would change something.
    pub(super) fn deadline(&self, now: Moment) -> Option<Instant> {
        match self.phase {
            Phase::Idle => self.refresh_at.filter(|_| self.is_wanted).map(|at| now.on_the_clock(at)),
            Phase::Fetching(progress) => {
                progress.called_at.filter(|_| progress.is_outdated).map(|at| at + progress.grace_period)
            }
            Phase::ShowingError { until, .. } => Some(until),
        }
    }

    /// The lowest serial number whose result a caller that starts to wait now may accept. This is zero if the value is
    /// fresh, the current fetch's number if a fetch is under way and not outdated, and otherwise the next fetch's
    /// number.
    pub(super) fn first_good_serial(&self, now: Moment) -> u64 {
        match self.phase {
            _ if self.is_fresh(now) => 0,
            Phase::Fetching(progress) if !progress.is_outdated => self.serial,
            _ => self.serial + 1,
        }
    }

    /// The result for a caller that waits for the fetch with this serial number, once that or a later fetch has ended.
    pub(super) fn answer(&self, serial: u64) -> Option<FetchResult<T, E>> {
        self.error.clone().map(Err).or(self.value.clone().map(Ok)).filter(|_| self.last_ended_serial >= serial)
    }
}

impl<T, E> Clone for FetchState<T, E> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), error: self.error.clone(), ..*self }
    }
}
