//! A fiber's state, and the one permit that keeps a wake-up from being lost.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use crate::sync::Mutex;

/// Where a [`Fiber`](super::Fiber) is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FiberState {
    /// Not started. An unpark leaves a permit, with which it starts as `Leased`.
    New,
    /// With its scheduler: running, about to run, or awaiting something other than a park.
    Runnable,
    /// Runnable, and holding the permit of an unpark, which its next park consumes.
    Leased,
    /// Parked, until an unpark.
    Paused,
    /// Its body has returned, panicked or been dropped.
    Done,
}

pub(super) struct SharedState(Mutex<State>);

enum State {
    New { permit: bool },
    Runnable { permit: bool },
    Paused(Waker),
    Done,
}

impl SharedState {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State::New { permit: false })))
    }

    pub(super) fn state(&self) -> FiberState {
        match *self.0.lock() {
            State::New { .. } => FiberState::New,
            State::Runnable { permit: false } => FiberState::Runnable,
            State::Runnable { permit: true } => FiberState::Leased,
            State::Paused(_) => FiberState::Paused,
            State::Done => FiberState::Done,
        }
    }

    pub(super) fn start(&self) {
        self.change(|state| match *state {
            State::New { permit } => Some(State::Runnable { permit }),
            _ => None,
        });
    }

    /// Moves to the state that `next` gives, if any. Returns the waker of a pause that this replaced, so that it is
    /// woken or dropped outside the lock.
    fn change(&self, next: impl FnOnce(&State) -> Option<State>) -> Option<Waker> {
        let mut state = self.0.lock();
        let next = next(&state)?;
        match std::mem::replace(&mut *state, next) {
            State::Paused(waker) => Some(waker),
            _ => None,
        }
    }
}

/// Owned by the fiber's future, so that the fiber is `Done` however that ends.
pub(super) struct DoneOnDrop(pub(super) Arc<SharedState>);

impl DoneOnDrop {
    pub(super) fn parker(&self) -> Parker {
        Parker(self.0.clone())
    }
}

impl Drop for DoneOnDrop {
    fn drop(&mut self) {
        if let Some(waker) = self.0.change(|_| Some(State::Done)) {
            waker.wake();
        }
    }
}

/// Lets a fiber's body park.
pub struct Parker(Arc<SharedState>);

impl Parker {
    /// Waits for an unpark, or consumes the permit of an earlier one. It never ends for another reason while the
    /// fiber lives.
    ///
    /// A park may be dropped, as when it loses to a timeout. An unpark that it had not yet seen becomes the permit.
    pub fn park(&self) -> impl Future<Output = ()> + Send + '_ {
        Park { shared: &self.0, paused: false }
    }
}

struct Park<'a> {
    shared: &'a SharedState,
    /// This park has paused the fiber, and has not yet seen the unpark.
    paused: bool,
}

impl Future for Park<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (was_paused, mut paused) = (self.paused, false);
        self.shared.change(|state| match state {
            State::New { .. } | State::Done => None,
            // A permit here is that of a second unpark, and belongs to the next park.
            State::Runnable { .. } if was_paused => None,
            State::Runnable { permit: true } => Some(State::Runnable { permit: false }),
            State::Runnable { permit: false } | State::Paused(_) => {
                paused = true;
                Some(State::Paused(cx.waker().clone()))
            }
        });
        self.paused = paused;
        if paused { Poll::Pending } else { Poll::Ready(()) }
    }
}

impl Drop for Park<'_> {
    fn drop(&mut self) {
        if self.paused {
            self.shared.change(|state| match state {
                State::Paused(_) => Some(State::Runnable { permit: false }),
                State::Runnable { .. } => Some(State::Runnable { permit: true }),
                State::New { .. } | State::Done => None,
            });
        }
    }
}

/// Wakes a fiber, from any thread.
#[derive(Clone)]
pub struct Unparker(pub(super) Arc<SharedState>);

impl Unparker {
    /// Wakes the fiber if it is parked. Otherwise leaves one permit, so that its next park returns at once; permits
    /// do not add up. Does nothing to a fiber that is done.
    pub fn unpark(&self) {
        let paused = self.0.change(|state| match state {
            State::New { .. } => Some(State::New { permit: true }),
            State::Runnable { .. } => Some(State::Runnable { permit: true }),
            State::Paused(_) => Some(State::Runnable { permit: false }),
            State::Done => None,
        });
        if let Some(waker) = paused {
            waker.wake();
        }
    }
}

impl fmt::Debug for Parker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Parker").field(&self.0.state()).finish()
    }
}

impl fmt::Debug for Unparker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Unparker").field(&self.0.state()).finish()
    }
}
