//! Follows a run from outside, and notes every broken promise.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use seltzer::{
    CancelReason,
    pipeline::{ItemId, ItemState, Items, Stage, Transition},
};

use super::program::{Bound, Job, Policy, Program};

/// Callbacks note faults instead of panicking, since the library would catch the panic.
#[derive(Clone)]
pub struct Shared(Arc<Mutex<Audit>>);

impl Shared {
    pub fn with<R>(&self, use_it: impl FnOnce(&mut Audit) -> R) -> R {
        use_it(&mut self.0.lock().unwrap())
    }
}

pub struct Audit {
    leaf: Policy,
    mask: u8,
    bounds: Vec<Bound>,
    max_queued: Option<usize>,
    most_attempts: u32,
    pub jobs: Vec<Record>,
    /// The jobs whose operation has been called and not yet dropped.
    alive: BTreeSet<usize>,
    /// The newest job of each group to have begun.
    newest_begun: BTreeMap<u8, usize>,
    /// How many operations have returned, and the place among them of the last one to be published.
    returns: usize,
    last_published: usize,
    pub paused: bool,
    /// Set once the pipeline has been told to stop admitting.
    pub closing: bool,
    /// Set once the listeners are gone, so that no more ends are heard of.
    pub deaf: bool,
    pub reached: BTreeSet<&'static str>,
    pub faults: Vec<String>,
}

pub struct Record {
    job: Job,
    attempts: u32,
    /// How often a back-off of it may have been cut short, which gives it an extra attempt.
    cuts: u32,
    /// The place of its last attempt among those that have returned.
    returned: usize,
    pub id: Option<ItemId>,
    stage: Option<Stage>,
    pub end: Option<String>,
    /// Whether it may have been stopped on its way to the pipeline.
    pub may_be_lost: bool,
}

pub fn audit(program: &Program) -> Shared {
    let (leaf, mask, bounds) = program.policy.promises();
    Shared(Arc::new(Mutex::new(Audit {
        leaf,
        mask,
        bounds,
        max_queued: program.max_queued,
        most_attempts: 1 + program.retries.map_or(0, |(retries, _)| retries),
        jobs: Vec::new(),
        alive: BTreeSet::new(),
        newest_begun: BTreeMap::new(),
        returns: 0,
        last_published: 0,
        paused: false,
        closing: false,
        deaf: false,
        reached: BTreeSet::new(),
        faults: Vec::new(),
    })))
}

macro_rules! require {
    ($audit:ident, $holds:expr, $($fault:tt)+) => {
        if !$holds {
            $audit.faults.push(format!($($fault)+));
        }
    };
}

impl Audit {
    pub fn number(&mut self, job: Job, may_be_lost: bool) -> Job {
        let job = Job { number: self.jobs.len(), ..job };
        self.jobs.push(Record {
            job,
            attempts: 0,
            cuts: 0,
            returned: 0,
            id: None,
            stage: None,
            end: None,
            may_be_lost,
        });
        job
    }

    pub fn note(&mut self, situation: &'static str, reached: bool) {
        if reached {
            self.reached.insert(situation);
        }
    }

    pub fn set_paused(&mut self, paused: bool) {
        if std::mem::replace(&mut self.paused, paused) && !paused {
            self.back_offs_are_cut();
        }
    }

