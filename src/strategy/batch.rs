//! Inputs that share one attempt.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use super::{
    AsyncConcurrencyStrategy, Completion, Event, Item, ItemId, Items, Plan, Profile, Publish,
    wake::{Wake, after},
};
use crate::Instant;

type Test<I> = Arc<dyn Fn(&I, &I) -> bool + Send + Sync>;

/// Inputs that wait together share one attempt. One batch runs at a time, in order.
///
/// The pipeline needs [`merge`](crate::pipeline::Builder::merge) or
/// [`run_batched`](crate::pipeline::Builder::run_batched), and building the pipeline panics if it has neither. Inside
/// [`PerGroup::with`](super::PerGroup::with), where that cannot be known in advance, each item fails as `Panicked`.
///
/// ```
/// use seltzer::strategy::{Batch, Harness};
///
/// let mut writes = Harness::new(Batch::new(100));
/// let [a, b, c] = ["a", "b", "c"].map(|row| writes.admit(row));
/// assert_eq!(writes.take_begun(), [a]);
/// writes.complete(a);
/// assert_eq!(writes.take_begun(), [b, c]);
/// assert_eq!(writes.batch(c), [b, c]);
/// ```
///
/// - A batch gathers inputs until it begins, even while a wrapper or `paused` holds it back.
/// - It counts once in a limit or a rate, and keeps its turn there if some of its items are canceled.
/// - Its items end one at a time, in order, each in a transaction of its own. The attempt is canceled only when all of
///   them are.
/// - After a failure or a timeout of the whole, it is retried with its live items and no new ones.
/// - A clone has no items.
pub struct Batch<I> {
    may_follow: Option<Test<I>>,
    batches: Batches,
}

/// The part of a `Batch` that does not depend on its type.
#[derive(Debug)]
struct Batches {
    most: usize,
    wait: Duration,
    at_once: usize,
    /// The batches, each under the id of the item that began it. Only the last batch takes new items, so all ids in one
    /// batch are lower than those in the next.
    all: BTreeMap<ItemId, BatchState>,
    /// How many of them have been started.
    started: usize,
    /// No batch before this one waits to be started.
    unstarted_from: Option<ItemId>,
    wake: Wake,
}

#[derive(Debug)]
struct BatchState {
    /// The item that is started for all.
    first: ItemId,
    live: BTreeSet<ItemId>,
    /// Whether `first` has ended and is stopping.
    is_stopping: bool,
    is_started: bool,
    /// The time until which the batch waits for more inputs. It is `None` once the batch is full, is flushed or has a
    /// successor.
    waits_until: Option<Instant>,
    takes_more: bool,
}

impl<I> Batch<I> {
    /// A batch has at most `most` items.
    ///
    /// # Panics
    ///
    /// If `most` is zero.
    #[track_caller]
    pub fn new(most: usize) -> Self {
        assert!(most > 0, "a `Batch` of zero would have no room for any input: give it at least 1");
        let batches = Batches {
            most,
            wait: Duration::ZERO,
            at_once: 1,
            all: BTreeMap::new(),
            started: 0,
            unstarted_from: None,
            wake: Wake::default(),
        };
        Self { may_follow: None, batches }
    }

    /// A batch that is not full waits this long from its first input, for more. The default is not to wait.
    #[must_use]
    pub fn wait(mut self, time: Duration) -> Self {
        self.batches.wait = time;
        self
    }

    /// Lets so many batches run side by side. They begin in order, and may end in any. Zero holds them all.
    #[must_use]
    pub fn at_once(mut self, batches: usize) -> Self {
        self.batches.at_once = batches;
        self
    }

    /// Starts a new batch for an input that must not share one with the input before it, such as a deletion. The
    /// earlier batch then stops waiting for more. `may_follow(earlier, later)` is called once, when `later` is
    /// admitted. If it panics, that item fails.
    #[must_use]
    pub fn together(self, may_follow: impl Fn(&I, &I) -> bool + Send + Sync + 'static) -> Self {
        Self { may_follow: Some(Arc::new(may_follow)), ..self }
    }
}

impl Batches {
    /// The first and the last item of the newest batch, if that has room.
    fn open(&self) -> Option<(ItemId, ItemId)> {
        let (_, newest) = self.all.last_key_value()?;
        (newest.takes_more && newest.live.len() < self.most).then_some((newest.first, *newest.live.last()?))
    }

    fn add(&mut self, id: ItemId, joins: bool, plan: &mut Plan) {
        if !joins {
            if let Some(mut before) = self.all.last_entry() {
                (before.get_mut().takes_more, before.get_mut().waits_until) = (false, None);
            }
            let waits_until = (!self.wait.is_zero()).then(|| after(plan.now(), self.wait));
            let batch = BatchState {
                first: id,
                live: BTreeSet::new(),
                is_stopping: false,
                is_started: false,
                waits_until,
                takes_more: true,
            };
            self.all.insert(id, batch);
        }
        let mut newest = self.all.last_entry().expect("there is no batch to join");
        let newest = newest.get_mut();
        newest.live.insert(id);
        newest.waits_until.take_if(|_| newest.live.len() >= self.most);
        plan.join(id, newest.first);
    }

