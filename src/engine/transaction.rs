//! The phases of a transaction: body, propagation, commit or rollback, notify, sweep, and then its children.

use std::{cell::Cell, convert::Infallible, panic::resume_unwind};

use super::{
    Core, Engine, Payload, Restore,
    fault::{Faults, catch, misuse},
    node::{Ptr, flag},
    queue::{Queued, Work},
};

/// What the code that is running may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// No transaction is open, and one can run at once.
    Idle,
    /// Sends join the open instant.
    Body,
    /// In an operator's function. A send is misuse.
    Function,
    /// In a listener, a read or a drop. A transaction waits its turn.
    Reading,
    /// What is built joins the open instant, but sends wait their turn.
    Constructing,
    /// The body of a transaction that was opened while `Reading` or `Constructing`.
    Batching,
}

/// What the open instant has to do besides running nodes, committing and notifying. Most have nothing.
///
/// Whatever fills one of the lists named here must add its bit, since those lists do not count their nodes.
#[derive(Default)]
pub(super) struct Agenda(Cell<u8>);

impl Agenda {
    pub(super) const BUILT: u8 = 1;
    pub(super) const ENLISTED: u8 = 1 << 1;
    /// Late nodes, moved switches, raised ranks, children or posted work.
    pub(super) const OTHER: u8 = 1 << 2;

    #[inline]
    pub(super) fn add(&self, business: u8) {
        self.0.set(self.0.get() | business);
    }

    #[inline]
    pub(super) fn has(&self, business: u8) -> bool {
        self.0.get() & business != 0
    }
}

impl Engine {
    #[inline]
    #[track_caller]
    pub(crate) fn transaction<R>(&self, body: impl FnOnce(&Core) -> R) -> R {
        self.enter(|core| core.transaction(|| body(core)))
    }
}

impl Core {
    #[inline]
    pub(crate) fn is_in_transaction(&self) -> bool {
        !matches!(self.mode.get(), Mode::Idle | Mode::Reading)
    }

    /// Runs `body` in the open transaction, or in a new one. Unwinds with the first panic.
    #[inline]
    pub(crate) fn transaction<R>(&self, body: impl FnOnce() -> R) -> R {
        let outer = self.mode.get();
        let joins = matches!(outer, Mode::Body | Mode::Function | Mode::Batching);
        if outer == Mode::Idle {
            self.active.set(true);
            self.mode.set(Mode::Body);
        } else if !joins {
            self.mode.set(Mode::Batching);
        }
        match catch(body) {
            Ok(value) if joins => value,
            Err(payload) if joins => resume_unwind(payload),
            Ok(value) => match self.conclude(outer).0 {
                None => value,
                Some(payload) => self.unwind_without(value, payload),
            },
            Err(payload) => resume_unwind(self.abandon(outer, payload)),
        }
    }

    /// Drops `value` before unwinding, where a second panic would abort.
    #[cold]
    fn unwind_without<R>(&self, value: R, payload: Payload) -> ! {
        let _ = self.read(|| catch(|| drop(value)));
        resume_unwind(payload)
    }

    /// While `body` runs nothing is committed: sends join the open transaction, or else wait their turn.
    #[inline]
    pub(crate) fn read<R>(&self, body: impl FnOnce() -> R) -> R {
        let mode = self.mode.get();
        let _mode = Restore::set(&self.mode, if mode == Mode::Idle { Mode::Reading } else { mode });
        body()
    }

    /// Runs user code as an operator's function, inside a transaction.
    #[inline]
    pub(crate) fn function<R>(&self, call: impl FnOnce() -> R) -> R {
        assert!(self.is_in_transaction());
        let _mode = Restore::set(&self.mode, Mode::Function);
        call()
    }

    /// Runs user code from a body. What it builds joins the instant, and its sends wait their turn. If it panics, what
    /// it built is disconnected, and the instant goes on.
    pub(crate) fn construct<R>(&self, build: impl FnOnce() -> R) -> Result<R, Payload> {
        assert!(self.mode.get() == Mode::Body && !self.has_open_loops.get());
        let _mode = Restore::set(&self.mode, Mode::Constructing);
        let mark = self.built.borrow().len();
        let built = catch(|| {
            let value = build();
            self.insist_on_closed_loops();
            value
        });
        built.inspect_err(|_| self.unbuild(mark))
    }

    /// Disconnects what the open transaction has built since `mark`.
    fn unbuild(&self, mark: usize) {
        self.forget_open_loops();
        let built = self.built.borrow_mut().split_off(mark);
        self.disconnect(&built);
    }

    /// Ends a transaction whose body has returned. `outer` is the mode that it was opened in.
    fn conclude(&self, outer: Mode) -> Faults {
        if self.has_open_loops.get() && outer != Mode::Constructing || self.send_at_risk.get() && outer == Mode::Idle {
            return self.refuse(outer);
        }
        let mut faults = Faults::default();
        if outer == Mode::Idle {
            loop {
                self.run_instant(&mut faults);
                if !self.begin_child() {
                    break;
                }
            }
        } else {
            self.mode.set(outer);
            self.queue_batch(outer);
        }
        faults
    }

    /// Fails a transaction whose body returned with a loop open, or with a send lost.
    #[cold]
    fn refuse(&self, outer: Mode) -> Faults {
        let Err(payload) = catch(|| -> Infallible {
            self.insist_on_closed_loops();
            misuse(
                "`update` or `combine` panicked, and took an earlier send of this transaction with it, so nothing was \
                 committed: catch the panic outside the transaction",
            )
        });
        Faults(Some(self.abandon(outer, payload)))
    }

