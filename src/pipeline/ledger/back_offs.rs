//! The waits between attempts, and cutting them short.
//!
//! An attempt that begins before its back-off would have ended is an *extra* one. If it fails it has used no retry, and
//! the back-off goes on to its old end.

use std::time::Duration;

use super::{Health, Ledger};
use crate::{
    Instant,
    clock::CENTURY,
    item::{ItemId, stopping::WaitFor},
    pipeline::{phase::Phase, retry::BackOff, roster::Call},
    strategy::Event,
};

/// What the ledger keeps of an item, or of the first of a batch, from its first retry on.
#[derive(Default)]
pub(super) struct Retries {
    /// How many of its attempts have failed, not counting the extra ones.
    used: u32,
    /// The current back-off is never cut to end before this.
    not_before: Option<Instant>,
    /// When the current back-off would have ended, if it has been cut short.
    cut_from: Option<Instant>,
}

impl Ledger {
    /// The number of the failure that the attempt of `first` ends with, for the retry policy. An extra attempt has the
    /// number of the failure before it.
    pub(in crate::pipeline) fn failure_number(&self, first: ItemId) -> u32 {
        self.retried.get(&first).map_or(1, |retries| retries.used.saturating_add(retries.cut_from.is_none().into()))
    }

    /// An attempt has failed, and another follows after a back-off, once this one has stopped.
    pub(in crate::pipeline) fn retry(&mut self, first: ItemId, back_off: BackOff, is_stopping: bool) {
        let Some(Phase::Attempting(_)) = self.phase(first) else { return };
        self.plan.forget_time();
        let (used, now) = (self.failure_number(first), self.plan.now());
        let after = |wait: Duration| now + wait.min(CENTURY);
        let retries = self.retried.entry(first).or_default();
        let end = retries.cut_from.unwrap_or(after(back_off.wait)).max(after(back_off.at_least));
        *retries = Retries { used, not_before: Some(after(back_off.at_least)), cut_from: None };

        let until = Some(end).filter(|end| *end > now);
        self.retries.extend(until.map(|time| (time, first)));
        self.set_phase(first, Phase::AwaitingRetry { until, is_stopping: true });
        for id in self.followers(first) {
            self.set_phase(id, Phase::Following { is_retrying: true });
        }
        if !is_stopping {
            self.stopped(first);
        }
    }

    /// The work of a failed attempt is gone.
    pub(super) fn failed_attempt_stopped(&mut self, first: ItemId, until: Option<Instant>) {
        self.set_phase(first, Phase::AwaitingRetry { until, is_stopping: false });
        self.tell(Call::Event(Event::AttemptFailed(first)));
        self.ask_about_retry(first);
    }

    /// Ends the back-offs that are under way, as far as `Retry::at_least` allows.
    pub(in crate::pipeline) fn cut_back_offs(&mut self) {
        if self.retries.is_empty() {
            return;
        }
        self.plan.forget_time();
        for (end, first) in std::mem::take(&mut self.retries) {
            let retries = self.retried.get_mut(&first).expect("an item that backs off has been retried");
            let until = retries.not_before.map_or(end, |not_before| not_before.min(end));
            if until < end {
                retries.cut_from.get_or_insert(end);
            }
            self.retries.insert((until, first));
            if let Some(&Phase::AwaitingRetry { is_stopping, .. }) = self.phase(first) {
                self.set_phase(first, Phase::AwaitingRetry { until: Some(until), is_stopping });
            }
        }
        self.end_back_offs_until(self.plan.now());
    }

    pub(super) fn end_back_offs_until(&mut self, now: Instant) {
        while let Some(&(time, first)) = self.retries.first().filter(|(time, _)| *time <= now) {
            self.retries.remove(&(time, first));
            if let Some(&Phase::AwaitingRetry { is_stopping, .. }) = self.phase(first) {
                self.set_phase(first, Phase::AwaitingRetry { until: None, is_stopping });
                self.ask_about_retry(first);
            }
        }
    }

    /// A retry is about to begin. If a pause or a limit has held it until the old end of its back-off, it is no extra one.
    pub(super) fn note_retry_begins(&mut self, first: ItemId) {
        if let Some(retries) = self.retried.get_mut(&first).filter(|retries| retries.cut_from.is_some()) {
            self.plan.forget_time();
            retries.cut_from.take_if(|end| *end <= self.plan.now());
        }
    }

    /// The items whose retries wait for a time.
    pub(in crate::pipeline) fn awaiting_retry(&self) -> Vec<ItemId> {
        self.retries.iter().flat_map(|(_, first)| self.sharing(*first)).collect()
    }

    fn ask_about_retry(&mut self, first: ItemId) {
        if let Some(Phase::AwaitingRetry { until: None, is_stopping: false }) = self.phase(first) {
            self.set_phase(first, Phase::RetryDue);
            match self.strategy {
                Health::Sound => self.tell(Call::Retry(first)),
                Health::Panicked(_) => self.start(first, WaitFor::All),
            }
        }
    }
}
