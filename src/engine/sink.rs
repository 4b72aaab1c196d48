//! Sinks, and where a send goes in each mode.

mod cell;

use std::cell::{Cell, RefCell};

use super::{
    Action, AnyHandle, Core, Cx, Engine, Fire, Handle, Operator, Origin, Role, Trackers, misuse,
    node::flag,
    raw::{Node, NodeRef, Nodes, Typed},
    transaction::Mode,
};
use crate::capacity::Shrink;

pub(crate) type Combine<T> = Box<dyn Fn(T, T) -> T + Send>;

/// A handle to a node whose operator is a `Source<T>`.
pub(crate) struct Sink<T>(Handle<T>);

struct Source<T> {
    combine: Option<Combine<T>>,
    trackers: Option<Box<Trackers>>,
}

impl<T: Clone + Send + Sync + 'static> Operator for Source<T> {
    type Inputs = ();
    type Output = T;
    const KIND: &'static str = "sink";

    #[inline]
    fn run<'a>(&mut self, (): &'a (), _: Cx<'a, T>) -> Fire<'a, T> {
        Fire::Sent
    }
}

/// What the open transaction records about its sends, apart from the values that are already in their sinks.
#[derive(Default)]
pub(super) struct Sends {
    /// The sends of a transaction that has to wait in the queue.
    batch: RefCell<Vec<Action>>,
    /// The sinks that are marked as `BATCHED`.
    batched_sinks: RefCell<Vec<NodeRef>>,
    /// A function is changing a value that was sent earlier in the body, or has panicked while doing so.
    at_risk: Cell<bool>,
}

impl Sends {
    /// Whether an earlier send was lost, because a function took its value and panicked, and the body caught the panic.
    /// Call this after the body has returned.
    #[inline]
    pub(super) fn is_one_lost(&self) -> bool {
        self.at_risk.get()
    }

    pub(super) fn forget_loss(&self) {
        self.at_risk.set(false);
    }

    pub(super) fn check(&self, all: &[Node<'_>]) {
        assert!(self.batch.borrow().is_empty() && self.batched_sinks.borrow().is_empty() && !self.at_risk.get());
        assert!(!all.iter().any(|node| node.is(flag::BATCHED)));
    }
}

impl<T> Clone for Sink<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Sink<T> {
    pub(crate) fn handle(&self) -> &Handle<T> {
        &self.0
    }
}

impl<T: Clone + Send + Sync + 'static> Sink<T> {
    /// Calls `stage` in the body of the transaction that this send belongs to, now or later.
    #[inline]
    #[track_caller]
    pub(crate) fn send(&self, stage: impl FnOnce(&Core, &Self) + Send + 'static) {
        self.0.engine().send_to(Some(self.0.as_any()), self, stage);
    }
}

impl Engine {
    /// Implements [`Engine::send`]. If `sink` takes only one value in a transaction, a second send in the same batch is
    /// reported at once.
    #[inline]
    #[track_caller]
    pub(super) fn send_to<S: Clone + Send + 'static>(
        &self,
        sink: Option<&AnyHandle>,
        sender: &S,
        stage: impl FnOnce(&Core, &S) + Send + 'static,
    ) {
        if self.is_in_another_graph() {
            return self.send_on_leaving(sender, stage);
        }
        // The closure is kept out here so that unwinding inside the engine does not drop a refused value.
        let mut stage = Some(stage);
        let mut send = |core: &Core| match core.mode.get() {
            Mode::Body => stage.take().map_or((), |stage| stage(core, sender)),
            Mode::Function => misuse(
                "an operator's function cannot send, because the transaction's inputs are already fixed: use \
                 `Graph::post`, or send from a listener",
            ),
            _ => send_in_batch(core, sink, sender, &mut stage),
        };
        // This skips `Engine::transaction`, because a send builds nothing and so need not look for a listener's scope.
        self.enter(|core| core.transaction(|| send(core)));
    }

    #[cold]
    fn send_on_leaving<S: Clone + Send + 'static>(&self, sender: &S, stage: impl FnOnce(&Core, &S) + Send + 'static) {
        let sender = sender.clone();
        self.call_on_leaving(move |core| core.transaction(|| stage(core, &sender)));
    }
}

