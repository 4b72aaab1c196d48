//! Connects the state machine to the graph. One node fires an update with what each transaction has changed.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    sync::Arc,
};

use smallvec::SmallVec;

use super::{
    Change, ChangeId,
    control::Control,
    machine::{Answered, Machine, Shown, Update},
    receipt::{ReceiptSender, Receipts},
};
use crate::{
    CancelReason, Stream, Value,
    capacity::Shrink,
    engine::{Core, Cx, Fire, Guarded, Operator, Origin, Role, Staged, WeakNode},
    graph::derive::{derive, kind},
};

/// The state that the graph's lock guards.
///
/// User code runs while `machine` is borrowed. It cannot cause a second borrow, because it can only reach this state by
/// a send, and wherever it runs, a send either panics as misuse or is queued.
pub(super) struct Shared<C: Change> {
    /// `None` for a store that another tab has left behind, which has no tables.
    node: Option<WeakNode>,
    control: Arc<Control<C>>,
    pub(super) machine: RefCell<Machine<C>>,
    pub(super) receipts: RefCell<Receipts<C::Answer>>,
    pub(super) has_ended: Cell<bool>,
    /// The answers that have not fired yet, oldest first.
    pub(super) answers: RefCell<VecDeque<Answered<C>>>,
    /// Whether the last try to publish the backlog was rolled back because a view panicked.
    is_behind: Cell<bool>,
    transaction: RefCell<Staged<OpenTransaction<C>>>,
}

/// What the open transaction has done, besides changing the machine.
struct OpenTransaction<C: Change> {
    shown: Shown,
    /// Whether the task of the outbox has to be woken after the commit.
    wakes_task: bool,
    answer: Option<Answered<C>>,
    senders: SmallVec<[(ChangeId, ReceiptSender<C::Answer>); 1]>,
}

impl<C: Change> Shared<C> {
    pub(super) fn new(node: Option<WeakNode>, control: Arc<Control<C>>, machine: Machine<C>) -> Arc<Guarded<Self>> {
        let engine = control.engine.clone();
        let shared = Self {
            node,
            control,
            machine: RefCell::new(machine),
            receipts: RefCell::new(Receipts::new()),
            has_ended: Cell::new(false),
            answers: RefCell::default(),
            is_behind: Cell::new(false),
            transaction: RefCell::default(),
        };
        Arc::new(Guarded::new(&engine, shared))
    }

    /// Applies a user's change to the machine, in the body of a transaction. Returns `None` if the outbox has ended, or
    /// if the transaction has already failed.
    pub(super) fn edit<R>(&self, core: &Core, shown: Shown, change: impl FnOnce(&mut Machine<C>) -> R) -> Option<R> {
        let node = self.node.as_ref().filter(|_| !self.has_ended.get())?;
        core.edit(node, || {
            self.stage(|transaction| {
                transaction.shown = transaction.shown.max(shown);
                transaction.wakes_task = true;
            });
            let mut machine = self.machine.borrow_mut();
            let changed = change(&mut machine);
            machine.sync_replicas(true);
            changed
        })
    }

    /// Stages the receipt of a change that the open transaction has pushed. A rollback cancels the receipt.
    pub(super) fn add_receipt(&self, id: ChangeId, sender: ReceiptSender<C::Answer>) {
        self.stage(|transaction| transaction.senders.push((id, sender)));
    }

    fn stage(&self, change: impl FnOnce(&mut OpenTransaction<C>)) {
        let empty =
            || OpenTransaction { shown: Shown::Nothing, wakes_task: false, answer: None, senders: SmallVec::new() };
        change(self.transaction.borrow_mut().get_or_insert_with(empty));
    }

    /// Commits the machine, and updates the receipts and the list of parked changes to match.
    pub(super) fn commit(&self, core: &Core, shown: Shown) {
        let mut machine = self.machine.borrow_mut();
        let log = machine.commit(shown, |trash| core.discard(trash));
        for (id, before) in &log {
            let entry = machine.queue.get(*id);
            if entry.is_none_or(|entry| entry.content().is_none()) {
                // If the change had succeeded, its receipts would have ended already. So any that remain belong to a
                // change that was discarded.
                self.receipts.borrow_mut().end(*id, Err(CancelReason::Requested));
            }
            let parked = entry.filter(|entry| entry.parked_for().is_some());
            let was_parked = before.as_ref().is_some_and(|before| before.parked_for().is_some());
            if self.node.is_some() && (parked.is_some() || was_parked) {
                let mut footprints = self.control.parked.lock();
                match parked {
                    Some(entry) => footprints.insert(*id, entry.footprint().clone()),
                    None => footprints.remove(id),
                };
                footprints.shrink_if_sparse();
            }
        }
        machine.panics.report(core.engine());
        if !log.is_empty() {
            core.discard(log);
        }
    }

