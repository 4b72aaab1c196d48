//! Operators that skip a value because of the values before it.

use std::time::Duration;

use super::Stream;
use crate::{Instant, Value, engine::Fire, graph::derive::kind};

impl<T: Value> Stream<T> {
    /// Like [`dedup`](Self::dedup), but with your own comparison. It skips a value if `same(the last value fired, the
    /// new value)` returns `true`.
    #[track_caller]
    pub fn dedup_by(&self, same: impl Fn(&T, &T) -> bool + Send + 'static) -> Stream<T> {
        self.with_state(kind!("dedup_by"), None, move |last: &Option<T>, value| {
            (!last.as_ref().is_some_and(|last| same(last, value))).then(|| (Some(value.clone()), Fire::Pass(value)))
        })
    }

    /// Fires a value at once, and then drops every value for `period`. Use it, for example, to ignore the second half
    /// of a double click. It sets no timer.
    #[track_caller]
    pub fn throttle_first(&self, period: Duration) -> Stream<T> {
        let clock = self.graph().clock();
        self.with_state(kind!("throttle_first"), None, move |fired_at: &Option<Instant>, value| {
            let now = clock.now();
            fired_at.is_none_or(|then| now - then >= period).then_some((Some(now), Fire::Pass(value)))
        })
    }
}
