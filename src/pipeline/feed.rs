//! Reading a `futures` stream into a pipeline, no faster than the pipeline works.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use futures::{
    StreamExt,
    future::{Either, select},
};

use super::{
    admission::Arrival,
    control::Control,
    feed_gate::{FeedGate, Refusal},
    handle::Pipeline,
};
use crate::{
    Task, Value,
    engine::{Core, after_unlock},
    fiber::yield_now,
    graph::Context,
    item::Item,
};

/// After this many inputs the feed yields, so that a source which is always ready does not starve other tasks.
const INPUTS_PER_TURN: u64 = 64;

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// Admits each value of `source`, and reads it only while fewer than `room` items are waiting or between attempts.
    ///
    /// The task ends when `source` does or the pipeline closes, and keeps the pipeline alive until then. It does not
    /// wait for the items to end, so call [`drain`](Self::drain) for that.
    ///
    /// A value that has been taken from `source` is always admitted, even if the pipeline closes or the task is dropped
    /// at that moment. So a [`shutdown`](Self::shutdown) accounts for every value. A feed also waits for room under
    /// [`max_queued`](super::Builder::max_queued), and its values are never refused.
    ///
    /// With [`Parallel`](crate::strategy::Parallel) alone nothing ever waits, so put a [`Limit`](crate::strategy::Limit)
    /// around it. A `room` of zero reads nothing. Feeds that run side by side can each go one item beyond their room.
    ///
    /// If `source` is always ready, the task yields to other tasks after every 64 values.
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let clock = main.clock();
    /// let saves = Graph::on(&main).pipeline(Queue::new()).run(move |_line: u32, _| {
    ///     let written = clock.sleep(Duration::from_secs(1));
    ///     async move { Ok::<_, std::io::Error>(written.await) }
    /// });
    ///
    /// let _feeding = saves.feed(futures::stream::iter(1..), 16);
    /// main.advance(Duration::from_secs(60));
    /// let stats = saves.stats().sample();
    /// assert_eq!((stats.succeeded, stats.waiting), (60, 16));
    /// ```
    #[doc(alias = "backpressure", alias = "for_each_concurrent")]
    pub fn feed(&self, source: impl futures::Stream<Item = I> + Send + 'static, room: usize) -> Task<()> {
        let (control, node) = (self.monitor.control.clone(), self.monitor.node.clone());
        let executor = Context::of(&control.engine).executor.clone();
        let (task, future) = Task::of_future(async move {
            let _keeps_the_pipeline = node;
            read_into(&control, source, room).await;
        });
        // If the executor refuses the future, it drops it, and that ends the task.
        after_unlock(move || _ = executor.submit(Box::pin(future)));
        task
    }
}

async fn read_into<I: Value>(control: &Arc<Control>, source: impl futures::Stream<Item = I>, room: usize) {
    let Some(gate) = control.engine.visit_async(|core| control.feed_gate(core)).await else { return };
    let (mut source, mut admitted) = (pin!(source), 0_u64);
    loop {
        let change = gate.listen();
        let next = poll_fn(|cx| match gate.take_permit(room) {
            Err(Refusal::Full) => Poll::Pending,
            Err(Refusal::Closed) => Poll::Ready(None),
            Ok(()) => {
                let mut permit = Permit { control, gate: &gate, value: None, is_returned: false };
                source.poll_next_unpin(cx).map(|value| {
                    permit.value = Some(Box::new(value?));
                    Some(permit)
                })
            }
        });
        let mut permit = match select(next, change).await {
            Either::Left((Some(permit), _)) => permit,
            Either::Left((None, _)) => return,
            Either::Right(_) => continue,
        };
        let admit = |core: &Core| {
            permit.is_returned = true;
            admit(core, control, &gate, permit.value.take());
        };
        control.engine.visit_async(admit).await;
        admitted += 1;
        if admitted.is_multiple_of(INPUTS_PER_TURN) {
            yield_now().await;
        }
    }
}

impl Control {
    fn feed_gate(&self, core: &Core) -> Arc<FeedGate> {
        let mut state = self.state(core).borrow_mut();
        let gate = state.feed_gate.get_or_insert_default().clone();
        state.update_feed_gate(&self.options);
        gate
    }
}

/// Permission to take one value from the source. Dropping it returns it to the gate, and admits the value if one was
/// taken.
struct Permit<'a, I: Value> {
    control: &'a Arc<Control>,
    gate: &'a Arc<FeedGate>,
    value: Option<Box<I>>,
    is_returned: bool,
}

impl<I: Value> Drop for Permit<'_, I> {
    fn drop(&mut self) {
        if let Some(value) = self.value.take() {
            let (control, gate) = (self.control.clone(), self.gate.clone());
            self.control.engine.schedule_without_waiting(move |core| admit(core, &control, &gate, Some(value)));
        } else if !self.is_returned && self.gate.return_permit() {
            let control = self.control.clone();
            self.control.engine.schedule_without_waiting(move |core| control.transact(core, |_| ()));
        }
    }
}

/// Gives a permit back to the gate, and admits its value. No transaction may be open.
fn admit<I: Value>(core: &Core, control: &Arc<Control>, gate: &FeedGate, value: Option<Box<I>>) {
    control.transact(core, |state| {
        gate.return_permit();
        if let Some(value) = value {
            let item = Item::new(state.ledger().next_id(), *value);
            control.admit(state, &mut Some(item), Arrival::Fed);
        }
    });
}
