//! The part of a ledger that knows the type of the inputs: the items themselves, and the strategy that reads them.

use std::{any::Any, sync::Arc};

use slab::Slab;
use smallvec::SmallVec;

use super::journal::empty;
use crate::{
    AsyncConcurrencyStrategy,
    item::{Item, ItemId, Progress, items::Items, view::View},
    strategy::{Completion, Event, Plan, Publish},
};

/// A call of the strategy. A number is a place among the ended items.
pub(super) enum Call<'a> {
    /// Of the item that has arrived.
    Admit,
    Completed(usize, Completion<'a>),
    /// All from this place on.
    Canceled(usize),
    Stopped(usize),
    Wake,
    Retry(ItemId),
    Event(Event),
}

/// Inputs to be dropped where user code may run.
pub(super) type Garbage = SmallVec<[Arc<dyn Any>; 2]>;

/// An item that has *ended* stays here until the journal that tells of it is emptied. It is found by its place.
pub(super) trait Roster: Any {
    /// Takes the item out of an `Option<Item<I>>`.
    fn arrive(&mut self, item: &mut dyn Any);

    /// Makes the item that has arrived a live one.
    fn enqueue(&mut self);

    fn set_progress(&mut self, id: ItemId, progress: Progress);

    /// Returns the item's place among the ended.
    fn end(&mut self, id: ItemId) -> usize;

    /// Keeps the item that has just ended as one that is stopping, and returns a key for it.
    fn keep_stopping(&mut self) -> usize;

    /// Puts an item that has stopped among the ended again, and returns its place.
    fn stop(&mut self, key: usize) -> usize;

    fn consult(&mut self, call: Call<'_>, plan: &mut Plan) -> Publish;

    /// A live `Item<I>`.
    fn live(&self, id: ItemId) -> &dyn Any;

    /// An ended `Item<I>`.
    fn ended(&self, place: usize) -> &dyn Any;

    fn take_ended(&mut self) -> Garbage;

    fn take_strategy(&mut self) -> Option<Box<dyn Any>>;

    /// How many items are live, and how far one of them has come: for a check of invariants.
    fn len(&self) -> usize;

    fn progress(&self, id: ItemId) -> Option<Progress>;
}

pub(super) struct TypedRoster<I> {
    /// `None` once the pipeline has retired.
    strategy: Option<Box<dyn AsyncConcurrencyStrategy<I>>>,
    arrived: Option<Item<I>>,
    live: View<I>,
    ended: Vec<Item<I>>,
    stopping: Slab<Item<I>>,
}

impl<I> TypedRoster<I> {
    pub(super) fn new(strategy: Box<dyn AsyncConcurrencyStrategy<I>>) -> Self {
        Self { strategy: Some(strategy), arrived: None, live: View::new(), ended: Vec::new(), stopping: Slab::new() }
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
        self.live.insert(self.arrived.take().expect("an item of the pipeline's type has arrived"));
    }

    fn set_progress(&mut self, id: ItemId, progress: Progress) {
        self.live.set_progress(id, progress).inspect(|item| item.record_progress());
    }

    fn end(&mut self, id: ItemId) -> usize {
        self.ended.push(self.live.remove(id).expect("an item ends once"));
        self.ended.len() - 1
    }

    fn keep_stopping(&mut self) -> usize {
        let item = self.ended.last().expect("an item has just ended");
        item.record_stopping(true);
        self.stopping.insert(item.clone())
    }

    fn stop(&mut self, key: usize) -> usize {
        let item = self.stopping.remove(key);
        item.record_stopping(false);
        if self.stopping.is_empty() && self.stopping.capacity() > 256 {
            self.stopping = Slab::new();
        }
        self.ended.push(item);
        self.ended.len() - 1
    }

    fn consult(&mut self, call: Call<'_>, plan: &mut Plan) -> Publish {
        let (Some(strategy), queue) = (&mut self.strategy, &*self.live) else { return Publish::Yes };
        match call {
            Call::Admit => strategy.admit(self.arrived.as_ref().expect("an item has arrived"), queue, plan),
            Call::Completed(place, how) => return strategy.on_completed(&self.ended[place], how, queue, plan),
            Call::Canceled(from) => strategy.on_canceled(&self.ended[from..], queue, plan),
            Call::Stopped(place) => strategy.on_stopped(&self.ended[place], queue, plan),
            Call::Wake => strategy.on_wake(queue, plan),
            Call::Retry(id) => strategy.on_retry(id, queue, plan),
            Call::Event(event) => strategy.on_event(event, queue, plan),
        }
        Publish::Yes
    }

    fn live(&self, id: ItemId) -> &dyn Any {
        self.live.get(id).expect("the item is live")
    }

    fn ended(&self, place: usize) -> &dyn Any {
        &self.ended[place]
    }

    fn take_ended(&mut self) -> Garbage {
        let mut garbage = Garbage::new();
        while let Some(item) = self.ended.pop() {
            garbage.push(item.into_garbage());
        }
        garbage.reverse();
        empty(&mut self.ended);
        garbage
    }

    fn take_strategy(&mut self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.strategy.take()?))
    }

    fn len(&self) -> usize {
        self.live.len()
    }

    fn progress(&self, id: ItemId) -> Option<Progress> {
        self.live.get(id).map(|item| item.progress)
    }
}
