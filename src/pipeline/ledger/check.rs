//! The invariants of a ledger between transactions.

use std::collections::BTreeSet;

use super::{Entry, Ledger};
use crate::{
    item::{ItemId, Progress},
    pipeline::{journal::Stats, phase::Phase},
};

impl Ledger {
    /// Panics if an invariant is broken.
    pub(in crate::pipeline) fn check_invariants(&self, is_paused: bool) {
        assert!(self.journal.changes.is_empty() && self.released.is_empty(), "the last transaction has been settled");
        assert!(self.plan.steps.is_empty() && self.unreported.is_none() && self.finished_leaders.is_empty());
        assert_eq!(self.roster.len(), self.live().count(), "the strategy sees the live items");
        for (id, status) in self.live() {
            assert_eq!(self.roster.progress(id), Some(status.progress), "the strategy sees how far {id:?} has come");
        }

        let mut counted = Stats { waiting: 0, running: 0, retrying: 0, ..self.journal.stats };
        self.live().for_each(|(_, status)| counted.count(status.stage, 1));
        assert_eq!(self.journal.stats, counted);
        let ended = counted.succeeded + counted.failed + counted.canceled;
        assert_eq!(ended + self.live_count() as u64, self.last_id.0, "every input is live or has ended");
        let entries = || self.entries.iter().map(|(id, entry)| (ItemId(id), entry));
        assert_eq!(self.refused, entries().filter(|(_, entry)| matches!(entry.phase, Phase::Refused { .. })).count());
        assert_eq!(self.stopping.len(), entries().filter(|(_, entry)| !entry.is_live).count());

        let timed = entries().filter_map(|(id, entry)| match entry.phase {
            Phase::AwaitingRetry { until, .. } => Some((until?, id)),
            _ => None,
        });
        assert_eq!(self.retries, timed.collect(), "exactly the retries that wait for a time have a deadline");
        assert!(self.retried.keys().all(|id| self.phase(*id).is_some()), "nothing is kept of an item that has gone");
        let starts = BTreeSet::from_iter(&self.starts);
        for (id, entry) in entries() {
            assert!(!entry.phase.awaits_release() || is_paused && starts.contains(&id), "only a pause holds {id} back");
            assert!(!(is_paused && matches!(entry.phase, Phase::Blocked { .. })), "a pause sends {id} back to waiting");
            self.check_entry(id, entry);
        }
        for (key, batch) in &self.batches {
            let is_member = |id: &ItemId| self.entries.get(id.0).is_some_and(|e| e.is_live && e.batch == Some(*key));
            assert!(!batch.items.is_empty() && batch.items.iter().all(is_member), "batch {key} has its live items");
        }
    }

    fn check_entry(&self, id: ItemId, entry: &Entry) {
        let Entry { phase, is_live, status, batch, .. } = entry;
        assert!(!is_live || *status == phase.status(status.attempt), "the status of {id} matches its phase");
        let leader = batch.map(|key| self.batches[&key].leader);
        assert!(!matches!(phase, Phase::Beginning | Phase::AwaitingRetry { until: None, is_stopping: false }));
        assert_eq!(status.attempt > 0, phase.progress() > Progress::Starting, "exactly what runs has an attempt");
        match phase {
            Phase::Stopping => assert!(!is_live && batch.is_none()),
            Phase::Joined => {
                let leader = leader.filter(|leader| *leader != id).and_then(|leader| self.phase(leader));
                assert!(
                    *is_live && leader.is_some_and(|leader| leader.progress() < Progress::Begun),
                    "{id} waits for a leader"
                );
            }
            Phase::Following { .. } => assert!(*is_live && leader.is_some_and(|leader| leader != id)),
            Phase::Refused { .. } => assert!(is_live),
            Phase::Blocked { waits: 1.. } | Phase::Started { waits: 1.. } => {
                assert!(*is_live && self.stopping.len() > 0, "{id} waits for work that is stopping");
            }
            _ if *is_live => {
                assert!(leader.is_none_or(|leader| leader == id), "{id} is alone, or the leader of its batch")
            }
            _ => assert!(leader == Some(id), "{id} stands for a batch"),
        }
    }
}