#[inline(never)]
fn send_in_batch<S: Clone + Send + 'static>(
    core: &Core,
    sink: Option<&AnyHandle>,
    sender: &S,
    stage: &mut Option<impl FnOnce(&Core, &S) + Send + 'static>,
) {
    if let Some(sink) = sink {
        core.claim_for_batch(core.nodes().of(sink));
    }
    let sender = sender.clone();
    let send = stage.take().map(|stage| Box::new(move |core: &Core| stage(core, &sender)) as Action);
    core.sends.batch.borrow_mut().extend(send);
}

impl Core {
    pub(crate) fn stream_sink<T: Clone + Send + Sync + 'static>(
        &self,
        origin: Origin,
        combine: Option<Combine<T>>,
    ) -> Sink<T> {
        let role = if combine.is_some() { Role(flag::TAKES_MANY) } else { Role::STREAM };
        Sink(self.add(origin, role, (), Source { combine, trackers: None }))
    }

    pub(crate) fn cell_sink<T: Clone + Send + Sync + 'static>(&self, origin: Origin, initial: T) -> Sink<T> {
        Sink(self.add_cell(origin, initial, (), Source { combine: None, trackers: None }))
    }

    /// Returns the sink's node, unless it is disconnected.
    #[inline]
    fn open_sink<'a, T>(&self, sink: &Sink<T>, nodes: &'a Nodes<'_>) -> Option<Typed<'a, T>> {
        assert!(self.mode.get() == Mode::Body);
        Some(nodes.typed(&sink.0)).filter(|sink| !sink.node().is(flag::DISCONNECTED))
    }

    /// Stores a sent value in its sink. It must be called in a transaction's body.
    #[inline(always)]
    pub(crate) fn put<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>, value: T) {
        let nodes = self.nodes();
        let Some(sink) = self.open_sink(sink, &nodes) else { return self.discard(value) };
        if sink.node().is(flag::HAS_SPARE) {
            return self.put_after_earlier_send(sink, value);
        }
        sink.put_spare(value);
        self.push_ready(sink.node());
    }

    #[cold]
    fn put_after_earlier_send<T: Clone + Send + Sync + 'static>(&self, sink: Typed<'_, T>, later: T) {
        let node = sink.node();
        if !node.is(flag::CELL | flag::TAKES_MANY) {
            self.discard(later);
            sent_twice();
        }
        let earlier = sink.take_spare().expect("a sink fired during the body of a transaction");
        let join = |source: &mut Source<T>| match &source.combine {
            Some(combine) => self.regions.within_region_of(node, || self.change_send(true, || combine(earlier, later))),
            None => {
                self.discard(earlier);
                later
            }
        };
        sink.put_spare(node.with_operator(join).expect("a sink's operator was in use during a send"));
    }

    /// Runs a user's function. With `consumes`, the function has taken the value of an earlier send. If it then panics,
    /// that send is lost, so the transaction fails even if the body catches the panic.
    #[inline]
    pub(super) fn change_send<R>(&self, consumes: bool, call: impl FnOnce() -> R) -> R {
        let before = self.sends.at_risk.get();
        self.sends.at_risk.set(before || consumes);
        let changed = self.function(call);
        self.sends.at_risk.set(before);
        changed
    }

    /// Reports a second send to the same stream in one batch now, while the panic can still name the caller's line.
    fn claim_for_batch(&self, sink: Node<'_>) {
        if sink.is(flag::CELL | flag::TAKES_MANY | flag::DISCONNECTED) {
            return;
        }
        if !sink.claim(flag::BATCHED) {
            sent_twice();
        }
        self.sends.batched_sinks.borrow_mut().push(sink.to_ref());
    }

    /// Ends the open batch, and returns its sends.
    pub(super) fn take_batch(&self) -> Vec<Action> {
        let (nodes, mut sinks) = (self.nodes(), self.sends.batched_sinks.borrow_mut());
        sinks.drain(..).for_each(|sink| nodes.take(sink).clear(flag::BATCHED));
        sinks.shrink_if_sparse();
        self.sends.batch.take()
    }
}

#[cold]
fn sent_twice() -> ! {
    misuse(
        "a stream fires at most once in a transaction, but its sink was sent a second value: make the sink with \
         `stream_sink_with` to combine them, or send in separate transactions",
    )
}
