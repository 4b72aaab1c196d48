//! Listeners: nodes that are called after commit.

use std::marker::PhantomData;

use super::{
    AnyHandle, Core, Cx, Fire, Handle, Input, Operator, Origin, Role, When,
    fault::FirstPanic,
    node::flag,
    raw::{Node, Nodes},
};

struct Listen<T, F>(F, PhantomData<fn(T) -> T>);

impl<T: 'static, F: FnMut(&Core, &T) + Send + 'static> Operator for Listen<T, F> {
    type Inputs = Input<T>;
    type Output = ();
    const KIND: &'static str = "listen";

    fn run<'a>(&mut self, _: &'a Input<T>, _: Cx<'a, ()>) -> Fire<'a, ()> {
        Fire::Nothing
    }

    #[inline]
    fn notify(&mut self, input: &Input<T>, core: &Core) {
        if let Some(value) = input.value(When::After) {
            (self.0)(core, value);
        }
    }
}

impl Core {
    /// Adds a listener, which for a cell also hears the value that it has at the end of this instant. Of `role`, only
    /// [`Role::ENDS_WITH_INPUT`] counts.
    pub(crate) fn listen<T: 'static>(
        &self,
        origin: Origin,
        role: Role,
        source: &Handle<T>,
        hear: impl FnMut(&Core, &T) + Send + 'static,
    ) -> AnyHandle {
        let first_call = if self.nodes().of(source.as_any()).is(flag::CELL) { flag::RUNS_WHEN_BUILT } else { 0 };
        let role = Role(role.0 & flag::ENDS_WITH_INPUT | flag::LISTENER | first_call);
        self.add(origin, role, source.trigger(), Listen(hear, PhantomData)).into_any()
    }

    /// Has a listener go on until it is disconnected.
    pub(crate) fn detach_listener(&self, listener: AnyHandle) {
        let nodes = self.nodes();
        let node = nodes.of(&listener);
        if !node.is(flag::DISCONNECTED) && node.claim(flag::DETACHED) {
            self.retain(node);
        }
    }

    /// At commit, for each node that the instant built: a cell's new listener is due a call.
    #[inline]
    pub(super) fn enqueue_first_call(&self, node: Node<'_>) {
        if node.is(flag::LISTENER) && node.is(flag::RUNS_WHEN_BUILT) {
            self.push_due(node);
        }
    }

    #[inline(always)]
    pub(super) fn call_listeners(&self, nodes: &Nodes<'_>, panic: &mut FirstPanic) {
        while self.has_due() {
            panic.catch(|| {
                while let Some(listener) = nodes.pop_due() {
                    listener.clear(flag::RUNS_WHEN_BUILT);
                    // Another thread may have dropped the handle, and left word of that in the mail.
                    if listener.handle_count() > 0 || listener.is(flag::DETACHED) {
                        self.regions.enter_that_of(listener);
                        listener.call_notify(flag::DISCONNECTED);
                    }
                }
            });
        }
    }
}
