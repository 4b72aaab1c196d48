//! The interface for a node that keeps state of its own, such as a table, a cache or a pipeline.
//!
//! `guide/stateful-nodes.md` has a recipe and a whole example. Such a node is an [`Operator`] like any other, and uses:
//!
//! | to | use |
//! | --- | --- |
//! | be reached from outside the graph | [`Core::add_stateful`], which gives it a [`WeakNode`] |
//! | take a user's edit, in the right transaction | [`Engine::send`], and in it [`Core::edit`] |
//! | keep or undo a change | [`Staged`](super::Staged), [`Operator::commit`] and [`Operator::finish`] |
//! | take the outcome of work, or else its panic | [`Core::deliver`], [`Core::try_transaction`], [`Core::edit_unseen`] |
//! | hear that it has ended | [`Operator::before_close`] and [`Operator::disconnected`] |
//! | stay although nothing needs it | [`Core::while_needed`], [`Core::set_detached`] |
//! | share a hidden node between readers | [`Core::add_shared`] |
//! | run only the readers of some keys | [`Routes`](super::Routes) |

use std::collections::HashSet;

use super::{
    AnyHandle, Core, Engine, Handle, Operator, Origin, Role, Sources, WeakNode, fault::catch, instant::Agenda,
    node::flag, transaction::Mode,
};
use crate::Panic;

/// Why [`Core::deliver`] is trying again.
pub(crate) struct Refusal {
    /// How many transactions have been rolled back so far, from 1.
    pub(crate) count: usize,
    /// The panic that rolled back the outcome itself.
    pub(crate) first: Panic,
    /// The panic that rolled back the latest try.
    pub(crate) last: Panic,
}

impl Engine {
    /// Calls `stage` in the body of the transaction that a user's send belongs to, wherever the caller is.
    ///
    /// That is the open transaction, or else a new one. From a listener, a read or another graph, the call waits its
    /// turn, and keeps a clone of `sender` until then. From an operator's function it is misuse. If the transaction's
    /// body panics first, `stage` is dropped without being called.
    #[inline]
    #[track_caller]
    pub(crate) fn send<S: Clone + Send + 'static>(&self, sender: &S, stage: impl FnOnce(&Core, &S) + Send + 'static) {
        self.send_to(None, sender, stage);
    }
}

impl Core {
    /// Adds a node in the open transaction. `make` is given a weak reference to that node, and returns its operator
    /// and whatever else the caller wants back, which is usually state that the two share.
    ///
    /// The reference leads nowhere until this has returned, or after the node is disconnected.
    pub(crate) fn add_stateful<O: Operator, S>(
        &self,
        origin: Origin,
        role: Role,
        sources: impl Sources<Inputs = O::Inputs>,
        make: impl FnOnce(WeakNode) -> (O, S),
    ) -> (Handle<O::Output>, S) {
        self.add_with_weak(|weak| {
            let (operator, shared) = make(weak);
            (self.add(origin, role, sources, operator), shared)
        })
    }

    /// Adds a hidden node that reads `owner`, and that later readers will share.
    ///
    /// It belongs to its owner, and not to the open transaction or scope: it is disconnected when the owner is, and not
    /// when this transaction fails. So it must need no `first` value but from its owner, and not run when it is built.
    pub(crate) fn add_shared<O: Operator>(
        &self,
        owner: &AnyHandle,
        origin: Origin,
        role: Role,
        sources: impl Sources<Inputs = O::Inputs>,
        operator: O,
    ) -> Handle<O::Output> {
        let handle = self.beside(owner, || self.add(origin, role | Role::ENDS_WITH_INPUT, sources, operator));
        self.instant.forget_built(self.nodes().of(handle.as_any()));
        handle
    }

    /// Changes a node's state from a transaction's body. The node then runs in this instant, and hears how it ends.
    ///
    /// `change` runs as an operator's function, in the node's scope. If it panics the transaction fails, even if the
    /// body catches the panic, so a half-made change is never committed. It is not called, and `None` is returned, if
    /// the node is disconnected or an earlier change has panicked. It is then dropped, so pass the user's values that
    /// it has not taken to [`Core::discard`].
    #[inline]
    pub(crate) fn edit<R>(&self, node: &WeakNode, change: impl FnOnce() -> R) -> Option<R> {
        self.edit_and_maybe_run(node, true, change)
    }

    /// Changes a node's state in a transaction of its own, in which the node does not run but still hears of the commit.
    ///
    /// Nothing downstream can refuse it, so it is the last resort when [`Core::deliver`] fails. The graph is then behind
    /// the state, until the node next runs.
    pub(crate) fn edit_unseen(&self, node: &WeakNode, change: impl FnOnce()) {
        let edited = self.try_transaction(|| _ = self.edit_and_maybe_run(node, false, change));
        edited.unwrap_or_else(|panic| self.engine().report(panic));
    }

