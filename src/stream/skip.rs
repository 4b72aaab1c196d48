//! Skipping values for what came before them.

use std::time::Duration;

use super::Stream;
use crate::{Instant, Value, engine::Fire, graph::derive::kind};

impl<T: Value> Stream<T> {
    /// As [`dedup`](Self::dedup), but it skips a value when `same(the last one fired, it)`.
    #[track_caller]
    pub fn dedup_by(&self, same: impl Fn(&T, &T) -> bool + Send + 'static) -> Stream<T> {
        self.with_state(kind!("dedup_by"), None, move |last: &Option<T>, value| {
            (!last.as_ref().is_some_and(|last| same(last, value))).then(|| (Some(value.clone()), Fire::Pass(value)))
        })
    }

    /// Fires a value at once, and then none for `period`. Those in between are dropped, as the second half of a double
    /// click should be. It holds no timer.
    #[track_caller]
    pub fn throttle_first(&self, period: Duration) -> Stream<T> {
        let clock = self.graph().clock();
        self.with_state(kind!("throttle_first"), None, move |fired_at: &Option<Instant>, value| {
            let now = clock.now();
            fired_at.is_none_or(|then| now - then >= period).then_some((Some(now), Fire::Pass(value)))
        })
    }
}
