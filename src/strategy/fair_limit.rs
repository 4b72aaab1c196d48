//! A bound on how many run at once, under which groups take turns.

use std::{fmt, sync::Arc};

use super::{
    AsyncConcurrencyStrategy, Call, Item, Items, Plan, Starts, Wrapped, Wrapper, bound::Bound, call::delegate_to_field,
    priorities::Priority,
};
use crate::Cell;

type PriorityOf<I> = Arc<dyn Fn(&I) -> i32 + Send + Sync>;

/// Like [`Limit`](super::Limit), but items run in the order in which the inner strategy started them. So groups take
/// turns.
///
/// An item that waits for a retry gives up its place, and queues again when the retry is due. So a few documents that
/// keep failing do not hold up the rest. A clone has a clone of the inner strategy, and no items.
///
/// ```
/// use seltzer::strategy::{FairLimit, Harness, QueuePerGroup};
///
/// let mut saves = Harness::new(FairLimit::new(1, QueuePerGroup::new(|(user, _): &(&str, u32)| *user)));
/// let [busy, _backlog, other] = [("ann", 1), ("ann", 2), ("bo", 1)].map(|save| saves.admit(save));
/// saves.complete(busy);
/// assert_eq!(saves.take_begun(), [busy, other]);
/// ```
pub struct FairLimit<I, S>(Wrapped<FairLimitWrapper<I>, S>);

struct FairLimitWrapper<I> {
    places: Bound,
    priority: Option<PriorityOf<I>>,
}

impl<I, S> FairLimit<I, S> {
    /// Lets `running` of the operations that `inner` starts run at once. Zero holds them all.
    pub fn new(running: usize, inner: S) -> Self {
        Self(Wrapped::new(FairLimitWrapper { places: Bound::Fixed(running), priority: None }, inner))
    }

    /// A limit that changes with a cell, as for [`Limit::following`](super::Limit::following).
    pub fn following(most: &Cell<usize>, inner: S) -> Self {
        Self(Wrapped::new(FairLimitWrapper { places: Bound::following(most), priority: None }, inner))
    }

    /// Gives each input a priority. A higher one starts first, and a lower one waits as long as any higher one is
    /// waiting. Work that has started is never interrupted. `of` is called once, at admission, and if it panics the
    /// item fails.
    ///
    /// The priority also holds in every limit and rate inside or around this one. If several of them give priorities,
    /// the outermost decides and the innermost breaks ties.
    ///
    /// An item lends its priority to the items that must run before it in its group, such as the earlier saves of the
    /// same document. A batch has the highest priority of its items. An input that replaces a waiting one has at least
    /// the priority of the one that it replaces.
    #[must_use]
    pub fn priority(mut self, of: impl Fn(&I) -> i32 + Send + Sync + 'static) -> Self {
        self.0.wrapper.priority = Some(Arc::new(of));
        self
    }
}

impl<I: 'static> Wrapper<I> for FairLimitWrapper<I> {
    fn admit(&mut self, item: &Item<I>, _: &Items<I>, _: &mut Starts, plan: &mut Plan) -> bool {
        if let Some(priority_of) = &self.priority {
            let Some(own) = plan.reject_on_panic(|| priority_of(item.input())) else { return false };
            plan.priority = Some(Priority::within(plan.priority, own));
        }
        self.places.admit(plan)
    }

    fn room(&mut self, starts: &Starts, _: &mut Plan) -> usize {
        self.places.read(starts).saturating_sub(starts.running())
    }
}

impl<I: 'static, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for FairLimit<I, S> {
    delegate_to_field!();
}

impl<I, S: Clone> Clone for FairLimit<I, S> {
    fn clone(&self) -> Self {
        let FairLimitWrapper { places, priority } = &self.0.wrapper;
        Self(Wrapped::new(
            FairLimitWrapper { places: places.clone(), priority: priority.clone() },
            self.0.inner.clone(),
        ))
    }
}

impl<I, S: fmt::Debug> fmt::Debug for FairLimit<I, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Wrapped { wrapper, inner, .. } = &self.0;
        f.debug_struct("FairLimit").field("places", &wrapper.places).field("inner", inner).finish_non_exhaustive()
    }
}
