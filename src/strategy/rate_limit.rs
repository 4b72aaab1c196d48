//! A bound on how many attempts begin in a period.

use std::{collections::VecDeque, fmt, time::Duration};

use super::{
    AsyncConcurrencyStrategy, Call, Event, Item, ItemId, Items, Plan, Starts, Wrapped, Wrapper,
    call::delegate_to_field,
    most::Most,
    wake::{Wake, after},
};
use crate::{Cell, Instant, capacity::Shrink};

/// At most so many attempts begin in any `period`, retries included. The rest wait, in the order of their starts.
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
/// An attempt counts from when it begins, so a pause or a limit around this cannot bunch attempts. Their operations are
/// called a little later, and a busy executor can bunch those calls. A batch counts once. Neither a drain nor a flush
/// ends the wait.
#[derive(Clone)]
pub struct RateLimit<S>(Wrapped<Window, S>);

#[derive(Clone)]
struct Window {
    attempts: Most,
    period: Duration,
    /// When each attempt that has begun stops counting, soonest first.
    expiries: VecDeque<(Instant, ItemId)>,
    wake: Wake,
}

impl<S> RateLimit<S> {
    /// Lets `attempts` of those that `inner` starts begin in any `period`. Zero holds them all.
    pub fn new(attempts: usize, period: Duration, inner: S) -> Self {
        Self::of(Most::Fixed(attempts), period, inner)
    }

    /// A rate that changes with a cell, as for [`Limit::following`](super::Limit::following). The attempts of the last
    /// `period` count against the new number.
    pub fn following(most: &Cell<usize>, period: Duration, inner: S) -> Self {
        Self::of(Most::following(most), period, inner)
    }

    fn of(attempts: Most, period: Duration, inner: S) -> Self {
        Self(Wrapped::new(Window { attempts, period, expiries: VecDeque::new(), wake: Wake::default() }, inner))
    }
}

impl<I> Wrapper<I> for Window {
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
        // Also with nothing waiting: a `PerGroup` keeps an idle group, and so its count, only while a wake is to come.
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
        let Wrapped { wrapper: Window { attempts, period, .. }, inner, .. } = &self.0;
        let mut fields = f.debug_struct("RateLimit");
        fields.field("attempts", attempts).field("period", period).field("inner", inner).finish_non_exhaustive()
    }
}
