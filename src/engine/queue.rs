//! Work that waits for the open transaction to end, first in, first out.

use std::mem;

use super::{Agenda, Core, fault::Faults, node::Ptr, transaction::Mode};

pub(crate) type Action = Box<dyn FnOnce(&Core)>;

pub(super) enum Work {
    /// The user's. It is discarded if propagation fails, and its panic goes to the sender.
    Post(Action),
    /// The library's. It is never discarded, and its panic goes to `on_panic`.
    Chore(Action),
    /// The rest of a transaction whose body has already run.
    Transaction(Queued),
    /// Lets go of a node that lingers.
    Release(Ptr),
}

#[derive(Default)]
pub(super) struct Queued {
    /// Each is retained.
    pub(super) built: Vec<Ptr>,
    pub(super) sends: Vec<Action>,
    pub(super) posted: Vec<Work>,
}

impl Core {
    /// Runs `action` with no transaction open, after the work that is already queued.
    pub(crate) fn post(&self, action: impl FnOnce(&Core) + 'static) {
        self.defer(Work::Post(Box::new(action)));
    }

    /// A chore that goes before all that is queued.
    pub(crate) fn schedule_first(&self, job: impl FnOnce(&Core) + 'static) {
        self.queue.borrow_mut().push_front(Work::Chore(Box::new(job)));
    }

    pub(super) fn defer(&self, work: Work) {
        if self.is_in_transaction() {
            self.agenda.add(Agenda::OTHER);
            self.posted.borrow_mut().push(work);
        } else {
            self.queue.borrow_mut().push_back(work);
        }
    }

    #[inline]
    pub(super) fn queue_posted(&self) {
        let mut posted = self.posted.borrow_mut();
        if !posted.is_empty() {
            self.queue.borrow_mut().extend(posted.drain(..));
        }
    }

    pub(super) fn discard_posted(&self) {
        for work in self.posted.take() {
            match work {
                Work::Chore(_) | Work::Release(_) => self.queue.borrow_mut().push_back(work),
                Work::Post(action) => self.discard(action),
                Work::Transaction(Queued { built, sends, posted }) => {
                    debug_assert!(
                        built.is_empty() && posted.is_empty(),
                        "only sends are queued from inside an instant"
                    );
                    sends.into_iter().for_each(|send| self.discard(send));
                }
            }
        }
    }

    /// Empties the queue, and frees what can be freed.
    pub(super) fn work_off(&self) -> Faults {
        debug_assert!(self.mode.get() == Mode::Idle);
        let mut faults = Faults::default();
        loop {
            self.collect(&mut faults);
            let Some(work) = self.queue.borrow_mut().pop_front() else { break };
            match work {
                Work::Post(action) => _ = faults.catch(|| action(self)),
                Work::Chore(job) => _ = self.engine().contain(|| job(self)),
                Work::Transaction(queued) => _ = faults.catch(|| self.transaction(|| self.resume(queued))),
                Work::Release(node) => self.release(node),
            }
        }
        let mut queue = self.queue.borrow_mut();
        if queue.capacity() > 1024 {
            mem::take(&mut *queue);
        }
        faults
    }

    fn resume(&self, Queued { built, sends, posted }: Queued) {
        self.agenda.add(Agenda::OTHER);
        self.posted.borrow_mut().extend(posted);
        for node in built {
            self.welcome(node);
            self.release(node);
        }
        for send in sends {
            send(self);
        }
    }
}
