//! A strategy for each key.

use std::{
    collections::BTreeSet,
    fmt,
    hash::{BuildHasher, Hash, RandomState},
    sync::Arc,
};

use hashbrown::HashTable;
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{
    AsyncConcurrencyStrategy, Call, Event, Item, ItemId, Items, Plan, Profile, Publish, call::handle_calls_with,
    plan::Step, priorities::Priorities,
};
use crate::{
    Instant, Value,
    capacity::smaller_capacity,
    item::{id_map::IdMap, view::View},
};

/// Each group has a strategy of its own, which sees only that group. No group waits for another.
///
/// ```
/// use seltzer::strategy::{Harness, KeepLatest, PerGroup};
///
/// let mut saves = Harness::new(PerGroup::new(|(note, _): &(u32, &str)| *note, KeepLatest::new()));
/// let [first, replaced, _newest, other] = [(1, "a"), (1, "ab"), (1, "abc"), (2, "x")].map(|save| saves.admit(save));
/// assert_eq!(saves.take_begun(), [first, other]);
/// assert_eq!(saves.take_canceled(), [replaced]);
/// ```
///
/// A group's strategy is created for its first item. It is dropped when the group has no item, no work that is still
/// stopping and no pending wake, so idle groups take no memory. If computing an item's key or creating its group
/// panics, only that item fails. A clone of a `PerGroup` has no groups.
///
/// # "type annotations needed"
///
/// Rust checks the key's closure before it sees which stream the strategy is for, so it cannot infer the closure's
/// parameter. The same goes for the closures of the other strategies.
///
/// ```compile_fail,E0282
/// # use seltzer::{Graph, strategy::{KeepLatest, PerGroup}};
/// # let edits = Graph::new().never::<(u32, String)>();
/// let saves = edits.map_async_with::<(), ()>(PerGroup::new(|edit| edit.0, KeepLatest::new()));
/// ```
///
/// Write the parameter's type, which is a reference to the input, or pass a function:
///
/// ```
/// # use seltzer::{Graph, strategy::{KeepLatest, PerGroup}};
/// # let edits = Graph::new().never::<(u32, String)>();
/// let saves = edits.map_async_with::<(), ()>(PerGroup::new(|edit: &(u32, String)| edit.0, KeepLatest::new()));
/// ```
pub struct PerGroup<I, K, S> {
    key: Arc<dyn Fn(&I) -> K + Send + Sync>,
    make: Arc<dyn Fn(&K) -> S + Send + Sync>,
    /// The strategy that `make` clones, if this was made with `new`.
    template: Option<Arc<Mutex<S>>>,
    /// Whether the strategies of all groups so far were for reads. It is `None` until the first group is made.
    groups_only_read: Option<bool>,
    /// Whether the strategies of all groups so far ignore `Event::AttemptBegun`.
    groups_ignore_attempts: bool,
    /// The groups by number. Numbers are never reused, so the map can close the gaps that removed groups leave.
    groups: IdMap<Box<Group<I, K, S>>>,
    last_number: GroupNumber,
    /// The hash of each group's key is kept, so that a key's own code runs only when an item is admitted.
    by_key: HashTable<(u64, GroupNumber)>,
    hasher: RandomState,
    /// The group of each item, from its admission until it has ended and stopped.
    by_item: IdMap<GroupNumber>,
    wakes: BTreeSet<(Instant, GroupNumber)>,
}

type GroupNumber = u64;

struct Group<I, K, S> {
    key: K,
    hash: u64,
    strategy: S,
    items: View<I>,
    /// The group's canceled or ended items whose work may still be running.
    stopping: BTreeSet<ItemId>,
    wakes: usize,
    priorities: Priorities,
    follows_a_cell: bool,
    has_had_attempt: bool,
}

