//! The listener calls that one graph has queued for one event loop. The calls of `listen_on` are made in order, and
//! those of one transaction are made in one job.

use std::{
    collections::VecDeque,
    sync::{Arc, Weak},
};

use super::latest::DueListeners;
use crate::{
    capacity::Shrink,
    engine::{Core, Engine, after_unlock},
    event_loop::LoopHandle,
    sync::Mutex,
};

/// A call of a listener, to be made on its loop.
pub(super) type Call = Box<dyn FnOnce() + Send>;

/// A graph's queues, one for each loop that it has a listener on.
#[derive(Default)]
pub(super) struct LoopQueues(Mutex<Vec<Weak<LoopQueue>>>);

pub(super) struct LoopQueue {
    pub(super) to: LoopHandle,
    /// The calls of `listen_on`, each with the number of the visit to the graph that made it.
    calls: Mutex<VecDeque<(u64, Call)>>,
    /// The listeners that want only the latest state.
    pub(super) latest: Mutex<DueListeners>,
}

impl LoopQueues {
    pub(super) fn to(&self, to: LoopHandle) -> Arc<LoopQueue> {
        let mut loop_queues = self.0.lock();
        loop_queues.retain(|queue| queue.strong_count() > 0);
        // Dropping a queue can drop users' values, so these references are kept until the lock is released.
        let known: Vec<_> = loop_queues.iter().filter_map(Weak::upgrade).collect();
        let queue = known.iter().find(|queue| queue.to == to).cloned().unwrap_or_else(|| {
            let queue = Arc::new(LoopQueue { to, calls: Mutex::default(), latest: Mutex::default() });
            loop_queues.push(Arc::downgrade(&queue));
            queue
        });
        drop(loop_queues);
        queue
    }
}

impl LoopQueue {
    /// Queues `call`. The loop's job is posted only after the graph's lock is released, so another thread's job can
    /// overtake it. This queue keeps the calls in order all the same.
    pub(super) fn push(self: &Arc<Self>, core: &Core, call: impl FnOnce() + Send + 'static) {
        let visit = core.visit_number();
        let mut calls = self.calls.lock();
        let is_first = calls.back().is_none_or(|(last, _)| *last != visit);
        calls.push_back((visit, Box::new(call)));
        drop(calls);
        if is_first {
            let (to, due) = (self.to.clone(), DueCalls { queue: self.clone(), visit, engine: core.engine().share() });
            after_unlock(move || to.post(move || due.make()));
        }
    }
}

/// A job that makes the calls of one visit to the graph, and any older calls that are still queued.
struct DueCalls {
    queue: Arc<LoopQueue>,
    visit: u64,
    engine: Arc<Engine>,
}

impl DueCalls {
    fn next(&self) -> Option<Call> {
        let mut calls = self.queue.calls.lock();
        calls.shrink_if_sparse();
        calls.pop_front_if(|(visit, _)| *visit <= self.visit).map(|(_, call)| call)
    }

    fn make(self) {
        while let Some(call) = self.next() {
            self.engine.contain(call);
        }
    }
}

/// Drops the calls if the loop is gone, so that they do not pile up.
impl Drop for DueCalls {
    fn drop(&mut self) {
        while let Some(call) = self.next() {
            self.engine.contain(|| drop(call));
        }
    }
}
