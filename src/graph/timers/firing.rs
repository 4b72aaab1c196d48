//! The task that fires a graph's due timers, or tells their owners that they never will fire.

use std::{iter, mem, sync::Arc};

use super::{Expire, Failure, TimerKey, Timers};
use crate::{Instant, Panic, engine::Engine, fiber::yield_now};

/// How many timers the first turn on the executor fires at most.
///
/// Timers must yield to other work, but must also keep up with the code that sets them. So while timers remain due,
/// each turn may fire this many more than the turn before. It may also fire two more for each time that other code
/// locked the graph between the turns. A backlog of n timers that does not grow is cleared in turns of at most about 11
/// √n.
const FIRST_TURN: u64 = 64;

/// The task that fires the due timers, and then sets the clock's timer again. A graph has at most one at a time.
pub(super) struct FiringTask {
    timers: Arc<Timers>,
    /// Why the clock's timer could not be set. If this is `Some`, no timer fires and every owner is notified.
    failure: Option<Failure>,
    is_done: bool,
}

impl FiringTask {
    /// Starts the task. It does nothing if one is already running, because that one checks the deadlines again when it
    /// ends.
    pub(super) fn start(timers: Arc<Timers>, failure: Option<Failure>) {
        if !mem::replace(&mut timers.state.lock().is_firing, true) {
            let (executor, firing) = (timers.executor.clone(), Self { timers, failure, is_done: false });
            // If the executor refuses the task, dropping it notifies the owners.
            let _ = executor.submit(Box::pin(firing.run()));
        }
    }

    async fn run(mut self) {
        if let Some(engine) = self.timers.engine() {
            self.fire_due_timers(&engine).await;
        }
        self.is_done = true;
    }

    async fn fire_due_timers(&mut self, engine: &Engine) {
        if self.failure.is_none() {
            self.timers.state.lock().restore_missed();
        }
        let (mut turn, mut last_visit) = (0, None);
        loop {
            turn += FIRST_TURN;
            let until = self.until();
            let mut left = turn;
            let mut before_turn = last_visit;
            while left > 0 && self.timers.state.lock().has_due(until) {
                left -= 1;
                let visit = engine.visit_async(|core| {
                    let visit = *last_visit.insert(core.visit_number());
                    left += before_turn.take().map_or(0, |before| 2 * (visit - before - 1));
                    // The timer is taken under the graph's lock, so that no transaction can set an earlier one before
                    // it fires.
                    let Some((key, owner)) = self.take_due(until) else { return };
                    match &self.failure {
                        None => owner.expire(core, key),
                        Some(failure) => failure.notify(owner, core, key),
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

    /// Handles the executor refusing or dropping the task. The executor may accept the next task, so only the timers
    /// that are due are given up.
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
            engine.schedule_without_waiting(move |core| failure.notify(owner, core, key));
        }
    }
}

impl Drop for FiringTask {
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
