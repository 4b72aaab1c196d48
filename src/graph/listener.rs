//! Where values leave a graph.

use std::{cell::RefCell, fmt, panic::Location, sync::Arc};

use super::Context;
use crate::{
    EventLoop, Value,
    engine::{AnyHandle, Handle, Role},
    event_loop::LoopLocal,
    sync::atomic::{
        AtomicBool,
        Ordering::{Acquire, Release},
    },
};

/// A subscription, which keeps alive all that it reads.
///
/// Dropping it never waits. No new call starts afterwards, though one that has begun on another thread finishes.
#[must_use = "dropping a listener ends the subscription; keep it, or call `detach`"]
pub struct Listener {
    /// Declared first, so that calls stop before the node is freed.
    queued_calls: Option<Mute>,
    node: AnyHandle,
}

/// When dropped, stops the calls that are on their way to a loop.
struct Mute(Option<Arc<AtomicBool>>);

impl Drop for Mute {
    fn drop(&mut self) {
        if let Some(muted) = &self.0 {
            muted.store(true, Release);
        }
    }
}

impl Listener {
    #[track_caller]
    pub(crate) fn new<T: Value>(source: &Handle<T>, mut f: impl FnMut(&T) + Send + 'static) -> Self {
        let origin = Location::caller();
        let node =
            source.engine().transaction(|core| core.listen(origin, Role::STREAM, source, move |_, value| f(value)));
        Self { queued_calls: None, node }
    }

    #[track_caller]
    pub(crate) fn on_loop<T: Value>(source: &Handle<T>, event_loop: &EventLoop, f: impl FnMut(&T) + 'static) -> Self {
        let origin = Location::caller();
        let courier = Context::of(source.engine()).couriers.to(event_loop.handle());
        let (f, muted) = (Arc::new(LoopLocal::new(event_loop, RefCell::new(f))), Arc::new(AtomicBool::new(false)));
        let (queued_calls, when_disconnected) = (Some(Mute(Some(muted.clone()))), Mute(Some(muted.clone())));
        let node = source.engine().transaction(|core| {
            core.listen(origin, Role::STREAM, source, move |core, value: &T| {
                let _kept = &when_disconnected;
                let (f, muted, value) = (f.clone(), muted.clone(), value.clone());
                courier.carry(core, move || {
                    if let Some(f) = f.get().filter(|_| !muted.load(Acquire)) {
                        f.borrow_mut()(&value);
                    }
                });
            })
        });
        Self { queued_calls, node }
    }

    /// Lets the subscription go on without this handle: until the [`Scope`](crate::Scope) that built it is closed, or
    /// for ever if none did.
    pub fn detach(self) {
        let Self { queued_calls, node } = self;
        if let Some(mut mute) = queued_calls {
            mute.0 = None;
        }
        node.engine().share().schedule_without_waiting(|core| core.detach_listener(node));
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.describe("Listener", f)
    }
}
