//! Follows the attempts and the ends of a run from outside, and notes every broken promise.

use std::collections::{BTreeMap, BTreeSet};

use seltzer::{
    Instant,
    pipeline::{ItemId, Stage, Stats, Transition},
};

use super::{
    policy::{Job, Leaf, Most, Policy, Wrapper},
    progress::LastStall,
};
use crate::pipeline::names::ms;

pub struct Audit {
    pub policy: Policy,
    pub is_paused: bool,
    /// Whether no job has been admitted since the last flush or shutdown.
    pub is_flushed: bool,
    /// The value of the cell that limits follow.
    pub most: usize,
    /// Its highest value since the executor last ran. An attempt that began under that value may still be called.
    pub loosest_most: usize,
    pub jobs: Vec<Record>,
    pub attempts: Vec<Attempt>,
    /// The attempts that were canceled between their beginning and their call. They have used a share of a rate.
    pub canceled_before_call: Vec<(Job, Instant)>,
    pub last_stall: LastStall,
    returns: usize,
    /// The place among the returns, and the number, of the last job that was published as its operation returned it.
    last_published: (usize, usize),
    pub reached: BTreeSet<&'static str>,
    /// Callbacks note faults instead of panicking, since the library would catch the panic.
    pub faults: Vec<String>,
}

pub struct Record {
    pub job: Job,
    pub id: Option<ItemId>,
    pub stage: Option<Stage>,
    pub attempt: u32,
    /// Whether the back-off since its latest call has been cut short.
    pub back_off_is_cut: bool,
    /// Its latest attempt, by its place in `attempts`.
    latest: Option<usize>,
}

pub struct Attempt {
    pub jobs: Vec<Job>,
    number: u32,
    pub at: Instant,
    pub is_alive: bool,
    returned: Option<usize>,
}

impl Record {
    pub fn is_live(&self) -> bool {
        matches!(self.stage, Some(Stage::Waiting | Stage::Running | Stage::Retrying))
    }
}

impl Audit {
    pub fn new(policy: Policy, most: usize) -> Self {
        Self {
            policy,
            is_paused: false,
            is_flushed: false,
            most,
            loosest_most: most,
            jobs: Vec::new(),
            attempts: Vec::new(),
            canceled_before_call: Vec::new(),
            last_stall: LastStall::default(),
            returns: 0,
            last_published: (0, 0),
            reached: BTreeSet::new(),
            faults: Vec::new(),
        }
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        if std::mem::replace(&mut self.is_paused, is_paused) && !is_paused {
            self.cut_back_offs();
        }
    }

    pub fn set_most(&mut self, most: usize) {
        self.note("a limit is raised from zero", self.most == 0 && most > 0 && self.jobs.iter().any(Record::is_live));
        (self.most, self.loosest_most) = (most, self.loosest_most.max(most));
    }

    pub fn flush(&mut self) {
        let waits = self.jobs.iter().any(|record| record.stage == Some(Stage::Waiting));
        self.note("a flush ends a wait", waits && self.policy.waits_for_inputs());
        self.is_flushed = true;
        self.cut_back_offs();
    }

    fn cut_back_offs(&mut self) {
        for record in self.jobs.iter_mut().filter(|record| record.stage == Some(Stage::Retrying)) {
            record.back_off_is_cut = true;
            self.reached.insert("a back-off is cut short");
        }
    }

    pub fn require(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        self.faults.extend((!holds).then(fault));
    }

    pub fn note(&mut self, situation: &'static str, reached: bool) {
        self.reached.extend(reached.then_some(situation));
    }

    pub fn number(&mut self, job: Job) -> Job {
        let job = Job { number: self.jobs.len(), is_bad: job.is_bad && self.policy.rejects_bad_jobs(), ..job };
        self.jobs.push(Record { job, id: None, stage: None, attempt: 0, back_off_is_cut: false, latest: None });
        job
    }

    /// Returns the attempt's place, for [`Self::returned`] and [`Self::dropped`].
    pub fn called(&mut self, jobs: &[Job], number: u32, at: Instant) -> usize {
        self.check_batch(jobs, number);
        self.require(!self.is_paused, || format!("{jobs:?} is called during a pause"));
        self.require(!jobs.iter().any(|job| job.is_bad), || format!("{jobs:?} should have been rejected"));
        let place = self.attempts.len();
        for job in jobs {
            let record = &mut self.jobs[job.number];
            (record.latest, record.back_off_is_cut) = (Some(place), false);
        }
        self.attempts.push(Attempt { jobs: jobs.to_vec(), number, at, is_alive: true, returned: None });
        self.check_bounds(jobs[0], at);
        place
    }

    fn check_batch(&mut self, jobs: &[Job], number: u32) {
        let most = if let Leaf::Batch { most, .. } = self.policy.leaf { most } else { 1 };
        let fits = |pair: &[Job]| {
            let ids = (self.jobs[pair[0].number].id, self.jobs[pair[1].number].id);
            ids.0 < ids.1 && !pair[1].is_special && (pair[0].key ^ pair[1].key) & self.policy.mask() == 0
        };
        self.require(jobs.len() <= most && jobs.windows(2).all(fits), || format!("{jobs:?} is no batch"));
        let earlier = BTreeSet::from_iter(jobs.iter().map(|job| self.jobs[job.number].latest));
        let before = earlier.first().copied().flatten().map(|place| &self.attempts[place]);
        let follows = earlier.len() == 1 && before.map_or(0, |before| before.number) + 1 == number;
        let (overlaps, has_lost_first) =
            (before.is_some_and(|b| b.is_alive), before.is_some_and(|b| b.jobs[0] != jobs[0]));
        self.require(follows && !overlaps, || format!("attempt {number} at {jobs:?} does not follow the one before"));
        self.note("a batch has several items", jobs.len() > 1);
        self.note("a batch is retried", jobs.len() > 1 && number > 1);
        self.note("a batch is retried without its first", has_lost_first);
    }

