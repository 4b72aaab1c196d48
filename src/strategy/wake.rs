//! Asking to be woken, without a new request for every input.

use std::time::Duration;

use super::Plan;
use crate::Instant;

/// The earliest wake that a strategy is waiting for. A request for a wake cannot be withdrawn. So when a deadline moves
/// later, no new request is made: the strategy is woken at the old time, and asks again then.
#[derive(Clone, Debug, Default)]
pub(super) struct Wake(Option<Instant>);

impl Wake {
    pub(super) fn by(&mut self, time: Instant, plan: &mut Plan) {
        if self.0.is_none_or(|asked| asked <= plan.now() || time < asked) {
            self.0 = Some(time);
            plan.wake_at(time);
        }
    }
}

/// `wait` after `time`. A wait of more than a hundred years counts as a hundred years, as it does for a clock.
pub(super) fn after(time: Instant, wait: Duration) -> Instant {
    time + wait.min(crate::clock::CENTURY)
}
