//! Tells a pipeline's feeds, which do not hold the graph's lock, whether they may take a value from their sources.
//!
//! A feed holds a *permit* from just before it polls its source until it has admitted the value. A pipeline that closes
//! meanwhile waits for that value and admits it.

use std::sync::Arc;

use event_listener::{Event, EventListener};

use crate::{engine::after_unlock, sync::Mutex};

#[derive(Default)]
pub(super) struct FeedGate {
    state: Mutex<GateState>,
    changes: Event,
}

#[derive(Default)]
struct GateState {
    /// How many items wait or are between attempts, or `None` if `max_queued` has no room.
    backlog: Option<usize>,
    is_closed: bool,
    permits: usize,
}

pub(super) enum Refusal {
    Full,
    Closed,
}

impl FeedGate {
    /// Returns a future that resolves when the feed should ask for a permit again.
    pub(super) fn listen(&self) -> EventListener {
        self.changes.listen()
    }

    pub(super) fn take_permit(&self, room: usize) -> Result<(), Refusal> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Refusal::Closed);
        }
        state.backlog.filter(|backlog| *backlog < room).ok_or(Refusal::Full)?;
        state.permits += 1;
        Ok(())
    }

    /// Gives a permit back. Returns whether the pipeline has closed, in which case it may be waiting for this permit.
    pub(super) fn return_permit(&self) -> bool {
        let mut state = self.state.lock();
        state.permits -= 1;
        state.is_closed
    }

    pub(super) fn has_permits_out(&self) -> bool {
        self.state.lock().permits > 0
    }

    pub(super) fn update(self: &Arc<Self>, backlog: Option<usize>, is_closed: bool) {
        let mut state = self.state.lock();
        let has_more_room = backlog.unwrap_or(usize::MAX) < state.backlog.unwrap_or(usize::MAX);
        let wakes_feeds = has_more_room || is_closed != state.is_closed;
        (state.backlog, state.is_closed) = (backlog, is_closed);
        drop(state);
        if wakes_feeds {
            let gate = self.clone();
            after_unlock(move || _ = gate.changes.notify(usize::MAX));
        }
    }
}
