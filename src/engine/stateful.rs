//! The interface for a node that keeps state of its own, such as a table, a cache or a pipeline.
//!
//! `guide/stateful-nodes.md` has a recipe, and `engine/tests/stateful.rs` has a whole example. Such a node is an
//! [`Operator`] like any other, and also uses these:
//!
//! | to | use |
//! | --- | --- |
//! | be reached from outside the graph | [`Core::add_stateful`], which gives it a [`WeakNode`] |
//! | take a user's edit, in the right transaction | [`Engine::send`], and in it [`Core::edit`] |
//! | keep or undo a change | [`Staged`](super::Staged), [`Operator::commit`] and [`Operator::finish`] |
//! | publish the outcome of work, with a fallback if an operator panics | [`Core::deliver`], [`Core::try_transaction`], [`Core::edit_unseen`] |
//! | learn that it has ended | [`Operator::before_close`] and [`Operator::disconnected`] |
//! | stay alive although nothing needs it | [`Core::while_needed`], [`Core::set_detached`] |
//! | share a hidden node between readers | [`Core::add_shared`] |
//! | run only the readers of some keys | [`Routes`](super::Routes) |

use std::collections::HashSet;

use super::{
    AnyHandle, Core, Engine, Handle, Operator, Origin, Role, Sources, WeakNode, commit::ExtraWork, fault::catch,
    node::flag, transaction::Mode,
};
use crate::Panic;

/// Why [`Core::deliver`] is trying again.
pub(crate) struct Refusal {
    /// How many transactions have been rolled back so far, from 1.
    pub(crate) count: usize,
    /// The panic that rolled back the first transaction, which carried the real outcome.
    pub(crate) first: Panic,
    /// The panic that rolled back the latest transaction.
    pub(crate) last: Panic,
}

impl Engine {
    /// Calls `stage` in the body of the transaction that a user's send belongs to, wherever the caller is.
    ///
    /// That is the open transaction, or else a new one. From a listener, a read or another graph, the call is queued,
    /// together with a clone of `sender`. Calling this from an operator's function panics. If the transaction's body
    /// panics first, `stage` is dropped without being called.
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
    /// The node belongs to its owner rather than to the open transaction or scope. It is disconnected when the owner
    /// is, and it survives if this transaction fails. It must therefore compute its first value from its owner alone,
    /// and must not run in the transaction that builds it.
    pub(crate) fn add_shared<O: Operator>(
        &self,
        owner: &AnyHandle,
        origin: Origin,
        role: Role,
        sources: impl Sources<Inputs = O::Inputs>,
        operator: O,
    ) -> Handle<O::Output> {
        let handle = self.in_scope_of(owner, || self.add(origin, role | Role::ENDS_WITH_INPUT, sources, operator));
        self.transaction.forget_built(self.nodes().of(handle.as_any()));
        handle
    }

    /// Changes a node's state from a transaction's body. The node then runs in this transaction, and its `commit` and
    /// `finish` are called.
    ///
    /// `change` runs as an operator's function, in the node's scope. If it panics, the transaction fails even if the
    /// body catches the panic, so a half-made change is never committed.
    ///
    /// If the node is disconnected or an earlier change has panicked, `change` is dropped without being called and the
    /// result is `None`. Dropping the user's values could run user code here, so keep them outside the closure, and
    /// pass those that it has not taken to [`Core::discard`].
    #[inline]
    pub(crate) fn edit<R>(&self, node: &WeakNode, change: impl FnOnce() -> R) -> Option<R> {
        self.edit_and_maybe_run(node, true, change)
    }

    /// Changes a node's state in a transaction of its own. The node does not run, but its `commit` and `finish` are
    /// called.
    ///
    /// No operator downstream runs, so none can panic. This makes it the last resort when [`Core::deliver`] fails. The
    /// node's cell is then out of date until the node next runs.
    pub(crate) fn edit_unseen(&self, node: &WeakNode, change: impl FnOnce()) {
        let edited = self.try_transaction(|| _ = self.edit_and_maybe_run(node, false, change));
        edited.unwrap_or_else(|panic| self.engine().report(panic));
    }

    #[inline]
    fn edit_and_maybe_run<R>(&self, weak: &WeakNode, runs: bool, change: impl FnOnce() -> R) -> Option<R> {
        assert!(self.mode.get() == Mode::Body, "an edit belongs in the body of a transaction");
        let nodes = self.nodes();
        let node = self.reach(weak, &nodes).filter(|_| !self.sends.is_one_lost())?;
        self.transaction.add_watcher(node);
        if runs {
            self.enqueue(node);
        }
        Some(self.regions.within_region_of(node, || self.change_send(true, change)))
    }

    /// Keeps a node from being freed until `work` has returned, so that several transactions in a row can edit it. It
    /// returns `None`, and does not call `work`, if the node is disconnected.
    #[inline]
    pub(crate) fn while_needed<R>(&self, weak: &WeakNode, work: impl FnOnce() -> R) -> Option<R> {
        let node = self.reach(weak, &self.nodes())?.to_ref();
        self.retain(self.nodes().get(&node));
        let worked = catch(work);
        self.release(self.nodes().take(node));
        Some(worked.unwrap_or_else(|payload| std::panic::resume_unwind(payload)))
    }

    /// Sets whether a node stays alive when nothing needs it. A detached node lives until it is disconnected, or until
    /// this is called with `false`. An operator's `disconnected` method may still call this for its node's inputs.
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

    /// Returns whether anything upstream of a node could still make it run. If in doubt, it returns `true`.
    ///
    /// Every firing starts either at a sink that still has a handle, or at a node that is woken through its weak
    /// reference.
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

    /// Runs `body` in a new transaction, and returns the panic if it was rolled back. No transaction may be open.
    ///
    /// A panic after the commit, such as a listener's, goes to `on_panic` and leaves the result `Ok`.
    pub(crate) fn try_transaction(&self, body: impl FnOnce()) -> Result<(), Panic> {
        assert!(self.mode.get() == Mode::Idle, "a transaction of the library's own starts with none open");
        self.transaction.has_committed.set(false);
        // The commit is recorded in the code that notifies watchers, so that other transactions do not pay for it.
        self.transaction.extra_work.add(ExtraWork::WATCHERS);
        // Dropping the payload runs user code. Its transactions must be queued, or their commit would be mistaken for
        // this one's.
        match catch(|| self.transaction(body)).map_err(|payload| self.read(|| Engine::reduce(payload))) {
            Err(panic) if self.transaction.has_committed.get() => {
                self.engine().report(panic);
                Ok(())
            }
            ended => ended,
        }
    }

    /// Publishes an outcome that has no caller, such as the result of a fetch. No transaction may be open.
    ///
    /// `offer(None)` is called as the body of a transaction. If an operator panics on the outcome, `offer` is called
    /// again in a new transaction, at most `fallbacks` times. It should then publish something simpler, usually the
    /// panic as an error. Returns whether a transaction committed. If none did, the last panic has gone to `on_panic`.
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
