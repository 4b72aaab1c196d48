//! Parking and unparking. An unpark that comes before the park is stored as a *permit*, so that it is not lost.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use crate::sync::Mutex;

/// The state of a [`Fiber`](super::Fiber).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FiberState {
    /// The fiber has not been started. If it is unparked now, it will start as `Leased`.
    New,
    /// The fiber is running, is ready to run, or is awaiting something other than a park. Parking makes it `Paused`,
    /// and unparking makes it `Leased`.
    Runnable,
    /// The fiber is runnable and has been unparked, so it holds a permit. Its next park consumes the permit and returns
    /// immediately, which makes it `Runnable`.
    Leased,
    /// The fiber is parked. Unparking makes it `Runnable`.
    Paused,
    /// The fiber's body has returned, panicked or been dropped.
    Done,
}

pub(super) struct SharedState(Mutex<ParkingState>);

enum ParkingState {
    New { permit: bool },
    Runnable { permit: bool },
    Paused(Waker),
    Done,
}

impl SharedState {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(ParkingState::New { permit: false })))
    }

    pub(super) fn state(&self) -> FiberState {
        match *self.0.lock() {
            ParkingState::New { .. } => FiberState::New,
            ParkingState::Runnable { permit: false } => FiberState::Runnable,
            ParkingState::Runnable { permit: true } => FiberState::Leased,
            ParkingState::Paused(_) => FiberState::Paused,
            ParkingState::Done => FiberState::Done,
        }
    }

    pub(super) fn start(&self) {
        self.change(|state| match *state {
            ParkingState::New { permit } => Some(ParkingState::Runnable { permit }),
            _ => None,
        });
    }

    /// Moves to the state that `next` returns, if any. If the fiber was paused, this returns its waker, so that the
    /// caller can wake or drop it outside the lock.
    fn change(&self, next: impl FnOnce(&ParkingState) -> Option<ParkingState>) -> Option<Waker> {
        let mut state = self.0.lock();
        let next = next(&state)?;
        match std::mem::replace(&mut *state, next) {
            ParkingState::Paused(waker) => Some(waker),
            _ => None,
        }
    }
}

/// A guard in the fiber's future, which sets the state to `Done` however the future ends.
pub(super) struct DoneOnDrop(pub(super) Arc<SharedState>);

impl DoneOnDrop {
    pub(super) fn parker(&self) -> Parker {
        Parker(self.0.clone())
    }
}

impl Drop for DoneOnDrop {
    fn drop(&mut self) {
        if let Some(waker) = self.0.change(|_| Some(ParkingState::Done)) {
            waker.wake();
        }
    }
}

/// Lets a fiber's body park.
pub struct Parker(Arc<SharedState>);

impl Parker {
    /// Waits until the fiber is unparked. If an earlier unpark left a permit, this consumes it and returns immediately.
    /// There are no spurious wake-ups while the fiber is alive.
    ///
    /// You may drop the returned future, for example when a timeout wins a `select!`. An unpark that it had not yet
    /// seen is kept as a permit.
    pub fn park(&self) -> impl Future<Output = ()> + Send + '_ {
        Park { shared: &self.0, paused: false }
    }
}

struct Park<'a> {
    shared: &'a SharedState,
    /// Whether this future has paused the fiber and has not yet seen the unpark.
    paused: bool,
}

impl Future for Park<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (was_paused, mut paused) = (self.paused, false);
        self.shared.change(|state| match state {
            ParkingState::New { .. } | ParkingState::Done => None,
            // The fiber has been unparked. If it also has a permit, that came from a second unpark and is for the next
            // park.
            ParkingState::Runnable { .. } if was_paused => None,
            ParkingState::Runnable { permit: true } => Some(ParkingState::Runnable { permit: false }),
            ParkingState::Runnable { permit: false } | ParkingState::Paused(_) => {
                paused = true;
                Some(ParkingState::Paused(cx.waker().clone()))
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
                ParkingState::Paused(_) => Some(ParkingState::Runnable { permit: false }),
                ParkingState::Runnable { .. } => Some(ParkingState::Runnable { permit: true }),
                ParkingState::New { .. } | ParkingState::Done => None,
            });
        }
    }
}

/// Wakes a fiber, from any thread.
#[derive(Clone)]
pub struct Unparker(pub(super) Arc<SharedState>);

impl Unparker {
    /// Wakes the fiber if it is parked. Otherwise this leaves a permit, so that the fiber's next park returns
    /// immediately. A fiber holds at most one permit. Unparking a fiber that is done has no effect.
    pub fn unpark(&self) {
        let paused = self.0.change(|state| match state {
            ParkingState::New { .. } => Some(ParkingState::New { permit: true }),
            ParkingState::Runnable { .. } => Some(ParkingState::Runnable { permit: true }),
            ParkingState::Paused(_) => Some(ParkingState::Runnable { permit: false }),
            ParkingState::Done => None,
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
