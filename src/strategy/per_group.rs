//! A strategy for each key.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    hash::Hash,
    sync::Arc,
};

use indexmap::IndexSet;
use parking_lot::Mutex;
use slab::Slab;
use smallvec::SmallVec;

use super::{AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Publish, Step, View};
use crate::{Instant, Value, item::id_map::IdMap};

/// Each group has a strategy of its own, which sees only that group. No group waits for another.
///
/// A group's strategy is made for its first item. It is dropped when the group has no item, no work that is still
/// stopping and no wake to come, so idle groups take no memory. A clone of a `PerGroup` has no groups.
///
/// ```
/// use seltzer::strategy::{Harness, KeepLatest, PerGroup};
///
/// let mut saves = Harness::new(PerGroup::new(|(note, _): &(u32, &str)| *note, KeepLatest::new()));
/// let [first, replaced, _newest, other] = [(1, "a"), (1, "ab"), (1, "abc"), (2, "x")].map(|save| saves.admit(save));
/// assert_eq!(saves.take_begun(), [first, other]);
/// assert_eq!(saves.take_canceled(), [replaced]);
/// ```
pub struct PerGroup<I, K, S> {
    key: Arc<dyn Fn(&I) -> K + Send + Sync>,
    make: Arc<dyn Fn(&K) -> S + Send + Sync>,
    groups: Slab<Group<I, K, S>>,
    by_key: HashMap<K, usize>,
    /// From admission until the item has ended and stopped.
    by_item: IdMap<usize>,
    wakes: BTreeSet<(Instant, usize)>,
}

struct Group<I, K, S> {
    key: K,
    strategy: S,
    items: View<I>,
    /// Those that the group has canceled or that have ended, for as long as their work may be under way.
    stopping: BTreeSet<ItemId>,
    wakes: usize,
}

/// Groups, each once, in the order in which they were first named. It is not generic, so it is compiled once.
#[derive(Default)]
struct Places(IndexSet<usize>);

impl Places {
    #[inline(never)]
    fn index_of(&mut self, place: usize) -> usize {
        self.0.insert_full(place).0
    }

    fn add(&mut self, place: usize) {
        self.index_of(place);
    }

    fn into_vec(self) -> Vec<usize> {
        self.0.into_iter().collect()
    }
}

impl<I, K, S> PerGroup<I, K, S> {
    /// Each group gets a clone of `each`.
    pub fn new(group: impl Fn(&I) -> K + Send + Sync + 'static, each: S) -> Self
    where
        S: Clone + Send + 'static,
    {
        let each = Mutex::new(each);
        Self::with(group, move |_| each.lock().clone())
    }

    /// Each group gets what `make` returns for its key.
    pub fn with(
        group: impl Fn(&I) -> K + Send + Sync + 'static,
        make: impl Fn(&K) -> S + Send + Sync + 'static,
    ) -> Self {
        Self::empty(Arc::new(group), Arc::new(make))
    }

    fn empty(key: Arc<dyn Fn(&I) -> K + Send + Sync>, make: Arc<dyn Fn(&K) -> S + Send + Sync>) -> Self {
        Self { key, make, groups: Slab::new(), by_key: HashMap::new(), by_item: IdMap::new(), wakes: BTreeSet::new() }
    }
}

impl<I, K: Clone + Eq + Hash, S> PerGroup<I, K, S> {
    fn group_for(&mut self, key: K) -> usize {
        *self.by_key.entry(key).or_insert_with_key(|key| {
            let strategy = (self.make)(key);
            self.groups.insert(Group {
                key: key.clone(),
                strategy,
                items: View::new(),
                stopping: BTreeSet::new(),
                wakes: 0,
            })
        })
    }

    /// Takes an item out of its group, and returns that.
    fn ended(&mut self, item: &Item<I>) -> Option<usize> {
        let id = item.id();
        let place = if item.is_stopping() { *self.by_item.get(id.0)? } else { self.by_item.remove(id.0)? };
        let group = &mut self.groups[place];
        group.items.remove(id);
        if item.is_stopping() {
            group.stopping.insert(id);
        } else {
            group.stopping.remove(&id);
        }
        Some(place)
    }

    /// Calls one group's strategy, and has its starts wait for that group's work alone.
    #[inline(never)]
    fn consult(
        &mut self,
        place: usize,
        admitted: Option<&Item<I>>,
        plan: &mut Plan,
        call: &mut dyn FnMut(&mut S, &Items<I>, &mut Plan),
    ) {
        let group = &mut self.groups[place];
        let ((), steps) = plan.intercept(|plan| call(&mut group.strategy, &group.items, plan));
        if let Some(item) = admitted {
            group.items.insert(item.clone());
        }
        // Starts go last, when it is known what this plan cancels.
        let mut starts = SmallVec::<[ItemId; 2]>::new();
        for step in steps {
            group.items.follow(&step);
            match step {
                Step::Start(id) => {
                    starts.push(id);
                    continue;
                }
                Step::Cancel(id) if group.items.get(id).is_some_and(Item::has_begun) => _ = group.stopping.insert(id),
                Step::WakeAt(time) => group.wakes += usize::from(self.wakes.insert((time, place))),
                _ => {}
            }
            plan.push(step);
        }
        starts.into_iter().for_each(|id| plan.start_after(id, group.stopping.iter().copied()));
        if group.items.is_empty() && group.stopping.is_empty() && group.wakes == 0 {
            self.forget(place);
        }
    }

