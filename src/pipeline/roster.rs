//! The part of a ledger that knows the type of the inputs: the items themselves, and the strategy that reads them.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
};

use crate::{
    AsyncConcurrencyStrategy, Error, Panic,
    capacity::Shrink,
    item::{Item, ItemId, Progress, items::Items, view::View},
    platform::usage,
    strategy::{Completion, Event, Plan, Profile, Publish},
};

/// A call to make on the strategy. Each `usize` is an index among the roster's ended items.
pub(super) enum Call<'a> {
    /// Admits the item that was last passed to [`Roster::arrive`].
    Admit,
    Completed(usize, Completion<'a>),
    /// The completion of an item that has just been [hidden](Roster::hide).
    Rejected(ItemId, &'a Panic),
    /// Reports every ended item from this index on as canceled.
    Canceled(usize),
    Stopped(usize),
    Wake,
    Retry(ItemId),
    Event(Event),
}

/// Inputs to be dropped where user code may run.
pub(super) type Garbage = Option<Arc<dyn Any>>;

/// The type-erased interface of a [`TypedRoster`]. An ended item stays in a list, where it is found by its index, until
/// the journal that records its end is emptied.
pub(super) trait Roster: Any {
    /// Takes the item out of an `Option<Item<I>>`.
    fn arrive(&mut self, item: &mut dyn Any);

    /// Makes the item that has arrived a live one.
    fn enqueue(&mut self);

    /// Hides a live item from the strategy, which is then not told of its end either.
    fn hide(&mut self, id: ItemId);

    fn set_progress(&mut self, id: ItemId, progress: Progress);

    /// Moves a live item to the ended items, and returns its index there.
    fn end(&mut self, id: ItemId) -> usize;

    /// Marks the item that has just ended as stopping, and keeps it until it stops.
    fn keep_stopping(&mut self);

    /// Puts an item that has stopped among the ended items again, and returns its index there.
    fn stop(&mut self, id: ItemId) -> usize;

    fn call_strategy(&mut self, call: Call<'_>, plan: &mut Plan) -> Publish;

    fn profile(&self) -> Profile;

    /// A live `Item<I>`.
    fn live(&self, id: ItemId) -> &dyn Any;

    /// An ended `Item<I>`.
    fn ended(&self, place: usize) -> &dyn Any;

    fn take_ended(&mut self) -> Garbage;

    fn take_strategy(&mut self) -> Option<Box<dyn Any>>;

    /// How many items are live. This and `progress` are only for checking invariants.
    fn len(&self) -> usize;

    fn progress(&self, id: ItemId) -> Option<Progress>;
}

pub(super) struct TypedRoster<I> {
    /// `None` once the pipeline has retired.
    strategy: Option<Box<dyn AsyncConcurrencyStrategy<I>>>,
    /// The strategy's profile at the time when the strategy was taken out.
    last_profile: Profile,
    arrived: Option<Item<I>>,
    live: View<I>,
    /// The live items without the hidden ones. The strategy sees this in place of `live`, from when an item is first
    /// hidden until no item is live.
    unhidden: Option<View<I>>,
    ended: Vec<Item<I>>,
    /// The items that have ended and not yet stopped, in no order.
    stopping: Vec<Item<I>>,
    ids: Ids,
}

/// What a roster keeps by id alone. It is not generic and is never inlined, since a map's code is larger than the rest of
/// a roster's.
#[derive(Default)]
struct Ids {
    /// The hidden items that have not ended yet.
    hidden: BTreeSet<ItemId>,
    /// The index of each item in the roster's `stopping`.
    stopping: BTreeMap<ItemId, usize>,
}

impl Ids {
    #[inline(never)]
    fn hide(&mut self, id: ItemId) {
        self.hidden.insert(id);
    }

    /// Returns whether the item was hidden.
    #[inline(never)]
    fn forget_hidden(&mut self, id: ItemId) -> bool {
        self.hidden.remove(&id)
    }

    #[inline(never)]
    fn set_stopping(&mut self, id: ItemId, place: usize) {
        self.stopping.insert(id, place);
    }

    #[inline(never)]
    fn take_stopping(&mut self, id: ItemId) -> usize {
        self.stopping.remove(&id).expect("an item stopped twice")
    }
}

impl<I> TypedRoster<I> {
    pub(super) fn new(strategy: Box<dyn AsyncConcurrencyStrategy<I>>) -> Self {
        Self {
            strategy: Some(strategy),
            last_profile: Profile::default(),
            arrived: None,
            live: View::new(),
            unhidden: None,
            ended: Vec::new(),
            stopping: Vec::new(),
            ids: Ids::default(),
        }
    }

    pub(super) fn items(&self) -> &Items<I> {
        &self.live
    }

    pub(super) fn ended_item(&self, place: usize) -> &Item<I> {
        &self.ended[place]
    }
}

impl<I: 'static> Roster for TypedRoster<I> {
    fn arrive(&mut self, item: &mut dyn Any) {
        self.arrived = item.downcast_mut::<Option<Item<I>>>().and_then(Option::take);
    }

    fn enqueue(&mut self) {
        let item = self.arrived.take().expect("no item of the pipeline's type has arrived");
        if let Some(unhidden) = &mut self.unhidden {
            unhidden.insert(item.clone());
        }
        self.live.insert(item);
    }

    fn hide(&mut self, id: ItemId) {
        usage::REJECTIONS.assert_used();
        self.ids.hide(id);
        self.unhidden.get_or_insert_with(|| self.live.duplicate()).remove(id);
    }

    fn set_progress(&mut self, id: ItemId, progress: Progress) {
        if let Some(unhidden) = &mut self.unhidden {
            unhidden.set_progress(id, progress);
        }
        self.live.set_progress_everywhere(id, progress);
    }

    fn end(&mut self, id: ItemId) -> usize {
        self.ended.push(self.live.remove(id).expect("an item ended twice"));
        if let Some(unhidden) = &mut self.unhidden {
            unhidden.remove(id);
            self.unhidden.take_if(|_| self.live.is_empty());
        }
        self.ended.len() - 1
    }

    fn keep_stopping(&mut self) {
        let item = self.ended.last().expect("no item has just ended");
        item.record_stopping(true);
        self.ids.set_stopping(item.id(), self.stopping.len());
        self.stopping.push(item.clone());
    }

    fn stop(&mut self, id: ItemId) -> usize {
        let place = self.ids.take_stopping(id);
        let item = self.stopping.swap_remove(place);
        if let Some(moved) = self.stopping.get(place) {
            self.ids.set_stopping(moved.id(), place);
        }
        self.stopping.shrink_if_sparse();
        item.record_stopping(false);
        self.ended.push(item);
        self.ended.len() - 1
    }

    fn call_strategy(&mut self, call: Call<'_>, plan: &mut Plan) -> Publish {
        let Some(strategy) = &mut self.strategy else { return Publish::Yes };
        let queue = &**self.unhidden.as_ref().unwrap_or(&self.live);
        let has_hidden = usage::REJECTIONS.is_used() && !self.ids.hidden.is_empty();
        match call {
            Call::Admit => strategy.admit(self.arrived.as_ref().expect("no item has arrived"), queue, plan),
            Call::Completed(place, _) if has_hidden && self.ids.forget_hidden(self.ended[place].id()) => {}
            Call::Completed(place, how) => return strategy.on_completed(&self.ended[place], how, queue, plan),
            Call::Rejected(id, panic) => {
                let item = self.live.get(id).expect("a rejected item is not live");
                strategy.on_completed(item, Completion::Failed(Error::Panicked(panic.clone())), queue, plan);
            }
            Call::Canceled(from) if !has_hidden => strategy.on_canceled(&self.ended[from..], queue, plan),
            Call::Canceled(from) => {
                let mut known = Vec::new();
                for item in &self.ended[from..] {
                    if !self.ids.forget_hidden(item.id()) {
                        known.push(item.clone());
                    }
                }
                if !known.is_empty() {
                    strategy.on_canceled(&known, queue, plan);
                }
            }
            Call::Stopped(place) => strategy.on_stopped(&self.ended[place], queue, plan),
            Call::Wake => strategy.on_wake(queue, plan),
            Call::Retry(id) => strategy.on_retry(id, queue, plan),
            Call::Event(event) => strategy.on_event(event, queue, plan),
        }
        Publish::Yes
    }

    fn profile(&self) -> Profile {
        self.strategy.as_ref().map_or(self.last_profile, |strategy| strategy.profile())
    }

    fn live(&self, id: ItemId) -> &dyn Any {
        self.live.get(id).expect("the item is not live")
    }

    fn ended(&self, place: usize) -> &dyn Any {
        &self.ended[place]
    }

    fn take_ended(&mut self) -> Garbage {
        if self.ended.len() <= 1 {
            return self.ended.pop().map(Item::into_garbage);
        }
        Some(Arc::new(mem::take(&mut self.ended)))
    }

    fn take_strategy(&mut self) -> Option<Box<dyn Any>> {
        self.last_profile = self.profile();
        Some(Box::new(self.strategy.take()?))
    }

    fn len(&self) -> usize {
        self.live.len()
    }

    fn progress(&self, id: ItemId) -> Option<Progress> {
        self.live.get(id).map(|item| item.progress)
    }
}
