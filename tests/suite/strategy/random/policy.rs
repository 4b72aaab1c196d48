//! A nesting of strategies.

use std::{panic::resume_unwind, sync::Arc};

use proptest::{collection::vec, option, prelude::*};
use seltzer::{
    AsyncConcurrencyStrategy, Cell,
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
    /// The functions of the wrappers panic at it.
    pub is_bad: bool,
}

impl Job {
    /// It panics without the hook, which would print thousands of messages.
    fn checked(&self) -> Job {
        if self.is_bad { resume_unwind(Box::new("bad job")) } else { *self }
    }
}

/// The number in a limit or a rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Most {
    Fixed(usize),
    /// All such limits of a run follow the same cell.
    Following,
}

impl Most {
    pub fn or(self, value_of_cell: usize) -> usize {
        if let Most::Fixed(most) = self { most } else { value_of_cell }
    }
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
    Limit(Most),
    FairLimit(Most),
    RateLimit(Most, u64),
    Debounce(u64, Option<u64>),
    MapInput,
    Spaced(u64),
}

type Built = Box<dyn AsyncConcurrencyStrategy<Job>>;

impl Policy {
    /// Each strategy that `PerGroup` makes holds a clone of `groups`.
    pub fn build(&self, groups: &Arc<()>, cell: &Cell<usize>) -> Built {
        let Some((&outer, rest)) = self.wrappers.split_first() else { return self.leaf.build() };
        let policy = Policy { wrappers: rest.to_vec(), leaf: self.leaf };
        let inner = || policy.build(groups, cell);
        let priority = |job: &Job| job.checked().is_special.into();
        match outer {
            Wrapper::PerGroup(mask) => {
                let (groups, cell) = (Arc::downgrade(groups), cell.clone());
                let make = move |_: &u8| {
                    let groups = groups.upgrade().expect("the run outlives its strategy");
                    let inner = policy.build(&groups, &cell);
                    MapInput::new(move |job: &Job| (&groups, *job).1, inner)
                };
                Box::new(PerGroup::with(move |job: &Job| job.checked().key & mask, make))
            }
            Wrapper::Limit(Most::Fixed(most)) => Box::new(Limit::new(most, inner())),
            Wrapper::Limit(Most::Following) => Box::new(Limit::following(cell, inner())),
            Wrapper::FairLimit(Most::Fixed(most)) => Box::new(FairLimit::new(most, inner()).priority(priority)),
            Wrapper::FairLimit(Most::Following) => Box::new(FairLimit::following(cell, inner()).priority(priority)),
            Wrapper::RateLimit(Most::Fixed(most), period) => Box::new(RateLimit::new(most, ms(period), inner())),
            Wrapper::RateLimit(Most::Following, period) => Box::new(RateLimit::following(cell, ms(period), inner())),
            Wrapper::Debounce(quiet, longest) => {
                let debounce = Debounce::new(ms(quiet), inner()).unless(|job: &Job| job.checked().is_special);
                Box::new(if let Some(time) = longest { debounce.longest(ms(time)) } else { debounce })
            }
            Wrapper::MapInput => Box::new(MapInput::new(Job::checked, inner())),
            Wrapper::Spaced(gap) => Box::new(spaced(gap, inner())),
        }
    }

    pub fn has_priorities(&self) -> bool {
        self.wrappers.iter().any(|wrapper| matches!(wrapper, Wrapper::FairLimit(_)))
    }

    /// Whether some function of it panics at a bad job.
    pub fn rejects_bad_jobs(&self) -> bool {
        let has_no_function =
            |wrapper| matches!(wrapper, &Wrapper::Limit(_) | Wrapper::RateLimit(..) | Wrapper::Spaced(_));
        !self.wrappers.iter().all(has_no_function)
    }

    /// Whether it has a wait that a flush ends.
    pub fn waits_for_inputs(&self) -> bool {
        let debounces = self.wrappers.iter().any(|wrapper| matches!(wrapper, Wrapper::Debounce(..)));
        debounces || matches!(self.leaf, Leaf::Batch { wait: 1.., .. })
    }

    /// Whether a debounce wraps a limit or a rate, in which the items that it holds keep their places.
    pub fn debounces_a_limit(&self) -> bool {
        let mut inside = self.wrappers.iter().skip_while(|wrapper| !matches!(wrapper, Wrapper::Debounce(..)));
        inside.any(|wrapper| !matches!(wrapper, Wrapper::PerGroup(_) | Wrapper::Debounce(..) | Wrapper::MapInput))
    }

    /// Whether a limit is zero for good.
    pub fn holds_everything(&self) -> bool {
        const ZERO: Most = Most::Fixed(0);
        let is_zero =
            |wrapper| matches!(wrapper, &Wrapper::Limit(ZERO) | Wrapper::FairLimit(ZERO) | Wrapper::RateLimit(ZERO, _));
        self.wrappers.iter().any(is_zero)
    }

    /// Jobs whose keys agree in the bits of this mask are under the same limits and rates.
    pub fn innermost_limit_mask(&self) -> u8 {
        let limits = self.layers().filter(|(wrapper, _)| !matches!(wrapper, Wrapper::PerGroup(_) | Wrapper::MapInput));
        limits.last().map_or(0, |(_, mask)| mask)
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
    let most = |below: usize| prop_oneof![1 => Just(Most::Fixed(0)), 30 => (1..below).prop_map(Most::Fixed), 12 => Just(Most::Following)];
    let wrapper = prop_oneof![
        3 => (1..4u8).prop_map(Wrapper::PerGroup),
        2 => most(3).prop_map(Wrapper::Limit),
        3 => most(3).prop_map(Wrapper::FairLimit),
        2 => (most(4), 0..8u64).prop_map(|(most, period)| Wrapper::RateLimit(most, period)),
        2 => (0..6u64, option::of(0..10u64)).prop_map(|(quiet, longest)| Wrapper::Debounce(quiet, longest)),
        1 => Just(Wrapper::MapInput),
        1 => (0..3u64).prop_map(Wrapper::Spaced),
    ];
    // One in five ends as most save queues do, with groups under a priority.
    (vec(wrapper, 0..5), prop::bool::weighted(0.2), leaf).prop_map(|(mut wrappers, is_save_queue, leaf)| {
        if is_save_queue {
            wrappers.truncate(2);
            wrappers.extend([Wrapper::FairLimit(Most::Fixed(1)), Wrapper::PerGroup(3)]);
        }
        Policy { wrappers, leaf }
    })
}

pub fn job() -> impl Strategy<Value = Job> {
    let failures = prop_oneof![4 => Just(0), 1 => 1..4u32];
    (0..4u8, 0..10u64, failures, prop::bool::weighted(0.15), prop::bool::weighted(0.04)).prop_map(
        |(key, takes, failures, is_special, is_bad)| Job { number: 0, key, takes, failures, is_special, is_bad },
    )
}
