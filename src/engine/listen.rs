//! Listeners: nodes that run after commit.

use std::marker::PhantomData;

use super::{
    AnyHandle, Core, Cx, Fire, Handle, Input, Operator, Role,
    build::Origin,
    fault::Faults,
    node::{Ptr, Slot, flag},
};

struct Listen<T, F>(F, PhantomData<fn(T) -> T>);

impl<T: 'static, F: FnMut(&Core, &T) + Send + 'static> Operator for Listen<T, F> {
    type Inputs = Input<T>;
    type Output = ();
    const KIND: &'static str = "listen";

    #[inline]
    fn run<'a>(&mut self, input: &'a Input<T>, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        if let Some(source) = input.edge.source.get() {
            // SAFETY: Typed and Still. A listener is due only if its source fired in the instant just committed, and
            // commit leaves `firing` as it was. A new one's source may instead be a cell that kept its value.
            let value = unsafe { source.get(Slot::Current).unwrap_or_else(|| &*source.firing.get().cast()) };
            (self.0)(cx.core(), value);
        }
        Fire::Nothing
    }
}

impl Core {
    /// Adds a listener, which for a cell also hears the value that it has at the end of this instant.
    pub(crate) fn listen<T: 'static>(
        &self,
        origin: Origin,
        role: Role,
        source: &Handle<T>,
        hear: impl FnMut(&Core, &T) + Send + 'static,
    ) -> AnyHandle {
        let greets = if self.own(source.as_any()).is(flag::CELL) { flag::RUNS_WHEN_BUILT } else { 0 };
        let role = Role(role.0 & flag::ENDS_WITH_INPUT | flag::LISTENER | greets);
        self.add(origin, role, source.trigger(), Listen(hear, PhantomData)).into_any()
    }

    /// Has a listener go on until it is disconnected.
    pub(crate) fn detach_listener(&self, listener: AnyHandle) {
        let node = self.own(&listener);
        if !node.is(flag::DEAD) && node.claim(flag::DETACHED) {
            listener.leak();
        }
    }

    /// At commit, for each node that the instant built.
    #[inline]
    pub(super) fn greet_listener(&self, node: Ptr) {
        if node.flags.get() & (flag::LISTENER | flag::RUNS_WHEN_BUILT) == flag::LISTENER | flag::RUNS_WHEN_BUILT {
            node.each_edge(|edge| {
                if edge.source.get().is_some_and(|cell| cell.is(flag::HAS_CURRENT)) {
                    self.enqueue(node);
                }
            });
        }
    }

    #[inline(always)]
    pub(super) fn notify(&self, faults: &mut Faults) {
        while !self.due.is_empty() {
            faults.catch(|| {
                while let Some(listener) = self.due.pop() {
                    listener.clear(flag::QUEUED | flag::RUNS_WHEN_BUILT);
                    if listener.has_handle() && !listener.is(flag::DEAD) {
                        self.regions.enter_that_of(listener);
                        // SAFETY: it is not dead, and a listener cannot start another notify (Alone).
                        unsafe { (listener.vtable.run)(listener, self) };
                    }
                }
            });
        }
    }
}
