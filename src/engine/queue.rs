//! Work that waits for the open transaction to end, first in, first out.

use std::{cell::RefCell, collections::VecDeque};

use super::{
    Core, Owner,
    commit::ExtraWork,
    fault::{FirstPanic, abort_on_panic},
    node::flag,
    raw::{Node, NodeRef},
    transaction::Mode,
};
use crate::capacity::RECYCLED_ENTRIES;

pub(crate) type Action = Box<dyn FnOnce(&Core) + Send>;

pub(super) enum Work {
    /// Work that the user posted. It is discarded if propagation fails, and its panic goes to the sender.
    Post(Action),
    /// The library's own work. It is never discarded, and its panic goes to `on_panic`.
    Job(Action),
    /// The rest of a transaction whose body has already run.
    Transaction(Batch),
    /// Releases a node that had to outlive the work ahead of this entry.
    Release(NodeRef),
}

/// What a transaction's body built, sent and posted, if the rest of the transaction has to wait in the queue.
#[derive(Default)]
pub(super) struct Batch {
    /// These nodes are retained until the batch runs.
    built: Vec<NodeRef>,
    sends: Vec<Action>,
    posted: Vec<Work>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Work that moves to `waiting` when the open transaction ends.
    posted: RefCell<Vec<Work>>,
    waiting: RefCell<VecDeque<Work>>,
}

impl Queue {
    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.waiting.borrow().is_empty()
    }

    fn push(&self, work: Work) {
        self.waiting.borrow_mut().push_back(work);
    }

    pub(super) fn check(&self) {
        assert!(self.posted.borrow().is_empty() && !self.has_work());
    }
}

impl Core {
    /// Runs `action` with no transaction open, after the work that is already queued.
    pub(crate) fn post(&self, action: impl FnOnce(&Core) + Send + 'static) {
        self.queue_work(Work::Post(Box::new(action)));
    }

    /// Like [`Engine::schedule`](super::Engine::schedule), but `job` goes before all that is queued.
    pub(crate) fn schedule_first(&self, job: impl FnOnce(&Core) + Send + 'static) {
        self.queue.waiting.borrow_mut().push_front(Work::Job(Box::new(job)));
    }

    /// Adds `work` to the queue. Inside a transaction, it is added when that transaction ends.
    pub(super) fn queue_work(&self, work: Work) {
        if self.is_in_transaction() {
            self.transaction.extra_work.add(ExtraWork::OTHER);
            self.queue.posted.borrow_mut().push(work);
        } else {
            self.queue.push(work);
        }
    }

    /// Keeps a node needed until the work that is now queued has run.
    pub(super) fn retain_past_queue(&self, node: Node<'_>) {
        self.retain(node);
        self.queue.push(Work::Release(node.to_ref()));
    }

    #[inline]
    pub(super) fn queue_posted(&self) {
        let mut posted = self.queue.posted.borrow_mut();
        if !posted.is_empty() {
            self.queue.waiting.borrow_mut().extend(posted.drain(..));
        }
    }

    pub(super) fn discard_posted(&self) {
        for work in self.queue.posted.take() {
            match work {
                Work::Job(_) | Work::Release(_) => self.queue.push(work),
                Work::Post(action) => self.discard(action),
                Work::Transaction(Batch { built, sends, posted }) => {
                    debug_assert!(
                        built.is_empty() && posted.is_empty(),
                        "a batch from inside a transaction holds only sends"
                    );
                    sends.into_iter().for_each(|send| self.discard(send));
                }
            }
        }
    }

    /// Queues what a batched body built, sent and posted. `outer` is the mode in which its transaction was opened.
    #[inline(never)]
    pub(super) fn queue_batch(&self, outer: Mode) {
        let mut batch = Batch { sends: self.take_batch(), ..Batch::default() };
        if outer == Mode::Reading {
            let nodes = self.nodes();
            let built = self.transaction.take_built(0, &nodes);
            if batch.sends.is_empty() && !built.iter().any(|node| node.is(flag::RUNS_WHEN_BUILT)) {
                return self.queue_posted();
            }
            batch.built = built.into_iter().inspect(|node| self.retain(*node)).map(Node::to_ref).collect();
            batch.posted = self.queue.posted.take();
        } else if batch.sends.is_empty() {
            return;
        }
        self.queue_work(Work::Transaction(batch));
    }

    /// Empties the queue, and frees what can be freed.
    #[inline]
    pub(super) fn run_queue(&self) -> FirstPanic {
        // Queued work does not belong to the scope of a listener whose call happens to run it.
        Owner::run(None, || self.run_waiting_work())
    }

    #[inline]
    fn run_waiting_work(&self) -> FirstPanic {
        let mut panic = FirstPanic::default();
        abort_on_panic(|| {
            assert!(self.mode.get() == Mode::Idle);
            loop {
                self.sweep_between_transactions(&mut panic);
                if !self.queue.has_work() {
                    break;
                }
                self.run_next_work(&mut panic);
            }
        });
        if self.queue.waiting.borrow().capacity() > RECYCLED_ENTRIES {
            self.queue.waiting.take();
            self.queue.posted.take();
        }
        panic
    }

    /// This is out of line because the queue is usually empty, and only a sweep is due.
    #[inline(never)]
    fn run_next_work(&self, panic: &mut FirstPanic) {
        let Some(work) = self.queue.waiting.borrow_mut().pop_front() else { return };
        match work {
            Work::Post(action) => _ = panic.catch(|| action(self)),
            Work::Job(job) => _ = self.engine().contain(|| job(self)),
            Work::Transaction(batch) => _ = panic.catch(|| self.transaction(|| self.replay(batch))),
            Work::Release(node) => self.release(self.nodes().take(node)),
        }
    }

    /// Repeats what a batched body did, now that its transaction is open.
    fn replay(&self, Batch { built, sends, posted }: Batch) {
        self.transaction.extra_work.add(ExtraWork::OTHER);
        self.queue.posted.borrow_mut().extend(posted);
        let nodes = self.nodes();
        for node in built.into_iter().map(|node| nodes.take(node)) {
            self.record_built(node);
            self.release(node);
        }
        let mut sends = sends.into_iter();
        let mut panic = FirstPanic::default();
        panic.catch(|| sends.by_ref().for_each(|send| send(self)));
        // If a send panicked, the remaining ones must not be dropped during unwinding, where a second panic would
        // abort.
        sends.for_each(|send| self.discard(send));
        panic.resume();
    }
}
