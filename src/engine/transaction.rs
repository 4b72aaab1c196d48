//! Decides which transaction a piece of code belongs to, and what happens when the transaction's body returns or
//! panics.

use std::{convert::Infallible, panic::resume_unwind};

use super::{
    Core, Engine, Payload, Restore,
    fault::{FirstPanic, abort_on_panic, catch, drop_payload, misuse},
};

/// What kind of code is running, which decides what a send does. User code can call back into the graph from many
/// places, but no transaction ever commits inside another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mode {
    /// No transaction is open, and one can run at once.
    #[default]
    Idle,
    /// A listener, a read or a drop is running. A send is queued.
    Reading,
    /// The body of the open transaction is running. A send joins that transaction.
    Body,
    /// An operator's function is running. A send panics.
    Function,
    /// The body of a transaction is running, and that transaction was opened while `Reading` or `Constructing`. Its
    /// sends are collected in a batch, which is queued when the body returns.
    Batching,
    /// [`Core::construct`] is running. New nodes join the open transaction, but sends are queued.
    Constructing,
}

impl Engine {
    #[inline]
    #[track_caller]
    pub(crate) fn transaction<R>(&self, body: impl FnOnce(&Core) -> R) -> R {
        self.enter(|core| {
            let has_owner = core.is_called_with_owner();
            core.transaction(|| {
                let _region = if has_owner { core.enter_owner() } else { None };
                body(core)
            })
        })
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
            self.open_transaction();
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

    /// Drops `value` and then resumes the panic. Dropping it during unwinding would abort if that drop panicked too.
    #[cold]
    fn unwind_without<R>(&self, value: R, payload: Payload) -> ! {
        self.read(|| catch(|| drop(value)).unwrap_or_else(drop_payload));
        resume_unwind(payload)
    }

    /// Runs `body` while nothing can commit. Its sends join the open transaction, or are queued if there is none.
    #[inline]
    pub(crate) fn read<R>(&self, body: impl FnOnce() -> R) -> R {
        let _region = if self.is_called_with_owner() { self.enter_owner() } else { None };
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

    /// Runs user code from a transaction's body. The nodes that it builds join the transaction, and its sends are
    /// queued. If it panics, those nodes are disconnected and the transaction continues.
    pub(crate) fn construct<R>(&self, build: impl FnOnce() -> R) -> Result<R, Payload> {
        assert!(self.mode.get() == Mode::Body && !self.open_loops.any());
        let _mode = Restore::set(&self.mode, Mode::Constructing);
        let built_before = self.transaction.built_count();
        let built = catch(|| {
            let value = build();
            self.open_loops.require_all_closed();
            value
        });
        built.inspect_err(|_| self.disconnect_built(built_before))
    }

    /// Disconnects all but the first `count` of the nodes that the open transaction has built.
    pub(super) fn disconnect_built(&self, count: usize) {
        let nodes = self.nodes();
        self.open_loops.abandon();
        self.disconnect(self.transaction.take_built(count, &nodes));
    }

    /// Ends a transaction whose body has returned. `outer` is the mode that it was opened in.
    fn conclude(&self, outer: Mode) -> FirstPanic {
        if self.open_loops.any() && outer != Mode::Constructing || self.sends.is_one_lost() && outer == Mode::Idle {
            return self.refuse(outer);
        }
        let mut panic = FirstPanic::default();
        abort_on_panic(|| {
            if outer != Mode::Idle {
                self.mode.set(outer);
                return self.queue_batch(outer);
            }
            let mut has_children = false;
            loop {
                self.propagate_and_commit(&mut panic);
                if !self.children.are_due() {
                    break;
                }
                has_children = true;
                self.open_child();
            }
            if has_children {
                self.recursion.end_children();
            }
        });
        panic
    }

    /// Fails a transaction whose body returned with a loop open, or with a send lost.
    #[cold]
    fn refuse(&self, outer: Mode) -> FirstPanic {
        let Err(payload) = catch(|| -> Infallible {
            self.open_loops.require_all_closed();
            misuse(
                "an edit panicked part of the way through, or `update` or `combine` panicked and took an earlier send \
                 with it, so nothing was committed: catch the panic outside the transaction",
            )
        });
        FirstPanic(Some(self.abandon(outer, payload)))
    }

    /// Ends a transaction whose body has panicked. What it posted still runs.
    #[cold]
    fn abandon(&self, outer: Mode, payload: Payload) -> Payload {
        let mut panic = FirstPanic(Some(payload));
        abort_on_panic(|| {
            self.take_batch().into_iter().for_each(|send| self.discard(send));
            match outer {
                Mode::Idle => {
                    self.sends.forget_loss();
                    self.queue_posted();
                    self.roll_back(&mut panic);
                }
                Mode::Reading => {
                    // First, since the nodes may schedule jobs as they end.
                    self.disconnect_built(0);
                    self.queue_posted();
                }
                _ => {}
            }
        });
        self.mode.set(outer);
        panic.0.expect("the transaction's first panic is missing")
    }
}
