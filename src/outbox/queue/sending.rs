//! Decides when attempts start, and handles their results.

use std::{sync::Arc, time::Duration};

use super::{
    Queue, Time,
    entry::{Body, Entry, Phase},
};
use crate::outbox::{Change, ChangeId, change::has_default_rebase, content::Content, panics::Panics};

/// After this many failures in a row, the queue assumes that the server is down.
const FAILURES_IN_AN_OUTAGE: u32 = 5;

/// The debounce delays a change by at most this many quiet periods.
const LONGEST_DEBOUNCE: u32 = 10;

/// A period in which the server is assumed to be down. All changes share one back-off, and take turns to try the
/// server.
#[derive(Clone, Copy)]
pub(super) struct Outage {
    /// The number of failures from which the length of the shared back-off is computed.
    failures: u32,
    next_turn_at: Time,
    /// The change that had the last turn. Its turn lasts for as long as it has a slot.
    turn: Option<ChangeId>,
}

/// An attempt that the driver must start.
pub(in crate::outbox) struct Launch<C> {
    pub(in crate::outbox) id: ChangeId,
    pub(in crate::outbox) change: Arc<C>,
    pub(in crate::outbox) idempotency_key: Arc<str>,
    pub(in crate::outbox) number: u32,
}

/// How an attempt ended without success.
#[derive(Clone, Debug)]
pub(in crate::outbox) enum Ending {
    Failed(Arc<str>),
    Busy(Duration),
    Refused(Arc<str>),
    Panicked(Arc<str>),
    /// The operation was not called, because the outbox was paused or closed first.
    NotCalled,
}

impl<C: Change> Queue<C> {
    /// Seals the changes that have nothing more to wait for, and returns the attempts that can start now.
    ///
    /// The driver does not call this while the outbox is paused or closing.
    pub(in crate::outbox) fn launch(&mut self, now: Time, mut new_key: impl FnMut() -> Arc<str>) -> Vec<Launch<C>> {
        if now < self.scalars.busy_until {
            return Vec::new();
        }
        for least in [Phase::BackingOff(Time::ZERO), Phase::Debouncing(Time::ZERO)] {
            while let Some((_, id)) = self.first_timer(least).filter(|(time, _)| *time <= now) {
                self.make_ready(id);
            }
        }
        while self.entries.counts().slots < self.settings.at_once
            && let Some((Phase::Ready { in_line, .. }, id)) = self.entries.first_in(Phase::READY)
            && (!in_line || self.is_time_for_a_turn(now))
        {
            self.offer_slot(id, now, &mut new_key);
            if in_line && let Some(outage) = &mut self.scalars.outage {
                outage.turn = Some(id);
            }
        }
        let mut launches = Vec::new();
        while let Some((_, id)) = self.entries.first_in(Phase::Starting) {
            self.set_phase(id, Phase::Sending);
            let entry = self.entry(id);
            let (content, key) = entry.content().zip(entry.seal.clone()).expect("a change with a slot is not sealed");
            let number = entry.attempts.saturating_add(1);
            launches.push(Launch { id, change: content.change.clone(), idempotency_key: key, number });
        }
        launches
    }

    /// Gives a ready change a slot, unless it still has to wait for the debounce or for a failing storage.
    fn offer_slot(&mut self, id: ChangeId, now: Time, new_key: &mut impl FnMut() -> Arc<str>) {
        let entry = self.entry(id);
        if let Some(end) = self.end_of_debounce(id, entry).filter(|end| *end > now) {
            self.set_phase(id, Phase::Debouncing(end));
        } else if entry.seal.is_some() && entry.record_due_in.is_none() {
            self.set_phase(id, Phase::Starting);
        } else if self.writes.error.is_some() {
            self.set_phase(id, Phase::Stalled);
        } else if entry.seal.is_some() {
            self.set_phase(id, Phase::Sealing);
        } else {
            self.save(id, Entry { seal: Some(new_key()), phase: Phase::Sealing, ..entry.clone() });
        }
    }

    fn end_of_debounce(&self, id: ChangeId, entry: &Entry<C>) -> Option<Time> {
        let quiet = self.settings.debounce;
        if quiet.is_zero() || entry.seal.is_some() || id.0 <= self.scalars.last_flushed_id {
            return None;
        }
        let newest = entry.footprint().writes.iter().filter_map(|key| self.entries.lanes().writers(key).next_back());
        let last_pushed = newest.map(|id| self.entry(id).last_pushed).fold(entry.last_pushed, Time::max);
        let latest = entry.first_pushed.saturating_add(quiet.saturating_mul(LONGEST_DEBOUNCE));
        Some(last_pushed.saturating_add(quiet).min(latest))
    }

    fn is_time_for_a_turn(&self, now: Time) -> bool {
        self.scalars.outage.is_none_or(|outage| {
            let turn = outage.turn.and_then(|id| self.entries.get(id));
            outage.next_turn_at <= now && !turn.is_some_and(|entry| entry.phase.has_slot())
        })
    }

    fn first_timer(&self, least: Phase) -> Option<(Time, ChangeId)> {
        match self.entries.first_in(least)? {
            (Phase::Debouncing(time) | Phase::BackingOff(time), id) => Some((time, id)),
            _ => None,
        }
    }

    /// The next time at which [`launch`](Self::launch) may have more to do. Call it right after `launch`.
    pub(in crate::outbox) fn next_launch_at(&self, now: Time) -> Option<Time> {
        if now < self.scalars.busy_until {
            return Some(self.scalars.busy_until).filter(|_| self.entries.counts().pending > 0);
        }
        let timers =
            [Phase::BackingOff(Time::ZERO), Phase::Debouncing(Time::ZERO)].map(|least| self.first_timer(least));
        let outage = self.scalars.outage.filter(|_| self.entries.first_in(Phase::READY).is_some());
        let next_turn = outage.map(|outage| outage.next_turn_at).filter(|time| *time > now);
        timers.into_iter().flatten().map(|(time, _)| time).chain(next_turn).min()
    }

