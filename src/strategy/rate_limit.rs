//! A bound on how many attempts begin in a period.

use std::{collections::VecDeque, fmt, time::Duration};

use super::{
    AsyncConcurrencyStrategy, Call, Event, Item, ItemId, Items, Plan, Starts, Wrapped, Wrapper,
    bound::Bound,
    call::delegate_to_field,
    wake::{Wake, after},
};
use crate::{Cell, Instant, capacity::Shrink};

/// Limits how many attempts start in any `period`, including retries. The rest wait, in the order in which the inner
/// strategy started them.
///
/// ```
/// use std::time::Duration;
/// use seltzer::strategy::{Harness, Parallel, RateLimit};
///
/// let mut calls = Harness::new(RateLimit::new(2, Duration::from_secs(1), Parallel::new()));
/// let [a, b, c] = ["a", "b", "c"].map(|call| calls.admit(call));
/// assert_eq!(calls.take_begun(), [a, b]);
/// calls.advance(Duration::from_secs(1));
/// assert_eq!(calls.take_begun(), [c]);
/// ```
///
/// An attempt counts from the time when it really starts. So attempts that a pause or an outer limit has held back do
/// not start in a burst afterwards. The operations are called a little later, and a busy executor can still bunch those
/// calls. A batch counts once. Neither a drain nor a flush ends the wait.
#[derive(Clone)]
pub struct RateLimit<S>(Wrapped<RateLimitWrapper, S>);

#[derive(Clone)]
struct RateLimitWrapper {
    attempts: Bound,
    period: Duration,
    /// When each attempt that has begun stops counting, soonest first.
    expiries: VecDeque<(Instant, ItemId)>,
    wake: Wake,
}

impl<S> RateLimit<S> {
    /// Lets `attempts` of those that `inner` starts begin in any `period`. Zero holds them all.
    pub fn new(attempts: usize, period: Duration, inner: S) -> Self {
        Self::of(Bound::Fixed(attempts), period, inner)
    }

    /// A rate that changes with a cell, as for [`Limit::following`](super::Limit::following). The attempts of the last
    /// `period` count against the new number.
    pub fn following(most: &Cell<usize>, period: Duration, inner: S) -> Self {
        Self::of(Bound::following(most), period, inner)
    }

    fn of(attempts: Bound, period: Duration, inner: S) -> Self {
        Self(Wrapped::new(
            RateLimitWrapper { attempts, period, expiries: VecDeque::new(), wake: Wake::default() },
            inner,
        ))
    }
}

impl<I> Wrapper<I> for RateLimitWrapper {
    fn admit(&mut self, _: &Item<I>, _: &Items<I>, _: &mut Starts, plan: &mut Plan) -> bool {
        self.attempts.admit(plan)
    }

    fn on_call(&mut self, call: &Call<'_, I>, _: &Items<I>, _: &mut Starts, plan: &mut Plan) {
        match *call {
            Call::Event(Event::AttemptBegun(id)) => self.expiries.push_back((after(plan.now(), self.period), id)),
            // A pause recalls the newest attempts first, so the search is short.
            Call::Event(Event::AttemptRecalled(id)) => {
                if let Some(index) = self.expiries.iter().rposition(|(_, counted)| *counted == id) {
                    self.expiries.remove(index);
                }
            }
            _ => {}
        }
    }

    fn room(&mut self, starts: &Starts, plan: &mut Plan) -> usize {
        let now = plan.now();
        while self.expiries.pop_front_if(|(expiry, _)| *expiry <= now).is_some() {}
        self.expiries.shrink_if_sparse();
        let room = self.attempts.read(starts).saturating_sub(self.expiries.len());
        // Ask for a wake even if nothing waits. A `PerGroup` keeps an idle group, and so this count, only while a wake
        // is pending.
        if let Some(&(time, _)) = if starts.ready() > room { self.expiries.front() } else { self.expiries.back() } {
            self.wake.by(time, plan);
        }
        room
    }
}

impl<I, S: AsyncConcurrencyStrategy<I>> AsyncConcurrencyStrategy<I> for RateLimit<S> {
    delegate_to_field!();
}

impl<S: fmt::Debug> fmt::Debug for RateLimit<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Wrapped { wrapper: RateLimitWrapper { attempts, period, .. }, inner, .. } = &self.0;
        let mut fields = f.debug_struct("RateLimit");
        fields.field("attempts", attempts).field("period", period).field("inner", inner).finish_non_exhaustive()
    }
}
