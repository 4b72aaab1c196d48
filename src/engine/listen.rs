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
    /// Adds a listener. A cell's listener also receives the value that the cell has at the end of this transaction. The
    /// only part of `role` that has an effect is [`Role::ENDS_WITH_INPUT`].
    pub(crate) fn listen<T: 'static>(
        &self,
        origin: Origin,
        role: Role,
        source: &Handle<T>,
        callback: impl FnMut(&Core, &T) + Send + 'static,
    ) -> AnyHandle {
        let first_call = if self.nodes().of(source.as_any()).is(flag::CELL) { flag::RUNS_WHEN_BUILT } else { 0 };
        let role = Role(role.0 & flag::ENDS_WITH_INPUT | flag::LISTENER | first_call);
        self.add(origin, role, source.trigger(), Listen(callback, PhantomData)).into_any()
    }

    /// Keeps a listener alive without a handle, until it is disconnected.
    pub(crate) fn detach_listener(&self, listener: AnyHandle) {
        let nodes = self.nodes();
        let node = nodes.of(&listener);
        if !node.is(flag::DISCONNECTED) && node.claim(flag::DETACHED) {
            self.retain(node);
        }
    }

    /// Schedules the first call of a cell's new listener. The commit calls this for each node that the transaction
    /// built.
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
                    if listener.is(flag::RUNS_WHEN_BUILT) {
                        listener.clear(flag::RUNS_WHEN_BUILT);
                    }
                    // Another thread may have dropped the last handle, and its message may still be in the mailbox.
                    if listener.handle_count() > 0 || listener.is(flag::DETACHED) {
                        self.regions.enter_region_of(listener);
                        listener.call_notify(flag::DISCONNECTED);
                    }
                }
            });
        }
    }
}
