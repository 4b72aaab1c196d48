//! The waits between attempts, and cutting them short.
//!
//! An attempt that begins before its back-off would have ended is an *extra* one. If it fails it has used no retry, and
//! the back-off goes on to its old end.

use std::time::Duration;

use super::{Ledger, StrategyHealth};
use crate::{
    Instant,
    clock::CENTURY,
    item::{ItemId, stopping::WaitFor},
    pipeline::{phase::Phase, retry::BackOff, roster::Call},
    platform::usage,
    strategy::Event,
};

/// The retry state of an item or a batch. It exists from the first failed attempt on.
#[derive(Default)]
pub(super) struct Retries {
    /// How many of its attempts have failed, not counting the extra ones.
    used: u32,
    /// The earliest time at which the current back-off may end, from `Retry::at_least`.
    not_before: Option<Instant>,
    /// When the current back-off would have ended, if it has been cut short.
    cut_from: Option<Instant>,
}

impl Ledger {
    /// How many failures the retry policy should count if the leader's current attempt fails. An extra attempt adds
    /// none.
    pub(in crate::pipeline) fn failure_number(&self, leader: ItemId) -> u32 {
        self.retried.get(&leader).map_or(1, |retries| retries.used.saturating_add(retries.cut_from.is_none().into()))
    }

    /// Schedules a retry for a failed attempt. It is due when the back-off is over and the failed attempt has stopped.
    pub(in crate::pipeline) fn retry(&mut self, leader: ItemId, back_off: BackOff, is_stopping: bool) {
        usage::RETRIES.assert_used();
        let Some(Phase::Attempting(_)) = self.phase(leader) else { return };
        self.plan.forget_time();
        let (used, now) = (self.failure_number(leader), self.plan.now());
        let after = |wait: Duration| now + wait.min(CENTURY);
        let retries = self.retried.entry(leader).or_default();
        let end = retries.cut_from.unwrap_or(after(back_off.wait)).max(after(back_off.at_least));
        *retries = Retries { used, not_before: Some(after(back_off.at_least)), cut_from: None };

        let until = Some(end).filter(|end| *end > now);
        self.retries.extend(until.map(|time| (time, leader)));
        self.set_phase(leader, Phase::AwaitingRetry { until, is_stopping: true });
        for id in self.followers(leader) {
            self.set_phase(id, Phase::Following { is_retrying: true });
        }
        if !is_stopping {
            self.stopped(leader);
        }
    }

    /// Records that the work of a failed attempt has stopped.
    pub(super) fn failed_attempt_stopped(&mut self, leader: ItemId, until: Option<Instant>) {
        usage::RETRIES.assert_used();
        self.set_phase(leader, Phase::AwaitingRetry { until, is_stopping: false });
        self.notify_strategy(Call::Event(Event::AttemptFailed(leader)));
        self.ask_about_retry(leader);
    }

    /// Ends the back-offs that are under way, as far as `Retry::at_least` allows.
    pub(in crate::pipeline) fn cut_back_offs(&mut self) {
        if !usage::RETRIES.is_used() || self.retries.is_empty() {
            return;
        }
        self.plan.forget_time();
        for (end, leader) in std::mem::take(&mut self.retries) {
            let retries =
                self.retried.get_mut(&leader).expect("an item is backing off without a record of its retries");
            let until = retries.not_before.map_or(end, |not_before| not_before.min(end));
            if until < end {
                retries.cut_from.get_or_insert(end);
            }
            self.retries.insert((until, leader));
            if let Some(&Phase::AwaitingRetry { is_stopping, .. }) = self.phase(leader) {
                self.set_phase(leader, Phase::AwaitingRetry { until: Some(until), is_stopping });
            }
        }
        self.end_back_offs_until(self.plan.now());
    }

    pub(super) fn end_back_offs_until(&mut self, now: Instant) {
        if !usage::RETRIES.is_used() {
            return;
        }
        while let Some(&(time, leader)) = self.retries.first().filter(|(time, _)| *time <= now) {
            self.retries.remove(&(time, leader));
            if let Some(&Phase::AwaitingRetry { is_stopping, .. }) = self.phase(leader) {
                self.set_phase(leader, Phase::AwaitingRetry { until: None, is_stopping });
                self.ask_about_retry(leader);
            }
        }
    }

    /// Call this just before a retry starts. If a pause or a limit has held it until the original end of its back-off,
    /// it no longer counts as an extra attempt.
    pub(super) fn note_retry_begins(&mut self, leader: ItemId) {
        usage::RETRIES.assert_used();
        if let Some(retries) = self.retried.get_mut(&leader).filter(|retries| retries.cut_from.is_some()) {
            self.plan.forget_time();
            retries.cut_from.take_if(|end| *end <= self.plan.now());
        }
    }

    /// The items whose retries wait for a time.
    pub(in crate::pipeline) fn awaiting_retry(&self) -> Vec<ItemId> {
        if !usage::RETRIES.is_used() {
            return Vec::new();
        }
        self.retries.iter().flat_map(|(_, leader)| self.items_led_by(*leader)).collect()
    }

    fn ask_about_retry(&mut self, leader: ItemId) {
        if let Some(Phase::AwaitingRetry { until: None, is_stopping: false }) = self.phase(leader) {
            self.set_phase(leader, Phase::RetryDue);
            match self.strategy {
                StrategyHealth::Working => self.notify_strategy(Call::Retry(leader)),
                StrategyHealth::Panicked(_) => self.start(leader, WaitFor::All),
            }
        }
    }
}
