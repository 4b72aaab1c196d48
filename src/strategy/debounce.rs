//! Waiting for a pause in the inputs.

use std::{fmt, mem, sync::Arc, time::Duration};

use super::{
    AsyncConcurrencyStrategy, Call, Event, Item, ItemId, Items, Plan, Starts, Wrapped, Wrapper,
    call::delegate_to_field,
    wake::{Wake, after},
};
use crate::{Instant, item::id_map::IdMap};

type Test<I> = Arc<dyn Fn(&I) -> bool + Send + Sync>;

/// Holds back the items that `inner` starts until no input has arrived for the time `quiet`. Inside
/// [`PerGroup`](super::PerGroup), each key has its own wait.
///
/// ```
/// use std::time::Duration;
/// use seltzer::strategy::{Debounce, Harness, KeepLatest, PerGroup};
///
/// let each = Debounce::new(Duration::from_millis(500), KeepLatest::new());
/// let mut saves = Harness::new(PerGroup::new(|(note, _): &(u32, &str)| *note, each));
/// let [_replaced, other, newest] = [(1, "a"), (2, "x"), (1, "ab")].map(|edit| saves.admit(edit));
/// assert_eq!(saves.take_begun(), []);
/// saves.advance(Duration::from_millis(500));
/// assert_eq!(saves.take_begun(), [newest, other]);
/// ```
///
/// Unlike [`Stream::debounce`](crate::Stream::debounce), it drops no input itself. The waiting items are in the
/// pipeline, so `stats` counts them, and a drain or a [`flush`](crate::Pipeline::flush) ends their wait.
///
/// When the wait ends, all items are released, even those that `inner` has yet to start. A newer input that replaces or
/// joins a released item does not wait again. A clone has a clone of the inner strategy, and no items.
///
/// Put it inside a limit or a rate, not around one. Around a limit, an item keeps its place there while it is held back,
/// so a retry that is behind it in line waits too.
pub struct Debounce<I, S>(Wrapped<DebounceWrapper<I>, S>);

struct DebounceWrapper<I> {
    urgent: Option<Test<I>>,
    wait: Wait,
}

/// The part of a `Debounce` that does not depend on its types.
#[derive(Clone)]
struct Wait {
    quiet: Duration,
    longest: Duration,
    /// The items that it holds.
    items: IdMap<()>,
    /// When the current wait ends. It is `None` while no item is held.
    deadlines: Option<Deadlines>,
    wake: Wake,
}

#[derive(Clone, Copy)]
struct Deadlines {
    /// When the wait ends if no more inputs come.
    next: Instant,
    /// When it ends in any case.
    latest: Instant,
}

impl<I, S> Debounce<I, S> {
    /// If the inputs never pause, the wait still ends after ten times `quiet`. See [`longest`](Self::longest).
    pub fn new(quiet: Duration, inner: S) -> Self {
        let longest = quiet.saturating_mul(10);
        let wait = Wait { quiet, longest, items: IdMap::new(), deadlines: None, wake: Wake::default() };
        Self(Wrapped::new(DebounceWrapper { urgent: None, wait }, inner))
    }

    /// Waits no longer than this, from the first input of the wait. The default is ten times the quiet period. With
    /// `Duration::MAX`, inputs that never pause hold everything back for ever.
    #[must_use]
    #[doc(alias = "max_wait")]
    pub fn longest(mut self, time: Duration) -> Self {
        self.0.wrapper.wait.longest = time;
        self
    }

    /// Ends the wait for an input that `urgent` accepts, as when the user has pressed Save. If `urgent` panics, the
    /// item fails.
    #[must_use]
    pub fn unless(mut self, urgent: impl Fn(&I) -> bool + Send + Sync + 'static) -> Self {
        self.0.wrapper.urgent = Some(Arc::new(urgent));
        self
    }
}

impl Wait {
    fn add(&mut self, id: ItemId, starts: &mut Starts, plan: &mut Plan) {
        // The previous wait may be over even though its timer has not fired yet.
        self.end_if_over(starts, plan);
        let latest = self.deadlines.map_or_else(|| after(plan.now(), self.longest), |deadlines| deadlines.latest);
        self.deadlines = Some(Deadlines { next: after(plan.now(), self.quiet).min(latest), latest });
        self.items.insert(id.0, ());
        starts.hold(id);
    }

    fn end_if_over(&mut self, starts: &mut Starts, plan: &mut Plan) {
        let Some(Deadlines { next: deadline, .. }) = self.deadlines else { return };
        if self.items.len() == 0 || deadline <= plan.now() { self.end(starts) } else { self.wake.by(deadline, plan) }
    }

    fn end(&mut self, starts: &mut Starts) {
        self.deadlines = None;
        for (id, ()) in mem::take(&mut self.items).iter() {
            starts.release(ItemId(id));
        }
    }
}

impl<I: 'static> Wrapper<I> for DebounceWrapper<I> {
    fn admit(&mut self, item: &Item<I>, _: &Items<I>, starts: &mut Starts, plan: &mut Plan) -> bool {
        match plan.reject_on_panic(|| self.urgent.as_ref().is_some_and(|urgent| urgent(item.input()))) {
            Some(true) => self.wait.end(starts),
            Some(false) => self.wait.add(item.id(), starts, plan),
            None => return false,
        }
        true
    }

    fn on_merge(&mut self, item: ItemId, earlier: ItemId, starts: &mut Starts) {
        if self.wait.items.get(earlier.0).is_none() && self.wait.items.remove(item.0).is_some() {
            starts.release(item);
        }
    }

    fn on_call(&mut self, call: &Call<'_, I>, _: &Items<I>, starts: &mut Starts, plan: &mut Plan) {
        for item in call.ended() {
            self.wait.items.remove(item.id().0);
        }
        match call {
            Call::Event(Event::Closed | Event::Flush) => self.wait.end(starts),
            // Nearly every input cancels the one before it. That moves no deadline, so save reading the clock.
            Call::Canceled(_) if self.wait.items.len() > 0 => {}
            _ => self.wait.end_if_over(starts, plan),
        }
    }
}

impl<I: 'static, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for Debounce<I, S> {
    delegate_to_field!();
}

impl<I, S: Clone> Clone for Debounce<I, S> {
    fn clone(&self) -> Self {
        let DebounceWrapper { urgent, wait } = &self.0.wrapper;
        Self(Wrapped::new(DebounceWrapper { urgent: urgent.clone(), wait: wait.clone() }, self.0.inner.clone()))
    }
}

impl<I, S: fmt::Debug> fmt::Debug for Debounce<I, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Wait { quiet, longest, .. } = &self.0.wrapper.wait;
        let mut fields = f.debug_struct("Debounce");
        fields.field("quiet", quiet).field("longest", longest).field("inner", &self.0.inner).finish_non_exhaustive()
    }
}