    fn check_bounds(&mut self, job: Job, now: Instant) {
        let count = |mask: u8, counts: &dyn Fn(&Attempt) -> bool| {
            self.attempts.iter().filter(|other| (other.jobs[0].key ^ job.key) & mask == 0 && counts(other)).count()
        };
        let of_leaf = match self.policy.leaf {
            Leaf::Parallel | Leaf::SwitchLatest => usize::MAX,
            Leaf::Batch { at_once, .. } => at_once,
            _ => 1,
        };
        let mut bounds = vec![("the leaf", count(self.policy.mask(), &|other| other.is_alive), of_leaf)];
        let number = |most: Most| most.or(self.loosest_most);
        for (wrapper, mask) in self.policy.layers() {
            match wrapper {
                Wrapper::Limit(most) | Wrapper::FairLimit(most) => {
                    bounds.push(("a limit is reached", count(mask, &|other| other.is_alive), number(most)));
                }
                Wrapper::RateLimit(most, period) => {
                    let counts = |other: &Attempt| other.at + ms(period) > now;
                    bounds.push(("a rate is reached", count(mask, &counts), number(most)));
                }
                _ => {}
            }
        }
        for (bound, count, most) in bounds {
            self.require(count <= most, || format!("{job:?} makes {count} where {most} is the most: {bound}"));
            self.note(bound, count == most);
        }
    }

    pub fn returned(&mut self, attempt: usize) {
        self.returns += 1;
        self.attempts[attempt].returned = Some(self.returns);
    }

    pub fn dropped(&mut self, attempt: usize) {
        self.attempts[attempt].is_alive = false;
    }

    pub fn has_been_called(&self, job: Job) -> bool {
        self.jobs[job.number].latest.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.attempts.iter().all(|attempt| !attempt.is_alive)
    }

    /// For an end that is what the operation returned.
    pub fn published(&mut self, job: Job) {
        let attempt = &self.attempts[self.jobs[job.number].latest.expect("it has had an attempt")];
        let place = (attempt.returned.unwrap_or(0), attempt.jobs.iter().position(|own| *own == job).unwrap());
        let before = std::mem::replace(&mut self.last_published, place);
        self.require(before < place, || format!("{job:?} is published after what returned later"));
    }

    pub fn changed(&mut self, change: &Transition<Job>, now: Instant) {
        let record = &mut self.jobs[change.input().number];
        let (before, stage) = (record.stage.replace(change.stage()), change.stage());
        (record.id, record.attempt) = (Some(change.id()), change.attempt());
        let called = record.latest.map_or(0, |place| self.attempts[place].number);
        self.is_flushed &= before.is_some() || stage != Stage::Waiting;
        if matches!((before, stage), (Some(Stage::Running), Stage::Canceled(_))) && change.attempt() > called {
            self.canceled_before_call.push((*change.input(), now));
        }
        let is_recalled = before == Some(Stage::Running) && stage == Stage::Waiting;
        self.note("a pause recalls an item", is_recalled);
        let follows = match before {
            None => matches!(stage, Stage::Waiting | Stage::Canceled(_)),
            Some(Stage::Waiting | Stage::Retrying) => {
                matches!(stage, Stage::Running | Stage::Failed | Stage::Canceled(_))
            }
            Some(Stage::Running) => stage != Stage::Running && (!is_recalled || called == 0),
            Some(_) => false,
        };
        self.require(follows, || format!("{:?} went from {before:?} to {stage:?}", change.input()));
        let is_superseded =
            before == Some(Stage::Retrying) && stage == Stage::Canceled(seltzer::CancelReason::ByStrategy);
        self.note("a retry is superseded", is_superseded && self.policy.leaf == Leaf::KeepLatest { supersedes: true });
    }

    /// `stats` and `table` must be what the transitions add up to.
    pub fn compare(&mut self, stats: Stats, table: &[(ItemId, Transition<Job>)]) {
        let count = |is: fn(Stage) -> bool| {
            self.jobs.iter().filter_map(|record| record.stage).filter(|stage| is(*stage)).count()
        };
        let counted = [
            count(|stage| stage == Stage::Waiting),
            count(|stage| matches!(stage, Stage::Running | Stage::Retrying)),
            count(|stage| stage == Stage::Retrying),
            count(|stage| stage == Stage::Succeeded),
            count(|stage| stage == Stage::Failed),
            count(|stage| matches!(stage, Stage::Canceled(_))),
        ];
        let Stats { waiting, running, retrying, succeeded, failed, canceled, .. } = stats;
        let shown = [waiting, running, retrying, succeeded as usize, failed as usize, canceled as usize];
        self.require(shown == counted, || format!("{stats:?} should be {counted:?}"));
        let live = self.jobs.iter().filter(|record| record.is_live());
        let live: BTreeMap<_, _> = live.map(|record| (record.id, (record.stage, record.attempt))).collect();
        let rows = table.iter().map(|(id, row)| (Some(*id), (Some(row.stage()), row.attempt())));
        self.require(rows.eq(live.clone()), || format!("{table:?} should be {live:?}"));
    }
}