    pub fn back_offs_are_cut(&mut self) {
        for record in self.jobs.iter_mut().filter(|record| self.deaf || record.stage == Some(Stage::Retrying)) {
            record.cuts += 1;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.alive.is_empty()
    }

    fn mates(&self, job: Job, mask: u8, among: impl IntoIterator<Item = usize>) -> usize {
        among
            .into_iter()
            .filter(|&other| other != job.number && (self.jobs[other].job.key ^ job.key) & mask == 0)
            .count()
    }

    fn is_tracked(&self, number: usize) -> bool {
        self.jobs[number].stage.is_some() && self.jobs[number].end.is_none()
    }

    pub fn began(&mut self, job: Job, attempt: u32) {
        let number = job.number;
        self.jobs[number].attempts += 1;
        require!(self, attempt == self.jobs[number].attempts, "{number} began attempt {attempt} out of turn");
        require!(self, attempt <= self.most_attempts + self.jobs[number].cuts, "{number} was tried {attempt} times");
        require!(self, self.jobs[number].end.is_none(), "{number} began after its end");
        require!(self, !self.paused, "{number} began during a pause");
        require!(self, self.alive.insert(number), "two attempts at {number} overlap");
        for bound in self.bounds.clone() {
            let others = self.mates(job, bound.mask, self.alive.iter().copied());
            require!(self, others < bound.most, "{number} broke {bound:?}: {:?} are alive", self.alive);
            self.note("a limit is reached", bound.most > 1 && others + 1 == bound.most);
        }
        if !matches!(self.leaf, Policy::Parallel) {
            let newest = self.newest_begun.insert(job.key & self.mask, number);
            require!(self, newest <= Some(number), "{number} began after {newest:?} of its group");
        }
        self.note("an item is retried", attempt > 1);
    }

    pub fn returned(&mut self, job: Job) {
        self.returns += 1;
        self.jobs[job.number].returned = self.returns;
    }

    pub fn stopped(&mut self, job: Job) {
        self.alive.remove(&job.number);
    }

    pub fn ended(&mut self, job: Job, end: String) {
        let number = job.number;
        self.reached.insert(match end.as_str() {
            "ok" => "an item succeeds",
            "failed" => "an item fails",
            "Panicked(crash)" => "an item panics",
            "Panicked(trap)" => "a result cannot be delivered",
            "TimedOut" => "an item times out",
            "Abandoned" => "an item is abandoned",
            "QueueFull" => "the queue is full",
            "Requested" => "an item is canceled on request",
            "ByStrategy" => "an item is canceled by its strategy",
            "Disposed" => "an item is canceled by disposal",
            "Discarded" => "an item is discarded",
            _ => return self.faults.push(format!("{number} ended as {end}")),
        });
        if ["ok", "failed", "Panicked(crash)", "Panicked(trap)"].contains(&end.as_str()) {
            let before = std::mem::replace(&mut self.last_published, self.jobs[number].returned);
            require!(self, before < self.last_published, "{number} was published after one that returned later");
        }
        let attempts = self.jobs[number].attempts;
        let justified = match end.as_str() {
            "ByStrategy" => match self.leaf {
                Policy::Parallel | Policy::Queue => false,
                Policy::IgnoreWhileBusy => attempts == 0,
                _ => {
                    let superseded = self.mates(job, self.mask, number..self.jobs.len()) > 0;
                    superseded && (attempts == 0 || matches!(self.leaf, Policy::SwitchLatest))
                }
            },
            "QueueFull" => attempts == 0 && self.max_queued.is_some(),
            "Discarded" => attempts == 0 && self.jobs[number].may_be_lost,
            "Disposed" => self.closing,
            "failed" | "TimedOut" => attempts >= self.most_attempts,
            _ => true,
        };
        require!(self, justified, "{number} ended as {end} after {attempts} attempts");
        let earlier = self.jobs[number].end.replace(end);
        require!(self, earlier.is_none(), "{number} ended twice, first as {earlier:?}");
    }

    pub fn changed(&mut self, change: &Transition<Job>) {
        let (number, stage) = (change.input().number, change.stage());
        self.jobs[number].id = Some(change.id());
        let before = self.jobs[number].stage.replace(stage);
        let follows = match (before, stage) {
            (None, Stage::Waiting) => true,
            (None, Stage::Canceled(CancelReason::Disposed)) => self.closing,
            (Some(Stage::Waiting | Stage::Retrying), Stage::Running) => true,
            (Some(Stage::Running), Stage::Waiting) => self.jobs[number].attempts == 0,
            (Some(Stage::Running), Stage::Retrying | Stage::Succeeded) => true,
            (Some(Stage::Waiting | Stage::Running | Stage::Retrying), Stage::Failed | Stage::Canceled(_)) => true,
            _ => false,
        };
        let released = (before, stage) == (Some(Stage::Waiting), Stage::Running);
        require!(self, !released || !self.paused, "{number} became running during a pause");
        require!(self, follows, "{number} went from {before:?} to {stage:?}");
    }

    /// What must hold between transactions.
    pub fn compare(&mut self, items: Option<&Items<Job>>, is_running: bool) {
        for number in 0..self.jobs.len() {
            let Record { stage, end, .. } = &self.jobs[number];
            let agree = match (stage, end.as_deref()) {
                (None, None) => true,
                (Some(Stage::Waiting | Stage::Running | Stage::Retrying), end) => end.is_none(),
                (Some(Stage::Succeeded), end) => end == Some("ok"),
                (Some(Stage::Canceled(reason)), end) => end == Some(&format!("{reason:?}")),
                (Some(Stage::Failed), Some(end)) => end != "ok",
                _ => false,
            };
            require!(self, agree, "{number} shows {stage:?}, and its end is {end:?}");
        }
        let Some(items) = items else { return };
        let listed: Vec<_> = items.iter().map(|item| item.input().number).collect();
        let tracked: Vec<_> = (0..self.jobs.len()).filter(|&number| self.is_tracked(number)).collect();
        require!(self, listed == tracked, "`items` has {listed:?}, not {tracked:?}");
        let count = |state| items.iter().filter(|item| item.state() == state).count();
        let (queued, running) = (count(ItemState::Queued), count(ItemState::Running));
        require!(self, is_running == (running > 0), "`is_running` is {is_running} with {running} running");
        require!(self, items.running() == items.len() - queued, "`running` miscounts");
        let first_queued = items.iter().find(|item| item.state() == ItemState::Queued).map(|item| item.id());
        require!(self, items.first_queued().map(|item| item.id()) == first_queued, "`first_queued` is wrong");
    }

    /// Once nothing is ready, every item that has not begun is held by a pause or by a bound that is full.
    pub fn check_progress(&mut self) {
        let waiting = |record: &Record| record.attempts == 0;
        let tracked: Vec<_> = (0..self.jobs.len()).filter(|&number| self.is_tracked(number)).collect();
        // An item that only waits for work to stop takes no place.
        let placed = tracked.iter().copied().filter(|&number| self.jobs[number].attempts > 0);
        let busy: BTreeSet<_> = placed.chain(self.alive.iter().copied()).collect();
        for &number in &tracked {
            let job = self.jobs[number].job;
            if !waiting(&self.jobs[number]) {
                continue;
            }
            if self.paused {
                self.note("a pause holds an item of a pipeline that has closed", self.closing);
                self.note("a pause holds an item", true);
                continue;
            }
            let held = self.bounds.iter().any(|bound| self.mates(job, bound.mask, busy.iter().copied()) >= bound.most);
            require!(self, held, "{number} waits for no reason: {busy:?} are busy");
            let lingering = self.alive.iter().copied().filter(|&other| !self.is_tracked(other));
            self.note("an item waits for work that has not stopped", self.mates(job, self.mask, lingering) > 0);
        }
    }

    /// The inputs that the pipeline has accepted, and whose ends have not been heard of.
    pub fn unended(&self) -> BTreeSet<usize> {
        (0..self.jobs.len()).filter(|&number| self.is_tracked(number)).collect()
    }

    pub fn check_all_ended(&mut self) {
        for Record { job, end, stage, may_be_lost, .. } in &self.jobs {
            require!(
                self,
                self.deaf || end.is_some() || (*may_be_lost && stage.is_none()),
                "{} never ended",
                job.number
            );
        }
    }
}
