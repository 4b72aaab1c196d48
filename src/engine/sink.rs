//! Sinks, and where a send goes in each mode.

use std::mem;

use super::{
    Action, Core, Cx, Fire, Handle, Operator, Role,
    build::Origin,
    lock::Place,
    misuse,
    node::{Ptr, Slot, flag},
    operator::BySink,
    transaction::Mode,
};

pub(crate) type Combine<T> = Box<dyn Fn(T, T) -> T + Send>;

/// A handle to a node whose operator is a `Source<T>`.
pub(crate) struct Sink<T>(Handle<T>);

struct Source<T> {
    combine: Option<Combine<T>>,
}

impl<T: Clone + Send + Sync + 'static> Operator for Source<T> {
    type Inputs = ();
    type Output = T;
    const KIND: &'static str = "sink";

    #[inline]
    fn run<'a>(&mut self, (): &'a (), _: Cx<'a, T>) -> Fire<'a, T> {
        Fire::Sent(BySink(()))
    }
}

#[derive(Default)]
pub(super) struct Batch {
    sends: Vec<Action>,
    /// The sinks that are marked as `BATCHED`. Their sends keep them alive.
    sinks: Vec<Ptr>,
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
        let engine = self.0.engine();
        if let Place::Elsewhere = engine.place() {
            return self.send_on_leaving(stage);
        }
        // Kept out here, so that a refused value is not dropped by the unwinding inside the engine.
        let mut stage = Some(stage);
        engine.transaction(|core| match core.mode.get() {
            Mode::Body => stage.take().map_or((), |stage| stage(core, self)),
            Mode::Function => misuse(
                "an operator's function cannot send, because the instant's inputs are already fixed: use \
                 `Graph::post`, or send from a listener",
            ),
            _ => self.send_in_batch(core, &mut stage),
        });
    }

    #[cold]
    fn send_on_leaving(&self, stage: impl FnOnce(&Core, &Self) + Send + 'static) {
        let sink = self.clone();
        self.0.engine().call_on_leaving(move |core| core.transaction(|| stage(core, &sink)));
    }

    #[inline(never)]
    fn send_in_batch(&self, core: &Core, stage: &mut Option<impl FnOnce(&Core, &Self) + 'static>) {
        core.claim_for_batch(self);
        let sink = self.clone();
        let send = stage.take().map(|stage| Box::new(move |core: &Core| stage(core, &sink)) as Action);
        core.batch.borrow_mut().sends.extend(send);
    }
}

impl Core {
    pub(crate) fn stream_sink<T: Clone + Send + Sync + 'static>(
        &self,
        origin: Origin,
        combine: Option<Combine<T>>,
    ) -> Sink<T> {
        Sink(self.add(origin, Role::STREAM, (), Source { combine }))
    }

    pub(crate) fn cell_sink<T: Clone + Send + Sync + 'static>(&self, origin: Origin, initial: T) -> Sink<T> {
        Sink(self.add_cell(origin, initial, (), Source { combine: None }))
    }

    /// The sink's node, unless it is disconnected. Nothing has fired yet, so nothing borrows from its spare slot.
    #[inline]
    fn open_sink<T>(&self, sink: &Sink<T>) -> Option<Ptr> {
        assert!(self.mode.get() == Mode::Body);
        Some(self.own(sink.0.as_any())).filter(|node| !node.is(flag::DEAD))
    }

    /// Records a send, in a body.
    #[inline(always)]
    pub(crate) fn put<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>, value: T) {
        let Some(node) = self.open_sink(sink) else { return self.discard(value) };
        let value = if node.is(flag::HAS_SPARE) { self.meet_earlier_send(node, value) } else { value };
        // SAFETY: Typed. Any earlier value has been taken, and a function cannot send another.
        unsafe { node.put(Slot::Spare, value) };
        self.enqueue(node);
    }

    #[cold]
    fn meet_earlier_send<T: Clone + Send + Sync + 'static>(&self, node: Ptr, later: T) -> T {
        // SAFETY: `node` came from `open_sink` for a `Sink<T>`.
        let combine = unsafe { combine_of::<T>(node) };
        if combine.is_none() && !node.is(flag::CELL) {
            self.discard(later);
            sent_twice();
        }
        // SAFETY: as above.
        let earlier = unsafe { node.take::<T>(Slot::Spare) }.expect("the slot is full");
        match combine {
            Some(combine) => self.regions.within_that_of(node, || self.rework(true, || combine(earlier, later))),
            None => {
                self.discard(earlier);
                later
            }
        }
    }

    /// Records a send of a cell's newest value, as `change` leaves it, in a body.
    pub(crate) fn update<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>, change: impl FnOnce(&mut T)) {
        let Some(node) = self.open_sink(sink) else { return };
        let changed = self.rework(node.is(flag::HAS_SPARE), || {
            // SAFETY: Typed, and by `open_sink`. The current value is Still.
            let mut value = unsafe { node.take::<T>(Slot::Spare).or_else(|| node.get(Slot::Current).cloned()) }?;
            change(&mut value);
            Some(value)
        });
        if let Some(value) = changed {
            self.put(sink, value);
        }
    }

    /// Runs a function that may consume an earlier send. If that is lost, the transaction fails whoever catches the
    /// panic.
    fn rework<R>(&self, consumes: bool, call: impl FnOnce() -> R) -> R {
        let before = self.send_at_risk.get();
        self.send_at_risk.set(before || consumes);
        let reworked = self.function(call);
        self.send_at_risk.set(before);
        reworked
    }

    /// Finds a second send to a stream now, while its caller can be blamed.
    fn claim_for_batch<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>) {
        let node = self.own(sink.0.as_any());
        // SAFETY: the node of a `Sink<T>`, which is not dead.
        if node.is(flag::CELL | flag::DEAD) || unsafe { combine_of::<T>(node) }.is_some() {
            return;
        }
        if !node.claim(flag::BATCHED) {
            sent_twice();
        }
        self.batch.borrow_mut().sinks.push(node);
    }

    pub(super) fn end_batch(&self) -> Vec<Action> {
        let batch = &mut *self.batch.borrow_mut();
        batch.sinks.drain(..).for_each(|sink| sink.clear(flag::BATCHED));
        mem::take(&mut batch.sends)
    }
}

/// The node must be that of a `Sink<T>` and not dead, the mode one that allows a send, and the result used before the
/// body ends.
unsafe fn combine_of<'a, T: Clone + Send + Sync + 'static>(node: Ptr) -> Option<&'a Combine<T>> {
    // SAFETY: while `combine` or `run` is being called, the mode is `Function`, which allows no send (Alone).
    unsafe { node.parts::<Source<T>>() }.0.combine.as_ref()
}

#[cold]
fn sent_twice() -> ! {
    misuse(
        "a stream fires at most once in a transaction, but its sink was sent a second value: make the sink with \
         `stream_sink_with` to combine them, or send in separate transactions",
    )
}
