//! A nesting of strategies.

use std::sync::Arc;

use proptest::{collection::vec, option, prelude::*};
use seltzer::{
    AsyncConcurrencyStrategy,
    strategy::{
        Batch, Debounce, FairLimit, IgnoreWhileBusy, KeepLatest, Limit, MapInput, Parallel, PerGroup, Queue, RateLimit,
        SwitchLatest,
    },
};

use crate::{strategy::wrappers::spaced, support::ms};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Job {
    /// Given when the job is sent.
    pub number: usize,
    pub key: u8,
    pub takes: u64,
    /// How many of the attempts that it is in fail.
    pub failures: u32,
    /// It is urgent, has a high priority, and may not follow another in a batch.
    pub is_special: bool,
}

#[derive(Clone, Debug)]
pub struct Policy {
    /// Outermost first.
    pub wrappers: Vec<Wrapper>,
    pub leaf: Leaf,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leaf {
    Parallel,
    Queue,
    SwitchLatest,
    KeepLatest { supersedes: bool },
    IgnoreWhileBusy,
    Batch { most: usize, wait: u64, at_once: usize },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapper {
    /// A group is the jobs whose keys agree in the bits of this mask.
    PerGroup(u8),
    Limit(usize),
    FairLimit(usize),
    RateLimit(usize, u64),
    Debounce(u64, Option<u64>),
    MapInput,
    Spaced(u64),
}

type Built = Box<dyn AsyncConcurrencyStrategy<Job>>;

impl Policy {
    /// Each strategy that `PerGroup` makes holds a clone of `groups`.
    pub fn build(&self, groups: &Arc<()>) -> Built {
        let Some((&outer, rest)) = self.wrappers.split_first() else { return self.leaf.build() };
        let inner = Policy { wrappers: rest.to_vec(), leaf: self.leaf };
        match outer {
            Wrapper::PerGroup(mask) => {
                let groups = Arc::downgrade(groups);
                let make = move |_: &u8| {
                    let groups = groups.upgrade().expect("the run outlives its strategy");
                    let inner = inner.build(&groups);
                    MapInput::new(move |job: &Job| (&groups, *job).1, inner)
                };
                Box::new(PerGroup::with(move |job: &Job| job.key & mask, make))
            }
            Wrapper::Limit(most) => Box::new(Limit::new(most, inner.build(groups))),
            Wrapper::FairLimit(most) => {
                Box::new(FairLimit::new(most, inner.build(groups)).priority(|job: &Job| job.is_special.into()))
            }
            Wrapper::RateLimit(most, period) => Box::new(RateLimit::new(most, ms(period), inner.build(groups))),
            Wrapper::Debounce(quiet, longest) => {
                let debounce = Debounce::new(ms(quiet), inner.build(groups)).unless(|job: &Job| job.is_special);
                Box::new(longest.into_iter().fold(debounce, |debounce, time| debounce.longest(ms(time))))
            }
            Wrapper::MapInput => Box::new(MapInput::new(|job: &Job| *job, inner.build(groups))),
            Wrapper::Spaced(gap) => Box::new(spaced(gap, inner.build(groups))),
        }
    }

    /// Each wrapper with the mask of the groups that it is in.
    pub fn layers(&self) -> impl Iterator<Item = (Wrapper, u8)> {
        self.wrappers.iter().scan(0, |mask, &wrapper| {
            let layer = (wrapper, *mask);
            if let Wrapper::PerGroup(bits) = wrapper {
                *mask |= bits;
            }
            Some(layer)
        })
    }

    /// The mask of the leaf's groups.
    pub fn mask(&self) -> u8 {
        self.wrappers
            .iter()
            .fold(0, |mask, wrapper| if let Wrapper::PerGroup(bits) = wrapper { mask | bits } else { mask })
    }
}

impl Leaf {
    fn build(self) -> Built {
        match self {
            Leaf::Parallel => Box::new(Parallel::new()),
            Leaf::Queue => Box::new(Queue::new()),
            Leaf::SwitchLatest => Box::new(SwitchLatest::new()),
            Leaf::KeepLatest { supersedes: false } => Box::new(KeepLatest::new()),
            Leaf::KeepLatest { supersedes: true } => Box::new(KeepLatest::new().supersede_retries()),
            Leaf::IgnoreWhileBusy => Box::new(IgnoreWhileBusy::new()),
            Leaf::Batch { most, wait, at_once } => {
                Box::new(Batch::new(most).wait(ms(wait)).at_once(at_once).together(|_, job: &Job| !job.is_special))
            }
        }
    }
}

pub fn policy() -> impl Strategy<Value = Policy> {
    let leaf = prop_oneof![
        1 => Just(Leaf::Parallel),
        1 => Just(Leaf::Queue),
        1 => Just(Leaf::SwitchLatest),
        2 => any::<bool>().prop_map(|supersedes| Leaf::KeepLatest { supersedes }),
        1 => Just(Leaf::IgnoreWhileBusy),
        4 => (1..5usize, 0..6u64, 1..3usize).prop_map(|(most, wait, at_once)| Leaf::Batch { most, wait, at_once }),
    ];
    let wrapper = prop_oneof![
        3 => (1..4u8).prop_map(Wrapper::PerGroup),
        2 => (1..3usize).prop_map(Wrapper::Limit),
        2 => (1..3usize).prop_map(Wrapper::FairLimit),
        2 => (1..4usize, 0..8u64).prop_map(|(most, period)| Wrapper::RateLimit(most, period)),
        2 => (0..6u64, option::of(0..10u64)).prop_map(|(quiet, longest)| Wrapper::Debounce(quiet, longest)),
        1 => Just(Wrapper::MapInput),
        1 => (0..3u64).prop_map(Wrapper::Spaced),
    ];
    (vec(wrapper, 0..5), leaf).prop_map(|(wrappers, leaf)| Policy { wrappers, leaf })
}

pub fn job() -> impl Strategy<Value = Job> {
    let failures = prop_oneof![4 => Just(0), 1 => 1..4u32];
    (0..4u8, 0..10u64, failures, prop::bool::weighted(0.15)).prop_map(|(key, takes, failures, is_special)| Job {
        number: 0,
        key,
        takes,
        failures,
        is_special,
    })
}
