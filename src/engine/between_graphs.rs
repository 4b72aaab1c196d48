//! Calls from inside one graph into another.
//!
//! A thread holds one graph's lock at a time, so it can make such a call only after it has left the first graph. By
//! then another thread may have passed through the first graph and overtaken it. To keep the calls in order, each one
//! joins the second graph's queue at once. A thread that arrives there runs all the calls ahead of its own, and then
//! its own.

use std::{cell::RefCell, collections::VecDeque, mem::ManuallyDrop, panic::resume_unwind, sync::Arc};

use super::{Action, Core, Engine, Payload, fault::FirstPanic, raw::with_held};
use crate::{
    capacity::Shrink,
    sync::{Mutex, thread_local},
};

thread_local! {
    /// The pending calls that a function further up this thread's stack is working through. This has no destructor, so
    /// it still works while other thread-locals are being destroyed.
    static PENDING_CALLS: RefCell<ManuallyDrop<Option<VecDeque<PendingCall>>>> =
        const { RefCell::new(ManuallyDrop::new(None)) };
}

/// The calls that other graphs have made into this one.
#[derive(Default)]
pub(super) struct Incoming(Mutex<Calls>);

#[derive(Default)]
struct Calls {
    /// Oldest first, each with its number.
    waiting: VecDeque<(u64, Action)>,
    numbered: u64,
    /// The panics of calls that have run. Each stays here until the thread that made the call collects it.
    panics: Vec<(u64, Payload)>,
}

/// A call that this thread has queued in another graph. The thread must go there and make sure that the call has run.
pub(super) struct PendingCall {
    to: Arc<Engine>,
    call: u64,
}

impl Engine {
    /// Queues `call` from a thread that is in another graph. `call` runs with no transaction open, after the thread has
    /// left that graph. If it panics, the panic resumes at the point where the thread entered that graph.
    pub(super) fn call_on_leaving(&self, call: impl FnOnce(&Core) + Send + 'static) {
        let mut calls = self.shared.incoming.0.lock();
        calls.numbered += 1;
        let pending = PendingCall { to: self.share(), call: calls.numbered };
        calls.waiting.push_back((pending.call, Box::new(call)));
        drop(calls);
        with_held(|core| core.expect("this thread holds no graph's lock").visit.add_pending_call(pending));
    }
}

impl PendingCall {
    fn run(self) {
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

/// Runs the calls that this thread has queued in other graphs. Two graphs can send to each other for ever, so a nested
/// call of this function only adds to the list of the outermost one, and the stack does not grow.
pub(super) fn run_pending_calls(pending_calls: Vec<PendingCall>, panic: &mut FirstPanic) {
    let is_outermost = PENDING_CALLS.with(|list| {
        let mut list = list.borrow_mut();
        let is_outermost = list.is_none();
        list.get_or_insert_default().extend(pending_calls);
        is_outermost
    });
    if is_outermost {
        while let Some(pending) = PENDING_CALLS.with(|list| list.borrow_mut().as_mut()?.pop_front()) {
            panic.catch(|| pending.run());
        }
        PENDING_CALLS.with(|list| list.borrow_mut().take());
    }
}
