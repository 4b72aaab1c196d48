//! What must hold whenever the executor has nothing left to do: only real work holds an item up, and the urgent go first.

use std::collections::BTreeSet;

use seltzer::{Instant, pipeline::Stage};

use super::{
    audit::{Audit, Record},
    policy::{Job, Leaf, Wrapper},
};
use crate::support::ms;

/// What the last check has seen.
#[derive(Default)]
pub struct LastStall {
    /// How many attempts there had been.
    attempts: usize,
    /// The jobs that were ready and had a high priority, each with the job that it had that from.
    urgent: BTreeSet<(usize, usize)>,
    ended: BTreeSet<usize>,
}

impl Audit {
    pub fn check_progress(&mut self, now: Instant) {
        let ready: Vec<Job> =
            self.jobs.iter().filter(|record| self.is_ready(record)).map(|record| record.job).collect();
        if !self.is_paused {
            for &job in &ready {
                let is_held = self.policy.layers().any(|(wrapper, mask)| self.is_full(wrapper, mask, job, now));
                self.require(is_held, || format!("{job:?} waits, though no limit is filled by real work"));
            }
        }
        self.note("a pause holds an item that is ready", self.is_paused && !ready.is_empty());

        let urgent: BTreeSet<_> = ready.iter().flat_map(|job| self.reasons_for_urgency(*job)).collect();
        if self.policy.has_priorities() && !self.policy.waits_for_inputs() {
            for (number, _) in &urgent & &self.last_stall.urgent {
                self.check_not_overtaken(self.jobs[number].job);
            }
            let has_begun = |(number, _): &&(usize, usize)| self.has_been_called(self.jobs[*number].job);
            let went: Vec<_> = self.last_stall.urgent.iter().filter(has_begun).copied().collect();
            self.note("an urgent item goes while others wait", !went.is_empty() && !ready.is_empty());
            self.note("an item goes on a lent priority", went.iter().any(|(job, lender)| job != lender));
        }
        let ended = self.jobs.iter().filter(|record| record.stage.is_some() && !record.is_live());
        let ended = ended.map(|record| record.job.number).collect();
        self.last_stall = LastStall { attempts: self.attempts.len(), urgent, ended };
        self.loosest_most = self.most;
    }

    /// Whether only a pause or a limit can be what keeps the job's next attempt from beginning.
    fn is_ready(&self, record: &Record) -> bool {
        let mask = self.policy.mask();
        let is_mate = |other: &Job| (other.key ^ record.job.key) & mask == 0;
        let group_is_busy = self.attempts.iter().any(|attempt| attempt.is_alive && is_mate(&attempt.jobs[0]));
        let has_older_mate =
            self.jobs.iter().any(|other| other.is_live() && other.id < record.id && is_mate(&other.job));
        let may_follow_a_debounced_job = self.policy.debounces_a_limit()
            && !self.is_flushed
            && self.jobs.iter().any(|other| other.stage == Some(Stage::Waiting));
        match record.stage {
            Some(Stage::Retrying) => record.back_off_is_cut && !group_is_busy && !may_follow_a_debounced_job,
            Some(Stage::Waiting) if self.policy.waits_for_inputs() && !self.is_flushed => false,
            Some(Stage::Waiting) => match self.policy.leaf {
                Leaf::Parallel | Leaf::SwitchLatest => true,
                _ => !group_is_busy && !has_older_mate,
            },
            _ => false,
        }
    }

    fn is_full(&self, wrapper: Wrapper, mask: u8, job: Job, now: Instant) -> bool {
        let is_mate = |other: &Job| (other.key ^ job.key) & mask == 0;
        let alive = self.attempts.iter().filter(|attempt| attempt.is_alive && is_mate(&attempt.jobs[0])).count();
        let begun_within = |period: u64| {
            let called = self.attempts.iter().map(|attempt| (attempt.jobs[0], attempt.at));
            let all = called.chain(self.canceled_before_call.iter().copied());
            all.filter(|(other, at)| is_mate(other) && *at + ms(period) > now).count()
        };
        match wrapper {
            Wrapper::Limit(most) => {
                let backs_off = |other: &&Record| other.stage == Some(Stage::Retrying) && !other.back_off_is_cut;
                alive + self.jobs.iter().filter(backs_off).filter(|other| is_mate(&other.job)).count()
                    >= most.or(self.most)
            }
            Wrapper::FairLimit(most) => alive >= most.or(self.most),
            Wrapper::RateLimit(most, period) => begun_within(period) >= most.or(self.most),
            Wrapper::Spaced(gap) => begun_within(gap) >= 1,
            Wrapper::PerGroup(_) | Wrapper::Debounce(..) | Wrapper::MapInput => false,
        }
    }

    /// For a job that is ready: its number, with that of each special job which is itself or waits behind it.
    fn reasons_for_urgency(&self, job: Job) -> Vec<(usize, usize)> {
        let runs_in_order = matches!(self.policy.leaf, Leaf::Queue | Leaf::Batch { at_once: 1, .. });
        let waits_for_it =
            |other: Job| other == job || runs_in_order && (other.key ^ job.key) & self.policy.mask() == 0;
        let waiting = self.jobs.iter().filter(|other| other.stage == Some(Stage::Waiting)).map(|other| other.job);
        waiting
            .filter(|other| other.is_special && waits_for_it(*other))
            .map(|other| (job.number, other.number))
            .collect()
    }

    /// `urgent` has been ready since the last check. No ordinary job under the very same limits may have begun.
    fn check_not_overtaken(&mut self, urgent: Job) {
        let (limit_mask, leaf_mask) = (self.policy.innermost_limit_mask(), self.policy.mask());
        let may_be_urgent = |job: &Job| {
            let mut special = self
                .jobs
                .iter()
                .map(|other| other.job)
                .filter(|other| other.is_special && (other.key ^ job.key) & leaf_mask == 0);
            match self.policy.leaf {
                Leaf::Parallel => job.is_special,
                Leaf::Queue | Leaf::Batch { .. } => special.any(|other| !self.last_stall.ended.contains(&other.number)),
                // A priority passes down a chain of inputs that replace each other.
                _ => special.next().is_some(),
            }
        };
        let mut begun = self.attempts[self.last_stall.attempts..].iter().map(|attempt| attempt.jobs[0]);
        let overtaker = begun.find(|job| (job.key ^ urgent.key) & limit_mask == 0 && !may_be_urgent(job));
        self.require(overtaker.is_none(), || format!("{overtaker:?} has overtaken {urgent:?}"));
    }
}
