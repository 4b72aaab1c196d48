//! Synchronous cancellation, through nested chains of any depth.

use std::{
    fmt, mem,
    sync::{Arc, Weak},
};

use smallvec::{SmallVec, smallvec};

use super::{
    awaited::Awaited,
    chain::{Chain, Delivery, Phase, discard},
};
use crate::{CancelReason, Error, executor::contain};

/// Cancels a chain from elsewhere, while its [`Deferred`](super::Deferred) is awaited or chained further.
///
/// It stands for the whole chain, including callbacks added after the handle was taken, and keeps nothing alive.
#[derive(Clone)]
pub struct CancelHandle(pub(super) Weak<Chain>);

impl CancelHandle {
    /// Does what [`Deferred::cancel`](super::Deferred::cancel) does. A chain that has settled keeps its outcome.
    pub fn cancel(&self) {
        self.cancel_because(CancelReason::Requested);
    }

    pub(crate) fn cancel_because(&self, reason: CancelReason) {
        if let Some(chain) = self.0.upgrade() {
            cancel(chain, reason);
        }
    }

    /// Calls `hook` once, when the chain has an outcome and no callback left to run; at once if that is so now.
    pub(crate) fn when_settled(&self, hook: Box<dyn FnOnce() + Send>) {
        match self.0.upgrade() {
            Some(chain) => chain.add_settled_hook(hook).unwrap_or_else(|hook| hook()),
            None => hook(),
        }
    }
}

impl fmt::Debug for CancelHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settled = self.0.upgrade().is_none_or(|chain| chain.state.lock().is_settled());
        f.debug_struct("CancelHandle").field("settled", &settled).finish()
    }
}

/// A chain is stopped, then its members are canceled, and then its own callbacks hear of it.
enum Step {
    Stop(Arc<Chain>),
    Finish(Arc<Chain>),
}

type Steps = SmallVec<[Step; 4]>;

pub(super) fn cancel(chain: Arc<Chain>, reason: CancelReason) {
    walk(Step::Stop(chain), reason);
}

/// For the thread that was running `chain` when it was canceled.
pub(super) fn finish(chain: Arc<Chain>, reason: CancelReason) {
    walk(Step::Finish(chain), reason);
}

fn walk(first: Step, reason: CancelReason) {
    let mut steps: Steps = smallvec![first];
    while let Some(step) = steps.pop() {
        match step {
            Step::Stop(chain) => stop(chain, reason, &mut steps),
            Step::Finish(chain) => match call_remaining(&chain, reason) {
                Some(delivery) if delivery.shares_cancellation() => steps.push(Step::Stop(delivery.to)),
                Some(delivery) => delivery.complete(),
                None => {}
            },
        }
    }
}

fn stop(chain: Arc<Chain>, reason: CancelReason, steps: &mut Steps) {
    let mut state = chain.state.lock();
    match &mut state.phase {
        Phase::Settled(_) | Phase::Read => return,
        Phase::Running(canceled) => return *canceled = canceled.or(Some(reason)),
        Phase::Waiting(_) | Phase::Scheduled(_) => {}
    }
    let phase = mem::replace(&mut state.phase, Phase::Running(Some(reason)));
    let members = mem::take(&mut state.members);
    drop(state);
    steps.push(Step::Finish(chain));
    steps.extend(members.into_iter().rev().map(Step::Stop));
    match phase {
        Phase::Waiting(Awaited::Promise(hooks)) => {
            for hook in hooks {
                contain("an `on_cancel` hook", hook);
            }
        }
        other => discard(other),
    }
}

/// What a callback returns is dropped: none can recover from a cancellation of its chain.
fn call_remaining(chain: &Arc<Chain>, reason: CancelReason) -> Option<Delivery> {
    loop {
        let mut state = chain.state.lock();
        let Some(callback) = state.callbacks.pop_front() else {
            return chain.settle(state, Err(Error::Canceled(reason)));
        };
        drop(state);
        contain("a callback of a canceled chain", || drop((callback.call)(Err(Error::Canceled(reason)))));
    }
}