    #[inline(never)]
    fn queue_batch(&self, outer: Mode) {
        let mut queued = Queued { sends: self.end_batch(), ..Queued::default() };
        if outer == Mode::Reading {
            let mut built = self.built.borrow_mut();
            if queued.sends.is_empty() && !built.iter().any(|node| node.is(flag::RUNS_WHEN_BUILT)) {
                built.clear();
                return self.queue_posted();
            }
            queued.built = built.drain(..).inspect(|node| self.retain(*node)).collect();
            queued.posted = self.posted.take();
        } else if queued.sends.is_empty() {
            return;
        }
        self.defer(Work::Transaction(queued));
    }

    /// Ends a transaction whose body has panicked. What it posted still runs.
    #[cold]
    fn abandon(&self, outer: Mode, payload: Payload) -> Payload {
        let mut faults = Faults(Some(payload));
        self.end_batch().into_iter().for_each(|send| self.discard(send));
        match outer {
            Mode::Idle => {
                self.send_at_risk.set(false);
                self.queue_posted();
                self.roll_back();
                self.sweep(false, &mut faults);
            }
            Mode::Reading => {
                self.queue_posted();
                self.unbuild(0);
            }
            _ => {}
        }
        self.mode.set(outer);
        faults.0.expect("the first panic stays")
    }

    #[inline(always)]
    fn run_instant(&self, faults: &mut Faults) {
        self.mode.set(Mode::Function);
        let committed = faults.catch(|| self.propagate());
        if committed {
            self.commit();
            self.notify(faults);
        } else {
            self.discard_posted();
            self.roll_back();
        }
        self.regions.enter_root();
        self.sweep(committed, faults);
        self.mode.set(Mode::Idle);
    }

    #[inline(always)]
    fn commit(&self) {
        let mut next = self.touched.head.take();
        while let Some(node) = next {
            next = node.link.get();
            let flags = node.flags.get();
            let steps = flags & (flag::CELL | flag::FIRED) == flag::CELL | flag::FIRED;
            self.retire(node, if steps { flags ^ flag::SIDE } else { flags });
        }
        self.active.set(false);
        self.mode.set(Mode::Reading);
        if self.agenda.has(u8::MAX) {
            self.commit_agenda();
        }
    }

    /// Takes a node out of the instant. What is left in its spare slot waits for the sweep.
    #[inline]
    pub(super) fn retire(&self, node: Ptr, flags: u32) {
        if flags & (flag::DROPS | flag::HAS_SPARE) == flag::DROPS | flag::HAS_SPARE {
            node.flags.set(flags & !flag::INSTANT);
            self.spent.push(node);
        } else {
            node.flags.set(flags & !(flag::INSTANT | flag::HAS_SPARE));
        }
    }

    #[inline(always)]
    fn commit_agenda(&self) {
        if self.agenda.has(Agenda::BUILT) {
            let mut built = self.built.borrow_mut();
            built.iter().for_each(|node| self.greet_listener(*node));
            built.clear();
        }
        if self.agenda.has(Agenda::OTHER) {
            self.rewiring.borrow_mut().clear();
            self.children.borrow_mut().commit();
            self.queue_posted();
        }
        if self.agenda.has(Agenda::ENLISTED) {
            for node in self.each_enlisted() {
                // SAFETY: a node is enlisted before it can be stripped, and no operator is running (Alone).
                unsafe { (node.vtable.commit)(node, self) };
            }
        }
    }

    #[cold]
    fn roll_back(&self) {
        self.active.set(false);
        self.mode.set(Mode::Reading);
        while let Some(node) = self.touched.pop().or_else(|| self.due.pop()).or_else(|| self.any_waiting_join()) {
            self.retire(node, node.flags.get());
        }
        self.late.borrow_mut().drain(..).for_each(|node| node.clear(flag::LATE));
        self.forget_children();
        self.unbuild(0);
        self.restore_switches();
    }

    /// It holds no borrow between one node and the next.
    #[inline(always)]
    fn each_enlisted(&self) -> impl Iterator<Item = Ptr> {
        (0..).map_while(|index: usize| self.enlisted.borrow().get(index).copied())
    }

    #[inline]
    pub(super) fn enlist_node(&self, node: Ptr) {
        if node.claim(flag::ENLISTED) {
            self.agenda.add(Agenda::ENLISTED);
            self.enlisted.borrow_mut().push(node);
        }
    }

    /// Tells the enlisted nodes how the instant ended, and drops what it left behind.
    #[inline(always)]
    fn sweep(&self, committed: bool, faults: &mut Faults) {
        if self.agenda.0.take() & (Agenda::ENLISTED | Agenda::OTHER) != 0 {
            self.finish_enlisted(committed, faults);
        }
        if self.has_garbage.get() || !self.spent.is_empty() {
            self.free_garbage(faults);
        }
    }

    #[inline(never)]
    fn finish_enlisted(&self, committed: bool, faults: &mut Faults) {
        for node in self.each_enlisted() {
            node.clear(flag::ENLISTED);
            // SAFETY: nodes are stripped only after this, and no operator is running (Alone).
            faults.catch(|| unsafe { (node.vtable.finish)(node, self, committed) });
        }
        self.enlisted.borrow_mut().clear();
        if self.ranks_are_sparse() {
            self.has_garbage.set(true);
        }
    }
}