    /// The discarded changes whose attempts the driver must cancel.
    pub(in crate::outbox) fn stopping(&self) -> impl Iterator<Item = ChangeId> {
        self.entries.in_phase(Phase::Stopping).map(|(_, id)| id)
    }

    /// Called when the outbox has ended, which has canceled the attempts that were under way.
    pub(in crate::outbox) fn abandon_attempts(&mut self) {
        self.make_all_ready(Phase::Sending);
    }

    /// Whether nothing more can be sent: each remaining change is parked, is unreadable, or waits for such a change.
    pub(in crate::outbox) fn is_at_rest(&self) -> bool {
        self.entries.first_from(Phase::READY).is_none_or(|phase| matches!(phase, Phase::Parked | Phase::Unreadable))
    }

    /// Starts no attempt before `time`.
    pub(in crate::outbox) fn hold_until(&mut self, time: Time) {
        self.scalars.busy_until = self.scalars.busy_until.max(time);
    }

    pub(in crate::outbox) fn busy_until(&self) -> Time {
        self.scalars.busy_until
    }

    /// Removes a change whose attempt has succeeded, and rebases the later changes that conflict with it. Returns the
    /// change, unless it was discarded during the attempt.
    pub(in crate::outbox) fn succeed(
        &mut self,
        id: ChangeId,
        answer: &C::Answer,
        panics: &mut Panics,
    ) -> Option<Arc<C>> {
        self.end_outage();
        let done = self.entry(id).content().cloned();
        if let Some(done) = &done
            && self.may_rebase
        {
            for later in self.entries.lanes().later_conflicts(id, &done.footprint) {
                self.rebase(later, &done.change, answer, panics);
            }
            self.may_rebase = !has_default_rebase::<C>();
        }
        self.remove(id);
        Some(done?.change.clone())
    }

    fn rebase(&mut self, id: ChangeId, done: &C, answer: &C::Answer, panics: &mut Panics) {
        let entry = self.entry(id);
        // Leave a sealed change alone. A later change can be sealed only if it did not conflict with `done` in an
        // earlier release of the program, whose `keys` were different.
        let Some(content) = entry.content().filter(|_| entry.seal.is_none()) else { return };
        let rebase = || content.change.rebase(done, answer).map(|new| Content::replacing(&content.footprint, new));
        let reason = match panics.catch(rebase) {
            Ok(None) => return,
            Ok(Some(Ok(new))) => return self.save(id, Entry { body: Body::Readable(Arc::new(new)), ..entry.clone() }),
            Ok(Some(Err(rejected))) => format!("it could not be rebased: {rejected}"),
            Err(panic) => format!("`rebase` panicked: {panic}"),
        };
        self.save(id, Entry { phase: Phase::Parked, error: Some(reason.into()), ..entry.clone() });
    }

    /// Handles an attempt that has ended without success, and whose work has stopped.
    pub(in crate::outbox) fn fail(&mut self, id: ChangeId, ending: Ending, now: Time) {
        if let Ending::Busy(wait) = ending {
            self.hold_until(now.saturating_add(wait));
        }
        let mut entry = self.entry(id).clone();
        if entry.phase == Phase::Stopping {
            return self.remove(id);
        }
        if !matches!(ending, Ending::NotCalled) {
            entry.attempts = entry.attempts.saturating_add(1);
            entry.skips_line = false;
        }
        match ending {
            Ending::NotCalled => self.make_ready(id),
            Ending::Failed(reason) => self.back_off(id, Entry { error: Some(reason), ..entry }, now),
            Ending::Busy(wait) => {
                entry.error = Some("the server is busy".into());
                if wait.is_zero() {
                    // Back off, or the change would be retried as fast as the server can answer.
                    return self.back_off(id, entry, now);
                }
                entry.phase = self.ready(false);
                self.entries.set(id, Some(entry));
            }
            Ending::Refused(reason) => {
                self.end_outage();
                self.save(id, Entry { phase: Phase::Parked, error: Some(reason), ..entry });
            }
            Ending::Panicked(reason) => self.save(id, Entry { phase: Phase::Parked, error: Some(reason), ..entry }),
        }
    }

    fn back_off(&mut self, id: ChangeId, mut entry: Entry<C>, now: Time) {
        entry.failures = entry.failures.saturating_add(1);
        self.scalars.failures_in_a_row = self.scalars.failures_in_a_row.saturating_add(1);
        let after = |failures| now.saturating_add(self.settings.backoff.wait(failures));
        if self.scalars.failures_in_a_row < FAILURES_IN_AN_OUTAGE {
            entry.phase = Phase::BackingOff(after(entry.failures));
            return self.entries.set(id, Some(entry));
        }
        // Only a failed turn makes the shared back-off longer. Otherwise a user who keeps pushing changes would delay
        // the next turn for ever.
        let failures = match self.scalars.outage {
            None => Some(entry.failures),
            Some(outage) if outage.turn == Some(id) => Some(outage.failures.saturating_add(1)),
            Some(outage) if self.is_time_for_a_turn(now) => Some(outage.failures),
            Some(_) => None,
        };
        if let Some(failures) = failures {
            self.scalars.outage = Some(Outage { failures, next_turn_at: after(failures), turn: None });
        }
        self.make_all_ready(Phase::BackingOff(Time::ZERO));
        entry.phase = self.ready(false);
        self.entries.set(id, Some(entry));
    }

    pub(super) fn end_outage(&mut self) {
        self.scalars.failures_in_a_row = 0;
        self.scalars.outage = None;
    }
}