    /// Every group, and first the one that has the oldest item.
    fn places_by_oldest_item(&self) -> Vec<usize> {
        let mut places = Places::default();
        self.by_item.values().for_each(|place| places.add(*place));
        self.groups.iter().for_each(|(place, _)| places.add(place));
        places.into_vec()
    }

    fn forget(&mut self, place: usize) {
        self.by_key.remove(&self.groups.remove(place).key);
        if self.by_key.capacity() > 8 * self.by_key.len() + 64 {
            self.by_key.shrink_to_fit();
            self.groups.shrink_to_fit();
        }
        // A slab shrinks only from its end, which is the last part to be freed when groups end oldest first.
        if self.groups.is_empty() && self.groups.capacity() > 64 {
            self.groups = Slab::new();
        }
    }
}

impl<I: Value, K: Value + Eq + Hash, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for PerGroup<I, K, S> {
    fn admit(&mut self, item: &Item<I>, _: &Items<I>, plan: &mut Plan) {
        let place = self.group_for((self.key)(item.input()));
        self.by_item.insert(item.id().0, place);
        self.consult(place, Some(item), plan, &mut |strategy, items, plan| strategy.admit(item, items, plan));
    }

    fn on_completed(&mut self, item: &Item<I>, completion: Completion<'_>, _: &Items<I>, plan: &mut Plan) -> Publish {
        let mut publish = Publish::Yes;
        if let Some(place) = self.ended(item) {
            self.consult(place, None, plan, &mut |strategy, items, plan| {
                publish = strategy.on_completed(item, completion.clone(), items, plan);
            });
        }
        publish
    }

    fn on_canceled(&mut self, items: &[Item<I>], _: &Items<I>, plan: &mut Plan) {
        let (mut places, mut by_group) = (Places::default(), Vec::<Vec<Item<I>>>::new());
        for item in items {
            if let Some(index) = self.ended(item).map(|place| places.index_of(place)) {
                by_group.resize_with(by_group.len().max(index + 1), Vec::new);
                by_group[index].push(item.clone());
            }
        }
        for (place, canceled) in places.into_vec().into_iter().zip(by_group) {
            self.consult(place, None, plan, &mut |strategy, items, plan| strategy.on_canceled(&canceled, items, plan));
        }
    }

    fn on_stopped(&mut self, item: &Item<I>, _: &Items<I>, plan: &mut Plan) {
        if let Some(place) = self.by_item.remove(item.id().0) {
            self.groups[place].stopping.remove(&item.id());
            self.consult(place, None, plan, &mut |strategy, items, plan| strategy.on_stopped(item, items, plan));
        }
    }

    fn on_wake(&mut self, _: &Items<I>, plan: &mut Plan) {
        let mut due = Places::default();
        for (_, place) in self.wakes.extract_if(..=(plan.now(), usize::MAX), |_| true) {
            self.groups[place].wakes -= 1;
            due.add(place);
        }
        for place in due.into_vec() {
            self.consult(place, None, plan, &mut |strategy, items, plan| strategy.on_wake(items, plan));
        }
    }

    fn on_retry(&mut self, id: ItemId, _: &Items<I>, plan: &mut Plan) {
        if let Some(&place) = self.by_item.get(id.0) {
            self.consult(place, None, plan, &mut |strategy, items, plan| strategy.on_retry(id, items, plan));
        }
    }

    fn on_event(&mut self, event: Event, _: &Items<I>, plan: &mut Plan) {
        let places: SmallVec<[usize; 1]> = match event {
            Event::AttemptBegun(id) | Event::AttemptFailed(id) => self.by_item.get(id.0).copied().into_iter().collect(),
            Event::Closed => self.places_by_oldest_item().into(),
        };
        for place in places {
            self.consult(place, None, plan, &mut |strategy, items, plan| strategy.on_event(event, items, plan));
        }
    }
}

impl<I, K, S> Clone for PerGroup<I, K, S> {
    fn clone(&self) -> Self {
        Self::empty(self.key.clone(), self.make.clone())
    }
}

impl<I, K, S> fmt::Debug for PerGroup<I, K, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerGroup").field("groups", &self.groups.len()).finish_non_exhaustive()
    }
}
