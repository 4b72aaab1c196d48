//! Listeners, through which values leave a graph.

use std::{
    cell::RefCell,
    fmt,
    panic::Location,
    sync::{Arc, OnceLock},
};

use super::{Context, latest::Latest};
use crate::{
    EventLoop, Value,
    engine::{AnyHandle, Core, Handle, Owner, Role},
    event_loop::LoopLocal,
    sync::atomic::{
        AtomicBool,
        Ordering::{Acquire, Release},
    },
};

/// A subscription to a stream, cell or table. It keeps everything upstream of it alive.
///
/// Dropping a listener ends the subscription, and never waits for the graph's lock. No new call starts afterwards, but
/// a call that has begun on another thread runs to its end.
#[must_use = "dropping a listener ends the subscription; keep it, or call `detach`"]
pub struct Listener {
    /// This field is dropped before `node`, so that calls stop before the node is freed.
    queued_calls: Option<MuteOnDrop>,
    node: AnyHandle,
}

/// The state that a listener shares with its calls that are queued on an event loop.
#[derive(Clone, Default)]
pub(super) struct LoopCalls(Arc<CallState>);

#[derive(Default)]
struct CallState {
    /// The listener has ended, so its calls that are on their way to the loop are skipped.
    is_muted: AtomicBool,
    /// The scope that built the listener.
    owner: OnceLock<Option<Owner>>,
}

impl LoopCalls {
    pub(super) fn is_muted(&self) -> bool {
        self.0.is_muted.load(Acquire)
    }

    /// Makes a call, unless the listener has ended. What the call builds belongs to the listener's scope.
    pub(super) fn make(&self, call: impl FnOnce()) {
        if !self.is_muted() {
            Owner::run(self.0.owner.get().cloned().flatten(), call);
        }
    }
}

struct MuteOnDrop(Option<LoopCalls>);

impl Drop for MuteOnDrop {
    fn drop(&mut self) {
        if let Some(LoopCalls(state)) = &self.0 {
            state.is_muted.store(true, Release);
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
        let queue = Context::of(source.engine()).loop_queues.to(event_loop.handle());
        let (f, calls) = (Arc::new(LoopLocal::new(event_loop, RefCell::new(f))), LoopCalls::default());
        Self::with_queued_calls(source, calls.clone(), move |core, value| {
            let (f, calls, value) = (f.clone(), calls.clone(), value.clone());
            queue.push(core, move || {
                if let Some(f) = f.get() {
                    calls.make(|| f.borrow_mut()(&value));
                }
            });
        })
    }

    /// Calls `fold` with the pending state of `latest` and each value of `source`, as [`new`](Self::new) would.
    #[track_caller]
    pub(crate) fn latest<T: Value, P: Default + Send + 'static>(
        source: &Handle<T>,
        latest: Arc<Latest<P>>,
        mut fold: impl FnMut(&Core, &mut P, &T) + Send + 'static,
    ) -> Self {
        Self::with_queued_calls(source, latest.calls.clone(), move |core, value| {
            latest.fold(core, |pending| fold(core, pending, value));
        })
    }

    /// A listener that mutes its `calls` when it is dropped or disconnected.
    #[track_caller]
    fn with_queued_calls<T: Value>(
        source: &Handle<T>,
        calls: LoopCalls,
        mut callback: impl FnMut(&Core, &T) + Send + 'static,
    ) -> Self {
        let origin = Location::caller();
        let (queued_calls, when_disconnected) =
            (Some(MuteOnDrop(Some(calls.clone()))), MuteOnDrop(Some(calls.clone())));
        let node = source.engine().transaction(|core| {
            calls.0.owner.get_or_init(|| core.owner());
            core.listen(origin, Role::STREAM, source, move |core, value: &T| {
                let _kept = &when_disconnected;
                callback(core, value);
            })
        });
        Self { queued_calls, node }
    }

    /// Lets the subscription continue without this handle. It lasts until the [`Scope`](crate::Scope) that built it
    /// closes, or for ever if it was built outside any scope.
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