impl<I, K, S> PerGroup<I, K, S> {
    /// Each group gets a clone of `each`. Give `group` the type of its parameter: `|edit: &Edit| edit.note`.
    pub fn new(group: impl Fn(&I) -> K + Send + Sync + 'static, each: S) -> Self
    where
        S: Clone + Send + 'static,
    {
        let each = Arc::new(Mutex::new(each));
        let template = Some(each.clone());
        Self { template, ..Self::with(group, move |_| each.lock().clone()) }
    }

    /// Each group gets what `make` returns for its key. `make` may build cells, such as one for the group's
    /// [limit](super::Limit::following).
    pub fn with(
        group: impl Fn(&I) -> K + Send + Sync + 'static,
        make: impl Fn(&K) -> S + Send + Sync + 'static,
    ) -> Self {
        Self::empty(Arc::new(group), Arc::new(make))
    }

    fn empty(key: Arc<dyn Fn(&I) -> K + Send + Sync>, make: Arc<dyn Fn(&K) -> S + Send + Sync>) -> Self {
        Self {
            key,
            make,
            template: None,
            groups_only_read: None,
            groups_ignore_attempts: true,
            groups: IdMap::new(),
            last_number: 0,
            by_key: HashTable::new(),
            hasher: RandomState::new(),
            by_item: IdMap::new(),
            wakes: BTreeSet::new(),
        }
    }
}

impl<I, K: Eq + Hash, S: AsyncConcurrencyStrategy<I>> PerGroup<I, K, S> {
    /// Gives each call to the groups that it concerns.
    pub(super) fn handle(&mut self, call: Call<'_, I>, _: &Items<I>, plan: &mut Plan) -> Publish {
        let only_group = match call {
            Call::Admit(item) => plan.reject_on_panic(|| self.find_or_make_group(item)),
            Call::Completed(item, _) | Call::Stopped(item) => self.take_out(item),
            Call::Event(Event::AttemptBegun(_)) if self.groups_ignore_attempts => None,
            Call::Retry(id)
            | Call::Event(
                Event::AttemptBegun(id)
                | Event::AttemptRecalled(id)
                | Event::AttemptFailed(id)
                | Event::LimitChanged(id),
            ) => self.by_item.get(id.0).copied(),
            Call::Canceled([item]) => self.take_out(item),
            Call::Canceled(items) => {
                let mut by_group = IndexMap::<GroupNumber, Vec<Item<I>>>::new();
                for item in items {
                    if let Some(number) = self.take_out(item) {
                        by_group.entry(number).or_default().push(item.clone());
                    }
                }
                for (number, canceled) in by_group {
                    self.call_group(number, &Call::Canceled(&canceled), plan);
                }
                None
            }
            Call::Wake | Call::Event(Event::Closed | Event::Flush) => {
                let numbers = if let Call::Wake = call { self.take_due_groups(plan.now()) } else { self.all_groups() };
                for number in numbers {
                    self.call_group(number, &call, plan);
                }
                None
            }
        };
        only_group.map_or(Publish::Yes, |number| self.call_group(number, &call, plan))
    }

    /// Finds or creates the item's group. All user code runs before anything is changed, so a panic leaves the groups
    /// intact.
    fn find_or_make_group(&mut self, item: &Item<I>) -> GroupNumber {
        let key = (self.key)(item.input());
        let hash = self.hasher.hash_one(&key);
        let has_key = |&(other, number): &(u64, GroupNumber)| {
            other == hash && self.groups.get(number).is_some_and(|group| group.key == key)
        };
        let number = if let Some(&(_, number)) = self.by_key.find(hash, has_key) {
            drop(key);
            number
        } else {
            let group = Group {
                strategy: (self.make)(&key),
                key,
                hash,
                items: View::new(),
                stopping: BTreeSet::new(),
                wakes: 0,
                priorities: Priorities::default(),
                follows_a_cell: false,
                has_had_attempt: false,
            };
            self.last_number += 1;
            self.groups.insert(self.last_number, Box::new(group));
            self.by_key.insert_unique(hash, (hash, self.last_number), |(hash, _)| *hash);
            self.last_number
        };
        self.by_item.insert(item.id().0, number);
        number
    }

    /// Removes an item that has ended or stopped from its group, and returns the group's number.
    fn take_out(&mut self, item: &Item<I>) -> Option<GroupNumber> {
        let id = item.id();
        let number = if item.is_stopping() { *self.by_item.get(id.0)? } else { self.by_item.remove(id.0)? };
        let group = self.groups.get_mut(number)?;
        group.items.remove(id);
        if item.is_stopping() {
            group.stopping.insert(id);
        } else if !group.stopping.is_empty() {
            group.stopping.remove(&id);
        }
        Some(number)
    }