    fn batch_of(&mut self, id: ItemId) -> Option<(ItemId, &mut BatchState)> {
        self.all.range_mut(..=id).next_back().map(|(key, batch)| (*key, batch))
    }

    /// Removes an item from its batch. It is called when the item ends, and again when its work has stopped.
    fn leave(&mut self, id: ItemId, is_stopping: bool) {
        let Some((key, batch)) = self.batch_of(id) else { return };
        batch.live.remove(&id);
        if id == batch.first {
            batch.is_stopping = is_stopping;
        }
        if batch.live.is_empty() && !batch.is_stopping {
            self.started -= usize::from(batch.is_started);
            self.all.remove(&key);
        }
    }

    /// If `id` was the first of a batch that has not begun, the oldest of the rest takes its place.
    fn replace_first(&mut self, id: ItemId, plan: &mut Plan) {
        if let Some((_, batch)) = self.batch_of(id).filter(|(_, batch)| batch.first == id)
            && let Some(&next) = batch.live.first()
        {
            batch.first = next;
            plan.pass_place(id, next);
            if batch.is_started {
                plan.start_now(next);
            }
        }
    }

    fn start_what_is_ready(&mut self, plan: &mut Plan) {
        let Some(from) = self.unstarted_from.or(self.all.keys().next().copied()) else { return };
        for (&key, batch) in self.all.range_mut(from..).filter(|(_, batch)| !batch.is_started) {
            if self.started == self.at_once {
                break;
            }
            if let Some(time) = batch.waits_until.filter(|time| *time > plan.now()) {
                return self.wake.by(time, plan);
            }
            (batch.is_started, self.started, self.unstarted_from) = (true, self.started + 1, Some(key));
            // A batch that is stopping still counts as started, so there is no other work to wait for.
            plan.start_now(batch.first);
        }
    }

    fn ended<I>(&mut self, items: &[Item<I>], plan: &mut Plan) {
        items.iter().for_each(|item| self.leave(item.id(), item.is_stopping()));
        items.iter().filter(|item| !item.has_begun()).for_each(|item| self.replace_first(item.id(), plan));
        self.start_what_is_ready(plan);
    }
}

impl<I: 'static> AsyncConcurrencyStrategy<I> for Batch<I> {
    fn admit(&mut self, item: &Item<I>, queue: &Items<I>, plan: &mut Plan) {
        let open = self.batches.open().and_then(|(first, last)| queue.get(first).zip(queue.get(last)));
        let may_join = |(first, last): (&Item<I>, &Item<I>)| {
            !first.has_begun() && self.may_follow.as_ref().is_none_or(|test| test(last.input(), item.input()))
        };
        let Some(joins) = plan.reject_on_panic(|| open.is_some_and(may_join)) else { return };
        self.batches.add(item.id(), joins, plan);
        self.batches.start_what_is_ready(plan);
    }

    fn on_completed(&mut self, item: &Item<I>, _: Completion<'_>, _: &Items<I>, plan: &mut Plan) -> Publish {
        self.batches.ended(std::slice::from_ref(item), plan);
        Publish::Yes
    }

    fn on_canceled(&mut self, items: &[Item<I>], _: &Items<I>, plan: &mut Plan) {
        self.batches.ended(items, plan);
    }

    fn on_stopped(&mut self, item: &Item<I>, _: &Items<I>, plan: &mut Plan) {
        self.batches.ended(std::slice::from_ref(item), plan);
    }

    fn on_wake(&mut self, _: &Items<I>, plan: &mut Plan) {
        self.batches.start_what_is_ready(plan);
    }

    fn on_event(&mut self, event: Event, _: &Items<I>, plan: &mut Plan) {
        if let Event::Closed | Event::Flush = event {
            // Only the newest batch can be waiting for more.
            if let Some(mut newest) = self.batches.all.last_entry() {
                newest.get_mut().waits_until = None;
            }
            self.batches.start_what_is_ready(plan);
        }
    }

    fn profile(&self) -> Profile {
        Profile { only_reads: false, makes_batches: true, ignores_attempts: true }
    }
}

impl<I> Clone for Batch<I> {
    fn clone(&self) -> Self {
        let Batches { most, wait, at_once, .. } = self.batches;
        Self { may_follow: self.may_follow.clone(), ..Self::new(most).wait(wait).at_once(at_once) }
    }
}

impl<I> fmt::Debug for Batch<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Batches { most, wait, at_once, .. } = &self.batches;
        f.debug_struct("Batch")
            .field("most", most)
            .field("wait", wait)
            .field("at_once", at_once)
            .finish_non_exhaustive()
    }
}
