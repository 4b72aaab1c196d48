//! A strategy, options and events, and what the strategy promises.

use std::sync::Arc;

use proptest::{collection::vec, option, prelude::*};
use seltzer::{
    AsyncConcurrencyStrategy,
    strategy::{IgnoreWhileBusy, KeepLatest, Limit, MapInput, Parallel, PerGroup, Queue, QueuePerGroup, SwitchLatest},
};

#[derive(Clone, Debug)]
pub struct Program {
    pub policy: Policy,
    pub timeout: Option<u64>,
    pub retries: Option<(u32, u64)>,
    pub max_queued: Option<usize>,
    pub grace: u64,
    pub cancel_on_dispose: Option<bool>,
    /// Whether anything reads `items`, which the pipeline keeps up only then.
    pub watches_items: bool,
    /// Each event, and whether the loop gets to work after it.
    pub events: Vec<(Event, bool)>,
    pub ending: Ending,
    /// Whether the last pause ends, after an ending that leaves work behind. If not, its sink is dropped.
    pub resumes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// Everything runs to its end while the pipeline is read.
    Watched,
    Dropped,
    ScopeCloses,
}

#[derive(Clone, Debug)]
pub enum Policy {
    Parallel,
    Queue,
    SwitchLatest,
    KeepLatest,
    IgnoreWhileBusy,
    /// A group is the inputs whose keys agree in the bits of this mask.
    QueuePerGroup(u8),
    PerGroup(u8, Box<Policy>),
    Limit(usize, Box<Policy>),
    MapInput(Box<Policy>),
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// Given when the job is sent.
    pub number: usize,
    pub key: u8,
    pub takes: u64,
    /// How long it goes on once canceled.
    pub lingers: u64,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Returns,
    Fails,
    FailsOnce,
    Panics,
    /// A function downstream panics at its result.
    Undeliverable,
    /// Its result fires another input.
    FeedsBack,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// One transaction, which `fails` after the pipeline has seen it.
    Instant {
        send: Option<Job>,
        cancel_key: Option<u8>,
        pause: Option<bool>,
        fails: bool,
    },
    Execute(Job),
    /// Picks among the items so far, counting back from the newest.
    Cancel(usize),
    CancelAnswer(usize),
    CancelAll,
    Advance(u64),
    RefuseNextTask,
    Drain,
    Dispose,
}

/// Within a group, at most `most` operations are alive at once.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub mask: u8,
    pub most: usize,
}

impl Policy {
    /// Each strategy that `PerGroup` makes holds a clone of `groups`.
    pub fn build(&self, groups: &Arc<()>) -> Box<dyn AsyncConcurrencyStrategy<Job>> {
        match self.clone() {
            Policy::Parallel => Box::new(Parallel::new()),
            Policy::Queue => Box::new(Queue::new()),
            Policy::SwitchLatest => Box::new(SwitchLatest::new()),
            Policy::KeepLatest => Box::new(KeepLatest::new()),
            Policy::IgnoreWhileBusy => Box::new(IgnoreWhileBusy::new()),
            Policy::QueuePerGroup(mask) => Box::new(QueuePerGroup::new(move |job: &Job| job.key & mask)),
            Policy::PerGroup(mask, inner) => {
                let groups = Arc::downgrade(groups);
                let make = move |_: &u8| {
                    let groups = groups.upgrade().expect("the run outlives its strategy");
                    let inner = inner.build(&groups);
                    let same = move |job: &Job| {
                        let _held = &groups;
                        *job
                    };
                    MapInput::new(same, inner)
                };
                Box::new(PerGroup::with(move |job: &Job| job.key & mask, make))
            }
            Policy::Limit(most, inner) => Box::new(Limit::new(most, inner.build(groups))),
            Policy::MapInput(inner) => Box::new(MapInput::new(|job: &Job| *job, inner.build(groups))),
        }
    }

