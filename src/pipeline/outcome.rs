//! What a pipeline publishes about one item: its outcome and its transitions.

use std::{fmt, sync::Arc};

use super::{
    erased::{restore_failure, unbox},
    journal::ItemStatus,
    outlet::{OnErrors, Published},
    times::ItemTimes,
};
use crate::{
    Error, Instant, Value,
    engine::Fire,
    item::{Item, ItemId, Stage},
};

/// An item's result or error, with its input.
pub struct Outcome<I, R, E> {
    item: Item<I>,
    /// Boxed as it came from the operation, so that a large result is not copied on its way through the graph.
    result: Result<Box<R>, Error<Arc<E>>>,
    on_errors: OnErrors,
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Outcome<I, R, E> {
    pub(super) fn of(Published { item, answer, on_errors }: Published) -> Self {
        Self { item: Item::restore(item), result: answer.map(unbox).map_err(restore_failure), on_errors }
    }

    pub(super) fn for_errors(&self) -> Fire<'_, Error<Arc<E>>> {
        match &self.on_errors {
            OnErrors::TheError => Fire::pass(self.result.as_ref().err()),
            OnErrors::Instead(panic) => Fire::Value(Error::Panicked(panic.clone())),
            OnErrors::Nothing => Fire::Nothing,
        }
    }
}

impl<I, R, E> Outcome<I, R, E> {
    /// The item's id.
    pub fn id(&self) -> ItemId {
        self.item.id()
    }

    /// The value that the source fired.
    pub fn input(&self) -> &I {
        self.item.input()
    }

    /// The value that fires on `results`, or the error that fires on `errors`, in the same transaction.
    ///
    /// If an operator on `errors` panics on the item's error, this still returns the item's own error.
    pub fn result(&self) -> Result<&R, &Error<Arc<E>>> {
        self.result.as_deref()
    }
}

impl<I, R: Clone, E> Clone for Outcome<I, R, E> {
    fn clone(&self) -> Self {
        Self { item: self.item.clone(), result: self.result.clone(), on_errors: self.on_errors.clone() }
    }
}

impl<I: fmt::Debug, R: fmt::Debug, E: fmt::Debug> fmt::Debug for Outcome<I, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome").field("item", &self.item).field("result", &self.result).finish()
    }
}

/// One change of one item, from [`Pipeline::transitions`](super::Pipeline::transitions).
#[derive(Debug)]
pub struct Transition<I> {
    pub(super) item: Item<I>,
    attempt: u32,
    stage: Stage,
    pub(super) times: ItemTimes,
}

impl<I> Transition<I> {
    pub(super) fn new(item: &Item<I>, ItemStatus { stage, attempt, .. }: ItemStatus, times: ItemTimes) -> Self {
        Self { item: item.clone(), attempt, stage, times }
    }

    /// The item's id.
    pub fn id(&self) -> ItemId {
        self.item.id()
    }

    /// The value that the source fired.
    pub fn input(&self) -> &I {
        self.item.input()
    }

    /// The number of the attempt that this is about, from 1. It is 0 for an item that has never been running.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The stage that the item has entered.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// When this change happened, on the graph's clock.
    pub fn at(&self) -> Instant {
        self.times.changed_at
    }

    /// When the item was admitted, on the graph's clock. Subtract it from [`at`](Self::at) to see how long the item
    /// waited, or how long it took in all.
    pub fn admitted_at(&self) -> Instant {
        self.times.admitted_at
    }
}

impl<I> Clone for Transition<I> {
    fn clone(&self) -> Self {
        Self { item: self.item.clone(), ..*self }
    }
}
