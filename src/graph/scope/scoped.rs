//! How a scope holds and ends each kind of thing that it can keep.

use std::sync::Arc;

use super::{Held, Scope, sealed::Sealed};
use crate::{
    CancelReason, Deferred, Listener, Task,
    engine::after_unlock,
    fiber::{Fiber, FiberState},
    promise::CancelHandle,
};

/// Implements `Sealed` for a type that is `Held` as it is.
macro_rules! held_as_it_is {
    ($([$($generics:tt)*] $type:ty;)+) => {$(
        impl<$($generics)*> Sealed for $type {
            fn enter(self, scope: &Scope) {
                scope.hold(self);
            }
        }
    )+};
}

held_as_it_is! {
    [] Listener;
    [] Scope;
    [T: Send + 'static] Task<T>;
    [T: Send + 'static] Fiber<T>;
}

impl Held for Listener {
    fn end(self: Box<Self>) {}
}

impl Held for Scope {
    fn end(self: Box<Self>) {
        self.close();
    }

    fn has_ended(&self) -> bool {
        // Scopes can keep each other, or themselves.
        self.0.0.kept.try_lock().is_some_and(|kept| kept.closed)
    }
}

impl<T: Send + 'static> Held for Task<T> {
    fn end(self: Box<Self>) {
        after_unlock(|| drop(self));
    }

    fn has_ended(&self) -> bool {
        self.is_finished()
    }
}

impl<T: Send + 'static> Held for Fiber<T> {
    fn end(self: Box<Self>) {
        after_unlock(|| drop(self));
    }

    fn has_ended(&self) -> bool {
        self.state() == FiberState::Done
    }
}

/// A promise chain's cancel handle, and its `Deferred` if the scope was given that. The `Deferred` is kept because it
/// may cancel the chain when it is dropped.
struct Chain<D>(CancelHandle, D);

impl<D: Send + 'static> Held for Chain<D> {
    fn end(self: Box<Self>) {
        after_unlock(move || {
            self.0.cancel_because(CancelReason::Disposed);
            drop(self);
        });
    }
}

impl Scope {
    fn hold_chain(&self, chain: CancelHandle, reader: impl Send + 'static) {
        let Some(place) = self.hold(Chain(chain.clone(), reader)) else { return };
        let state = Arc::downgrade(&self.0.0);
        chain.when_settled(Box::new(move || {
            let _chain = state.upgrade().map(|state| state.kept.lock().things.remove(&place));
        }));
    }
}

impl Sealed for CancelHandle {
    fn enter(self, scope: &Scope) {
        scope.hold_chain(self, ());
    }
}

impl<T: Send + 'static, E: Send + 'static> Sealed for Deferred<T, E> {
    fn enter(self, scope: &Scope) {
        scope.hold_chain(self.cancel_handle(), self);
    }
}
