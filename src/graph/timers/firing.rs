//! The task that fires a graph's due timers, or tells their owners that they never will fire.

use std::{iter, mem, sync::Arc};

use super::{Expire, Failure, TimerKey, Timers};
use crate::{Instant, Panic, engine::Engine, fiber::yield_now};

/// How many timers the first turn on the executor fires at most.
///
/// Timers must give way to other work, and also keep up with whatever sets them. So while some stay due, each turn may
/// fire this many more than the last, and two for each visit that others made to the graph in between. A backlog of n
/// that nothing adds to is worked off in turns of about 11 √n at most.
const FIRST_TURN: u64 = 64;

/// The duty to fire what is due, and then to ask the clock again. A graph has one at a time.
pub(super) struct Firing {
    timers: Arc<Timers>,
    /// Why the clock could not be asked. No timer fires then, and every owner is told.
    failure: Option<Failure>,
    is_done: bool,
}

impl Firing {
    /// Does nothing if one is under way already, since that ends by asking the clock again.
    pub(super) fn start(timers: Arc<Timers>, failure: Option<Failure>) {
        if !mem::replace(&mut timers.state.lock().is_firing, true) {
            let (executor, firing) = (timers.executor.clone(), Self { timers, failure, is_done: false });
            // A refused task is dropped, which tells the owners.
            let _ = executor.submit(Box::pin(firing.run()));
        }
    }

    async fn run(mut self) {
        if let Some(engine) = self.timers.engine() {
            self.work_off(&engine).await;
        }
        self.is_done = true;
    }

    async fn work_off(&mut self, engine: &Engine) {
        if self.failure.is_none() {
            self.timers.state.lock().restore_missed();
        }
        let (mut turn, mut last_visit) = (0, None);
        loop {
            turn += FIRST_TURN;
            let (until, mut left, mut before_turn) = (self.until(), turn, last_visit);
            while left > 0 && self.timers.state.lock().has_due(until) {
                left -= 1;
                let visit = engine.visit_async(|core| {
                    let visit = *last_visit.insert(core.visit_number());
                    left += before_turn.take().map_or(0, |before| 2 * (visit - before - 1));
                    // Taken under the graph's lock, so that no transaction can set an earlier one in between.
                    let Some((key, owner)) = self.take_due(until) else { return };
                    match &self.failure {
                        None => owner.expire(core, key),
                        Some(failure) => failure.tell(owner, core, key),
                    }
                });
                visit.await;
            }
            if !self.timers.state.lock().has_due(until) {
                return;
            }
            yield_now().await;
        }
    }

    /// The latest deadline to deal with now, or `None` for all.
    fn until(&mut self) -> Option<Instant> {
        if self.failure.is_some() {
            return None;
        }
        Panic::catch(|| self.timers.clock.now()).map_err(|panic| self.failure = Some(Failure::Panicked(panic))).ok()
    }

    fn take_due(&self, until: Option<Instant>) -> Option<(TimerKey, Arc<dyn Expire>)> {
        let mut state = self.timers.state.lock();
        state.has_due(until).then(|| state.waiting.pop_first())?
    }

    /// The executor has refused or dropped the task. It may take the next, so only the timers that are due are given up.
    fn give_up(&mut self) {
        let (Some(engine), until) = (self.timers.engine(), self.until()) else { return };
        let mut state = self.timers.state.lock();
        let (missed, lost): (Vec<_>, Vec<_>) =
            iter::from_fn(|| state.has_due(until).then(|| state.waiting.pop_first())?)
                .partition(|(_, owner)| self.failure.is_none() && owner.can_fire_late());
        state.missed.extend(missed);
        drop(state);
        for (key, owner) in lost {
            let failure = self.failure.clone().unwrap_or(Failure::Ended);
            engine.schedule_without_waiting(move |core| failure.tell(owner, core, key));
        }
    }
}

impl Drop for Firing {
    fn drop(&mut self) {
        if !self.is_done {
            self.give_up();
        }
        let mut state = self.timers.state.lock();
        (state.is_firing, state.asked) = (false, None);
        drop(state);
        self.timers.edit(|_| ());
    }
}