    #[inline]
    fn edit_and_maybe_run<R>(&self, weak: &WeakNode, runs: bool, change: impl FnOnce() -> R) -> Option<R> {
        assert!(self.mode.get() == Mode::Body, "an edit belongs in the body of a transaction");
        let nodes = self.nodes();
        let node = self.reach(weak, &nodes).filter(|_| !self.sends.is_one_lost())?;
        self.instant.add_watcher(node);
        if runs {
            self.enqueue(node);
        }
        Some(self.regions.within_that_of(node, || self.change_send(true, change)))
    }

    /// Keeps a node from being freed until `work` has returned, so that several transactions in a row can edit it. It
    /// returns `None`, and does not call `work`, if the node is disconnected.
    #[inline]
    pub(crate) fn while_needed<R>(&self, weak: &WeakNode, work: impl FnOnce() -> R) -> Option<R> {
        let node = self.reach(weak, &self.nodes()).inspect(|node| self.retain(*node))?.to_ref();
        let worked = catch(work);
        self.release(self.nodes().take(node));
        Some(worked.unwrap_or_else(|payload| std::panic::resume_unwind(payload)))
    }

    /// A node that is detached lives on with nothing that needs it, until it is disconnected or this is called with
    /// `false`. An operator's `disconnected` may still detach that node's inputs.
    pub(crate) fn set_detached(&self, weak: &WeakNode, is_detached: bool) {
        let nodes = self.nodes();
        let Some(node) = self.reach(weak, &nodes).filter(|node| node.is(flag::DETACHED) != is_detached) else { return };
        if is_detached {
            node.set(flag::DETACHED);
            self.retain(node);
        } else {
            node.clear(flag::DETACHED);
            self.release(node);
        }
    }

    /// Whether anything upstream of a node could still make it run. If in doubt it says yes.
    ///
    /// A firing starts at a sink, which takes a handle, or at a node that is woken through its weak reference.
    pub(crate) fn can_still_run(&self, weak: &WeakNode) -> bool {
        let nodes = self.nodes();
        let Some(start) = self.reach(weak, &nodes) else { return false };
        let (mut seen, mut to_visit) = (HashSet::new(), Vec::new());
        start.each_edge(|edge| to_visit.extend(edge.source()));
        while let Some(node) = to_visit.pop() {
            if node.is(flag::DISCONNECTED) || !seen.insert(node) {
                continue;
            }
            let others = to_visit.len();
            node.each_edge(|edge| to_visit.extend(edge.source()));
            if node.is(flag::HAS_WEAK) || to_visit.len() == others && node.handle_count() > 0 {
                return true;
            }
        }
        false
    }

    /// Runs `body` in a transaction of the library's own, with none open. Returns the panic that rolled it back.
    ///
    /// A panic after the commit, such as a listener's, goes to `on_panic` and leaves the result `Ok`.
    pub(crate) fn try_transaction(&self, body: impl FnOnce()) -> Result<(), Panic> {
        assert!(self.mode.get() == Mode::Idle, "a transaction of the library's own starts with none open");
        self.instant.has_committed.set(false);
        // The commit is noted along with telling the watchers, so that other instants do not pay for it.
        self.instant.agenda.add(Agenda::WATCHERS);
        // Dropping the payload runs user code, whose own transactions must wait, or their commit would pass for this one's.
        match catch(|| self.transaction(body)).map_err(|payload| self.read(|| Engine::reduce(payload))) {
            Err(panic) if self.instant.has_committed.get() => {
                self.engine().report(panic);
                Ok(())
            }
            ended => ended,
        }
    }

    /// Brings an outcome that has no caller, such as the end of a fetch, into the graph. With no transaction open.
    ///
    /// `offer(None)` is the body of a transaction. If an operator panics on the outcome, `offer` is called again in a
    /// new one, at most `fallbacks` times, to offer something simpler: usually the panic, as the error. Returns whether
    /// one committed. If none did, the last panic has gone to `on_panic`.
    pub(crate) fn deliver(&self, fallbacks: usize, mut offer: impl FnMut(Option<&Refusal>)) -> bool {
        let mut refusal: Option<Refusal> = None;
        loop {
            let Err(last) = self.try_transaction(|| offer(refusal.as_ref())) else { return true };
            let (count, first) = refusal.map_or_else(|| (1, last.clone()), |before| (before.count + 1, before.first));
            if count > fallbacks {
                self.engine().report(last);
                return false;
            }
            refusal = Some(Refusal { count, first, last });
        }
    }
}
