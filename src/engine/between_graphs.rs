//! Calls from inside one graph into another.
//!
//! A thread holds one lock at a time, so it makes such a call once it has left the first graph. By then another thread
//! may have been through that graph too, and be quicker. So the call joins the second graph's queue at once, which
//! fixes its order, and whoever arrives there runs all that is ahead of its own call.

use std::{cell::RefCell, collections::VecDeque, mem::ManuallyDrop, panic::resume_unwind, sync::Arc};

use super::{Action, Core, Engine, Payload, fault::FirstPanic, raw::with_held};
use crate::{
    capacity::Shrink,
    sync::{Mutex, thread_local},
};

thread_local! {
    /// The trips that a call further up this thread's stack is working through. It has no destructor, so that it
    /// still works in those of other thread-locals.
    static TRIPS: RefCell<ManuallyDrop<Option<VecDeque<Trip>>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

/// The calls that other graphs have made into this one.
#[derive(Default)]
pub(super) struct Incoming(Mutex<Calls>);

#[derive(Default)]
struct Calls {
    /// Oldest first, each with its number.
    waiting: VecDeque<(u64, Action)>,
    numbered: u64,
    /// Those of calls that have run, until the thread that made the call collects them.
    panics: Vec<(u64, Payload)>,
}

/// A thread's duty to go to another graph, and see its call run there.
pub(super) struct Trip {
    to: Arc<Engine>,
    call: u64,
}

impl Engine {
    /// For a thread that is in another graph. `call` runs with no transaction open, and its panic resumes where this
    /// thread entered that graph.
    pub(super) fn call_on_leaving(&self, call: impl FnOnce(&Core) + Send + 'static) {
        let mut calls = self.shared.incoming.0.lock();
        calls.numbered += 1;
        let trip = Trip { to: self.share(), call: calls.numbered };
        calls.waiting.push_back((trip.call, Box::new(call)));
        drop(calls);
        with_held(|core| core.expect("this thread is in another graph").visit.add_trip(trip));
    }
}

impl Trip {
    fn make(self) {
        let calls = &self.to.shared.incoming.0;
        self.to.enter(|core| {
            let next = || calls.lock().waiting.pop_front_if(|(number, _)| *number <= self.call);
            while let Some((number, call)) = next() {
                let mut panic = FirstPanic::default();
                panic.catch(|| call(core));
                panic.merge(core.run_queue());
                calls.lock().panics.extend(panic.0.map(|payload| (number, payload)));
            }
            let mut calls = calls.lock();
            calls.waiting.shrink_if_sparse();
            let own = calls.panics.extract_if(.., |(number, _)| *number == self.call).next();
            drop(calls);
            if let Some((_, payload)) = own {
                resume_unwind(payload);
            }
        });
    }
}

/// Graphs that send to each other can go on for ever, so only the outermost call on a thread makes trips.
pub(super) fn make_trips(trips: Vec<Trip>, panic: &mut FirstPanic) {
    let is_outermost = TRIPS.with(|list| {
        let mut list = list.borrow_mut();
        let is_outermost = list.is_none();
        list.get_or_insert_default().extend(trips);
        is_outermost
    });
    if is_outermost {
        while let Some(trip) = TRIPS.with(|list| list.borrow_mut().as_mut()?.pop_front()) {
            panic.catch(|| trip.make());
        }
        TRIPS.with(|list| list.borrow_mut().take());
    }
}