    /// The innermost policy, the mask of its groups, and every bound on the way to it.
    pub fn promises(&self) -> (Policy, u8, Vec<Bound>) {
        let (mut policy, mut mask, mut bounds) = (self, 0, Vec::new());
        let leaf = loop {
            match policy {
                Policy::PerGroup(bits, inner) => (policy, mask) = (inner, mask | bits),
                Policy::MapInput(inner) => policy = inner,
                Policy::Limit(most, inner) => {
                    bounds.push(Bound { mask, most: *most });
                    policy = inner;
                }
                Policy::QueuePerGroup(bits) => (policy, mask) = (&Policy::Queue, mask | bits),
                leaf => break leaf.clone(),
            }
        };
        if !matches!(leaf, Policy::Parallel | Policy::SwitchLatest) {
            bounds.push(Bound { mask, most: 1 });
        }
        (leaf, mask, bounds)
    }
}

fn policy() -> impl Strategy<Value = Policy> {
    let leaf = prop_oneof![
        Just(Policy::Parallel),
        Just(Policy::Queue),
        Just(Policy::SwitchLatest),
        Just(Policy::KeepLatest),
        Just(Policy::IgnoreWhileBusy),
        (1..4u8).prop_map(Policy::QueuePerGroup),
    ];
    (leaf, vec((0..5, 1..4u8), 0..5)).prop_map(|(leaf, wrappers)| {
        wrappers.into_iter().fold(leaf, |inner, (kind, number)| match kind {
            0 | 1 => Policy::Limit(number.into(), Box::new(inner)),
            2 | 3 => Policy::PerGroup(number, Box::new(inner)),
            _ => Policy::MapInput(Box::new(inner)),
        })
    })
}

fn job() -> impl Strategy<Value = Job> {
    let fate = prop_oneof![
        6 => Just(Fate::Returns),
        1 => Just(Fate::Fails),
        1 => Just(Fate::FailsOnce),
        1 => Just(Fate::Panics),
        1 => Just(Fate::Undeliverable),
        1 => Just(Fate::FeedsBack),
    ];
    (0..4u8, 0..12u64, 0..8u64, fate).prop_map(|(key, takes, lingers, fate)| Job {
        number: 0,
        key,
        takes,
        lingers,
        fate,
    })
}

fn event() -> impl Strategy<Value = Event> {
    let pause = option::weighted(0.15, prop::bool::weighted(0.4));
    let instant = (option::weighted(0.85, job()), option::weighted(0.1, 0..4u8), pause, prop::bool::weighted(0.08));
    prop_oneof![
        70 => instant.prop_map(|(send, cancel_key, pause, fails)| Event::Instant { send, cancel_key, pause, fails }),
        35 => (1..8u64).prop_map(Event::Advance),
        14 => job().prop_map(Event::Execute),
        10 => (0..6usize).prop_map(Event::Cancel),
        3 => (0..3usize).prop_map(Event::CancelAnswer),
        2 => Just(Event::CancelAll),
        3 => Just(Event::RefuseNextTask),
        2 => Just(Event::Drain),
        1 => Just(Event::Dispose),
    ]
}

pub fn program() -> impl Strategy<Value = Program> {
    let options = (option::of(1..12u64), option::of((1..3u32, 0..4u64)), option::weighted(0.25, 0..4usize));
    let ending = prop_oneof![3 => Just(Ending::Watched), 1 => Just(Ending::Dropped), 1 => Just(Ending::ScopeCloses)];
    let flags = (option::weighted(0.4, any::<bool>()), any::<bool>(), ending, any::<bool>());
    let (grace, events) = (prop_oneof![Just(0), 1..8u64], vec((event(), prop::bool::weighted(0.6)), 0..50));
    (policy(), options, grace, flags, events).prop_map(|(policy, options, grace, flags, events)| {
        let ((timeout, retries, max_queued), (cancel_on_dispose, watches_items, ending, resumes)) = (options, flags);
        Program {
            policy,
            timeout,
            retries,
            max_queued,
            grace,
            cancel_on_dispose,
            watches_items,
            events,
            ending,
            resumes,
        }
    })
}