    /// Publishes the backlog and the answers. No transaction may be open. Returns false if a view's panic prevented it.
    ///
    /// A stream can fire only once in a transaction, so each answer gets a transaction of its own.
    pub(super) fn show_backlog(&self, core: &Core) -> bool {
        loop {
            let answer = self.answers.borrow().front().cloned();
            let has_answer = answer.is_some();
            if !has_answer && !self.machine.borrow().has_backlog() {
                self.is_behind.set(false);
                return true;
            }
            // An answer is skipped only if publishing it fails a second time, and publishing the tables without it
            // succeeds.
            let is_shown = self.show(core, answer) || has_answer && self.is_behind.get() && self.show(core, None);
            self.is_behind.set(!is_shown);
            if !is_shown {
                return false;
            }
            let shown_answer = self.answers.borrow_mut().pop_front();
            self.answers.borrow_mut().shrink_if_sparse();
            core.discard(shown_answer);
        }
    }

    /// Publishes the backlog and `answer` in one transaction. Returns whether that committed.
    fn show(&self, core: &Core, answer: Option<Answered<C>>) -> bool {
        let stage = || {
            self.stage(|transaction| {
                transaction.shown = Shown::All;
                transaction.answer = answer;
            })
        };
        let mut is_connected = false;
        let shown = core.try_transaction(|| {
            is_connected = self.node.as_ref().and_then(|node| core.edit(node, stage)).is_some();
        });
        if !is_connected {
            core.read(|| self.commit(core, Shown::All));
        }
        shown.map_err(|panic| core.engine().report(panic)).is_ok()
    }
}

/// The outbox's node. All its tables, cells and streams read this, and so keep it alive.
#[derive(Clone)]
pub(super) struct Updates<C: Change>(pub(super) Stream<Arc<Update<C>>>);

impl<C: Change> Updates<C> {
    /// Adds the node in the open transaction.
    pub(super) fn add(
        core: &Core,
        origin: Origin,
        control: &Arc<Control<C>>,
        machine: Machine<C>,
    ) -> (Self, Arc<Guarded<Shared<C>>>) {
        let (node, shared) = core.add_stateful(origin, Role::STREAM, (), |node| {
            let shared = Shared::new(Some(node), control.clone(), machine);
            (OutboxNode(shared.clone()), shared)
        });
        (Self(Stream(node)), shared)
    }

    /// A stream of one part of each update. It fires a reference to that part, so nothing is cloned.
    #[track_caller]
    pub(super) fn part<T: Value>(&self, part: impl Fn(&Update<C>) -> Option<&T> + Send + 'static) -> Stream<T> {
        let node = &self.0.0;
        derive(node.engine(), kind!("outbox part"), node.trigger(), move |updates| {
            Fire::pass(updates.fired().and_then(|update| part(update)))
        })
    }
}

struct OutboxNode<C: Change>(Arc<Guarded<Shared<C>>>);

impl<C: Change> Operator for OutboxNode<C> {
    type Inputs = ();
    type Output = Arc<Update<C>>;
    const KIND: &'static str = "outbox";

    fn run<'a>(&mut self, (): &'a (), cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output> {
        let shared = self.0.get(cx.core());
        let staged =
            shared.transaction.borrow().get().map(|transaction| (transaction.shown, transaction.answer.clone()));
        Fire::value(staged.map(|(shown, answer)| Arc::new(shared.machine.borrow().update(shown, answer))))
    }

    fn finish(&mut self, core: &Core, committed: bool) {
        let shared = self.0.get(core);
        let Some(transaction) = shared.transaction.borrow_mut().finish(committed) else {
            let mut machine = shared.machine.borrow_mut();
            machine.roll_back(|trash| core.discard(trash));
            return machine.panics.report(core.engine());
        };
        for (id, sender) in transaction.senders {
            shared.receipts.borrow_mut().add(id, sender);
        }
        shared.commit(core, transaction.shown);
        if transaction.wakes_task {
            shared.control.wake();
        }
    }

    fn disconnected(&mut self, core: &Core) {
        let control = &self.0.get(core).control;
        control.close(control.mode().timeout, None);
    }
}