    /// The groups that have asked to be woken by `now`, soonest first.
    fn take_due_groups(&mut self, now: Instant) -> IndexSet<GroupNumber> {
        let mut due = IndexSet::new();
        for (_, number) in self.wakes.extract_if(..=(now, GroupNumber::MAX), |_| true) {
            if let Some(group) = self.groups.get_mut(number) {
                group.wakes -= 1;
                due.insert(number);
            }
        }
        due
    }

    /// Every group, in the order of their oldest items.
    fn all_groups(&self) -> IndexSet<GroupNumber> {
        let oldest_item = |group: &Group<I, K, S>| group.items.iter().next().map_or(ItemId(u64::MAX), Item::id);
        let mut groups: Vec<_> = self.groups.iter().map(|(number, group)| (oldest_item(group), number)).collect();
        groups.sort_unstable();
        groups.into_iter().map(|(_, number)| number).collect()
    }

    /// Calls one group's strategy, and has its starts wait for that group's work alone.
    #[inline(never)]
    fn call_group(&mut self, number: GroupNumber, call: &Call<'_, I>, plan: &mut Plan) -> Publish {
        let group = &mut **self.groups.get_mut(number).expect("a group was removed before its items");
        let (mark, followers) = (plan.steps.len(), plan.followers.len());
        let publish = group.priorities.ask(&mut group.strategy, call, &group.items, plan);
        group.has_had_attempt |= matches!(call, Call::Event(Event::AttemptBegun(_)));
        group.follows_a_cell |= plan.followers.len() > followers;
        if let Call::Admit(item) = *call {
            group.items.insert(item.clone());
            let profile = group.strategy.profile();
            self.groups_only_read = Some(self.groups_only_read != Some(false) && profile.only_reads);
            self.groups_ignore_attempts &= profile.ignores_attempts;
        }
        // Add the starts last, since they must wait for the items that this plan cancels.
        let mut starts = SmallVec::<[ItemId; 2]>::new();
        plan.retain_steps_from(mark, |step| {
            group.items.follow(step);
            match *step {
                Step::Start(id) => {
                    starts.push(id);
                    return false;
                }
                Step::Cancel(id) if group.items.get(id).is_some_and(Item::has_begun) => _ = group.stopping.insert(id),
                Step::WakeAt(time) => group.wakes += usize::from(self.wakes.insert((time, number))),
                _ => {}
            }
            true
        });
        for &id in &starts {
            if group.stopping.is_empty() {
                plan.start_now(id);
            } else {
                plan.start_after(id, group.stopping.iter().copied());
            }
        }
        // If the transaction that made the group has failed, the cells that `make` built are disconnected. The group is
        // then left with no item and no attempt, and must not be kept for later items just because a wake is to come.
        let may_be_disconnected = group.follows_a_cell && !group.has_had_attempt;
        if group.items.is_empty() && group.stopping.is_empty() && (group.wakes == 0 || may_be_disconnected) {
            self.remove_group(number);
        }
        publish
    }

    fn remove_group(&mut self, number: GroupNumber) {
        let Some(group) = self.groups.remove(number) else { return };
        if let Ok(entry) = self.by_key.find_entry(group.hash, |(_, other)| *other == number) {
            entry.remove();
        }
        if let Some(capacity) = smaller_capacity::<(u64, GroupNumber)>(self.by_key.len(), self.by_key.capacity()) {
            self.by_key.shrink_to(capacity, |(hash, _)| *hash);
        }
    }
}

impl<I: Value, K: Value + Eq + Hash, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for PerGroup<I, K, S> {
    handle_calls_with!(Self::handle);

    fn profile(&self) -> Profile {
        let template = self.template.as_ref().map(|template| template.lock().profile()).unwrap_or_default();
        Profile { only_reads: self.groups_only_read.unwrap_or(template.only_reads), ..template }
    }
}

impl<I, K, S> Clone for PerGroup<I, K, S> {
    fn clone(&self) -> Self {
        Self { template: self.template.clone(), ..Self::empty(self.key.clone(), self.make.clone()) }
    }
}

impl<I, K, S> fmt::Debug for PerGroup<I, K, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerGroup").field("groups", &self.groups.len()).finish_non_exhaustive()
    }
}
