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
/// It cancels the whole chain, including callbacks that were added after the handle was taken. It does not keep the
/// chain alive.
#[derive(Clone)]
pub struct CancelHandle(pub(super) Weak<Chain>);

impl CancelHandle {
    /// Cancels the chain as [`Deferred::cancel`](super::Deferred::cancel) does. A chain that has already settled and
    /// run its last callback keeps its outcome.
    pub fn cancel(&self) {
        self.cancel_because(CancelReason::Requested);
    }

    pub(crate) fn cancel_because(&self, reason: CancelReason) {
        if let Some(chain) = self.0.upgrade() {
            cancel(chain, reason);
        }
    }

    /// Calls `hook` once, as soon as the chain has an outcome and no callbacks left to run. That may be immediately.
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

/// The two halves of canceling a chain. The chain's members are canceled between them.
enum Work {
    /// Mark the chain as canceled, and call its `on_cancel` functions.
    Stop(Arc<Chain>),
    /// Call the chain's remaining callbacks with `Canceled`.
    Finish(Arc<Chain>),
}

type Worklist = SmallVec<[Work; 4]>;

pub(super) fn cancel(chain: Arc<Chain>, reason: CancelReason) {
    walk(Work::Stop(chain), reason);
}

/// Completes a cancellation that arrived while the calling thread was running the callbacks of `chain`.
pub(super) fn finish(chain: Arc<Chain>, reason: CancelReason) {
    walk(Work::Finish(chain), reason);
}

fn walk(first: Work, reason: CancelReason) {
    let mut worklist: Worklist = smallvec![first];
    while let Some(work) = worklist.pop() {
        match work {
            Work::Stop(chain) => stop(chain, reason, &mut worklist),
            Work::Finish(chain) => match call_remaining(&chain, reason) {
                Some(delivery) if delivery.shares_cancellation() => worklist.push(Work::Stop(delivery.to)),
                Some(delivery) => delivery.complete(),
                None => {}
            },
        }
    }
}

fn stop(chain: Arc<Chain>, reason: CancelReason, worklist: &mut Worklist) {
    let mut state = chain.state.lock();
    match &mut state.phase {
        Phase::Settled(_) | Phase::Read => return,
        Phase::Running(canceled) => {
            canceled.get_or_insert(reason);
            return;
        }
        Phase::Waiting(_) | Phase::Scheduled(_) => {}
    }
    let phase = mem::replace(&mut state.phase, Phase::Running(Some(reason)));
    let members = mem::take(&mut state.members);
    drop(state);
    worklist.push(Work::Finish(chain));
    worklist.extend(members.into_iter().rev().map(Work::Stop));
    match phase {
        Phase::Waiting(Awaited::Promise(hooks)) => {
            for hook in hooks {
                contain("an `on_cancel` hook", hook);
            }
        }
        other => discard(other),
    }
}

/// Calls the remaining callbacks with `Canceled`. Their results are dropped, because no callback can recover from a
/// cancellation.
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
