//! Calls from inside one graph into another.
//!
//! A thread holds one lock at a time, so it makes such a call once it has left the first graph. By then another thread
//! may have been through that graph too, and be quicker. So the call joins the second graph's queue at once, which
//! fixes its order, and whoever arrives there runs all that is ahead of its own call.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    panic::resume_unwind,
    ptr,
    sync::Arc,
};

use super::{Core, Engine, Payload, Restore, fault::Faults, lock::with_held};
use crate::sync::{Mutex, thread_local};

thread_local! {
    /// The trips that a call further up this thread's stack is working through.
    static TRIPS: Cell<*const RefCell<VecDeque<Trip>>> = const { Cell::new(ptr::null()) };
}

/// The calls that other graphs have made into this one.
#[derive(Default)]
pub(super) struct Incoming(Mutex<Calls>);

type Call = Box<dyn FnOnce(&Core) + Send>;

#[derive(Default)]
struct Calls {
    /// Oldest first, each with its number.
    waiting: VecDeque<(u64, Call)>,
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
        let mut calls = self.incoming.0.lock();
        calls.numbered += 1;
        let trip = Trip { to: self.share(), call: calls.numbered };
        calls.waiting.push_back((trip.call, Box::new(call)));
        drop(calls);
        with_held(|core| core.expect("this thread is in another graph").afterwards.borrow_mut().trips.push(trip));
    }
}

impl Trip {
    fn make(self) {
        let calls = &self.to.incoming.0;
        self.to.enter(|core| {
            let next = || calls.lock().waiting.pop_front_if(|(number, _)| *number <= self.call);
            while let Some((number, call)) = next() {
                let mut faults = Faults::default();
                faults.catch(|| call(core));
                faults.catch(|| core.work_off().resume());
                calls.lock().panics.extend(faults.0.map(|payload| (number, payload)));
            }
            let mut calls = calls.lock();
            if calls.waiting.is_empty() {
                calls.waiting.shrink_to(16);
            }
            let own = calls.panics.extract_if(.., |(number, _)| *number == self.call).next();
            drop(calls);
            if let Some((_, payload)) = own {
                resume_unwind(payload);
            }
        });
    }
}

/// Graphs that send to each other can go on for ever, so only the outermost call on a thread makes trips.
pub(super) fn make_trips(trips: Vec<Trip>, faults: &mut Faults) {
    TRIPS.with(|current| {
        // SAFETY: the pointer is set, below, for no longer than the list is on this thread's stack.
        if let Some(outer) = unsafe { current.get().as_ref() } {
            return outer.borrow_mut().extend(trips);
        }
        let list = RefCell::new(VecDeque::from(trips));
        let _current = Restore::set(current, &raw const list);
        let next = || list.borrow_mut().pop_front();
        while let Some(trip) = next() {
            faults.catch(|| trip.make());
        }
    });
}
