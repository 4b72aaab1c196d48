//! Running one input through a pipeline, and returning its outcome to the caller.

use std::{future::poll_fn, marker::PhantomData, sync::Arc, task::Poll};

use super::{
    admission::{Arrival, Call},
    caller::Caller,
    control::Control,
    erased::{Answer, restore_failure, unbox},
    handle::Pipeline,
    link::ItemLink,
    monitor::Monitor,
    trace::Origin,
};
use crate::{
    Cell, Deferred, Error, Promise, Value,
    engine::{AnyHandle, Core},
    graph::Context,
    item::{Item, ItemId},
    sync::LockWaiter,
};

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// Admits `input` like any other, and returns a [`Deferred`] for its outcome.
    ///
    /// The result still fires on `results`, and an error on `errors`. The input is admitted when you call this, and not
    /// when you poll the `Deferred`. Inside a transaction or a listener, the call is posted.
    ///
    /// An operation must not await `execute` on its own pipeline if the strategy makes the new item wait for the old
    /// one. Both would wait for ever.
    ///
    /// | the answer | when |
    /// | --- | --- |
    /// | the result or the error | the item is published, even if an operator [panics on that](Pipeline#when-a-transaction-fails) |
    /// | `Canceled(ByStrategy)` | it is replaced, refused or not published |
    /// | `Canceled(Requested)` | a cancel stream or `cancel` ends it |
    /// | `Canceled(Disposed)` | the pipeline has closed, or cancels it as it ends |
    /// | `Canceled(Discarded)` | the transaction that carried the call fails |
    ///
    /// Dropping the [`Deferred`] does not cancel the item. An error then goes to
    /// [`on_unhandled`](crate::GraphBuilder::on_unhandled), unless something else reads it. Canceling the `Deferred`
    /// cancels the item. The call keeps the pipeline alive until the item ends, even if the pipeline is paused.
    ///
    /// If you await this in the operation of another pipeline, do not give that outer pipeline a `timeout` and a
    /// `retry`. The inner item goes on after the timeout and the retry adds a second one, so the input can be written
    /// twice. Put both options on the inner pipeline.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let saver = Graph::on(&main).pipeline(Queue::new()).run(|text: String, _| async move {
    ///     Ok::<_, std::io::Error>(text.len())
    /// });
    /// assert_eq!(main.block_on(saver.execute("fizz".into())).unwrap(), 4);
    /// ```
    pub fn execute(&self, input: I) -> Deferred<R, Arc<E>> {
        self.monitor.execute(input, typed_answer)
    }

    /// Like [`execute`](Self::execute), with the value that the cell has in the transaction that admits the item. With
    /// `execute(cell.sample())`, another thread could save a newer value between the two calls, and yours would
    /// overwrite it.
    ///
    /// # Panics
    ///
    /// If the cell is of another graph.
    #[track_caller]
    pub fn execute_cell(&self, input: &Cell<I>) -> Deferred<R, Arc<E>> {
        self.monitor.control.engine.assert_owns(input.0.as_any());
        let (input, (request, deferred)) = (input.clone(), self.monitor.request(typed_answer));
        request.post(move |core| Some(Box::new(core.with_value(&input.0, I::clone))));
        deferred
    }

    /// Like [`execute_cell`](Self::execute_cell), but `None` admits nothing and answers `None`.
    ///
    /// # Panics
    ///
    /// If the cell is of another graph.
    #[track_caller]
    pub fn execute_option(&self, input: &Cell<Option<I>>) -> Deferred<Option<R>, Arc<E>> {
        self.monitor.control.engine.assert_owns(input.0.as_any());
        let (request, deferred) = self.monitor.request(|answer| match answer {
            Ok(nothing) if nothing.is::<NoInput>() => Ok(None),
            answer => typed_answer(answer).map(Some),
        });
        let input = input.clone();
        request.post(move |core| core.with_value(&input.0, |input| input.clone().map(Box::new)));
        deferred
    }

    /// Like [`execute`](Self::execute), but it first waits for room under [`max_queued`](super::Builder::max_queued).
    ///
    /// The future waits until fewer than that many items are waiting, or the pipeline is empty. The item is admitted in
    /// the poll that returns, and is never refused. If you drop the future before that, nothing is admitted. Waiting
    /// calls are served in the order of their first polls, but sends and `execute` may overtake them. If the pipeline
    /// closes meanwhile, the answer is `Canceled`.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let options = Graph::on(&main).pipeline(Queue::new()).max_queued(2);
    /// let doubler = options.run(|n: u32, _| async move { Ok::<_, std::io::Error>(2 * n) });
    /// let last = main.block_on(async {
    ///     for n in 0..100 {
    ///         // The first await is for room. The answer needs no polling.
    ///         drop(doubler.submit(n).await);
    ///     }
    ///     doubler.submit(100).await.await
    /// });
    /// assert_eq!(last.unwrap(), 200);
    /// ```
    pub async fn submit(&self, input: I) -> Deferred<R, Arc<E>> {
        let (mut request, deferred) = self.monitor.request(typed_answer);
        request.call.has_room = true;
        let mut waiting = Some((request, Box::new(input)));
        let mut admit = |core: &Core| waiting.take().map_or((), |(request, input)| request.admit(core, input));
        self.monitor.control.when_there_is_room(&mut admit).await;
        deferred
    }
}

/// Runs inputs through a pipeline, but neither it nor its calls keep the pipeline alive.
///
/// It is for a node that has the pipeline's outcomes as an input. If that node held a [`Pipeline`] instead, a loop
/// through the two could never be freed, because the graph cannot see the handles that a node holds.
pub(crate) struct WeakPipeline<I, R, E> {
    control: Arc<Control>,
    types: PhantomData<fn(I) -> (R, E)>,
}

impl<I: Value, R: Value, E: Send + Sync + 'static> WeakPipeline<I, R, E> {
    pub(crate) fn of(pipeline: &Pipeline<I, R, E>) -> Self {
        Self { control: pipeline.monitor.control.clone(), types: PhantomData }
    }

    /// See [`Pipeline::execute`].
    pub(crate) fn execute(&self, input: I) -> Deferred<R, Arc<E>> {
        let (input, (request, deferred)) = (Box::new(input), Request::new(&self.control, None, typed_answer));
        request.post(move |_| Some(input));
        deferred
    }
}

fn typed_answer<R: 'static, E: Send + Sync + 'static>(answer: Answer) -> Result<R, Error<Arc<E>>> {
    answer.map(|value| *unbox(value)).map_err(restore_failure)
}

/// The answer of a call that had no input to admit.
struct NoInput;

/// A call on its way to the pipeline.
struct Request {
    control: Arc<Control>,
    call: Call,
}

impl<I: Value> Monitor<I> {
    /// `convert` turns the item's type-erased outcome into the caller's types.
    pub(super) fn execute<T: Send + 'static, F: Send + 'static>(
        &self,
        input: I,
        convert: impl FnOnce(Answer) -> Result<T, Error<F>> + Send + 'static,
    ) -> Deferred<T, F> {
        let (input, (request, deferred)) = (Box::new(input), self.request(convert));
        request.post(move |_| Some(input));
        deferred
    }

    fn request<T: Send + 'static, F: Send + 'static>(
        &self,
        convert: impl FnOnce(Answer) -> Result<T, Error<F>> + Send + 'static,
    ) -> (Request, Deferred<T, F>) {
        Request::new(&self.control, Some(self.node.as_any().clone()), convert)
    }
}

impl Request {
    /// The call holds `pipeline` until it has settled.
    fn new<T: Send + 'static, F: Send + 'static>(
        control: &Arc<Control>,
        pipeline: Option<AnyHandle>,
        convert: impl FnOnce(Answer) -> Result<T, Error<F>> + Send + 'static,
    ) -> (Self, Deferred<T, F>) {
        let link = ItemLink::default();
        let (promise, deferred) = Promise::about(&Context::of(&control.engine).executor, Some(link.0.clone()));
        promise.on_cancel(control.cancellation(link.clone()));
        let caller = Caller::new(promise, convert, pipeline);
        let call = Call { caller, link, origin: Origin::of_call(), has_room: false };
        (Self { control: control.clone(), call }, deferred)
    }

    /// Admits the value that `input` returns, after the sends and posts that were already made.
    fn post<I: Value>(mut self, input: impl FnOnce(&Core) -> Option<Box<I>> + Send + 'static) {
        let control = self.control.clone();
        control.post(Box::new(move |core| match core.read(|| input(core)) {
            Some(input) => self.admit(core, input),
            None => drop(self.call.caller.answer(Ok(Box::new(NoInput)))),
        }));
    }

    /// Admits the input in a transaction of its own. No transaction may be open.
    #[expect(clippy::boxed_local, reason = "a large input is not to be copied from frame to frame")]
    fn admit<I: Value>(self, core: &Core, input: Box<I>) {
        let id = self.control.state(core).borrow().ledger().next_id();
        self.admit_item(core, id, &mut Some(Item::new(id, *input)));
    }

    fn admit_item(self, core: &Core, id: ItemId, item: &mut dyn std::any::Any) {
        let (control, link) = (self.control, self.call.link.clone());
        control.transact(core, |state| {
            control.admit(state, item, Arrival::Called(self.call));
            // The call may have been canceled already, while it waited for its thread to leave another graph.
            if link.0.id.set(Some(id)).is_err() {
                control.cancel(id);
            }
        });
    }
}

impl Control {
    /// Queues `job`. Like posted work, it is discarded if the open transaction fails, and its panic goes to `on_panic`.
    fn post(&self, job: Box<dyn FnOnce(&Core) + Send>) {
        if self.engine.is_entered() {
            self.engine.enter(|core| core.post(|core| _ = core.engine().contain(|| job(core))));
        } else {
            self.engine.schedule(job);
        }
    }

    /// Returns the callback that cancels a call's item. It can run inside a `Drop`, so it never waits for the graph's
    /// lock.
    fn cancellation(self: &Arc<Self>, link: ItemLink) -> impl FnOnce() + Send + use<> {
        let control = self.clone();
        move || {
            control.engine.clone().schedule_without_waiting(move |core| {
                if let Some(id) = *link.0.id.get_or_init(|| None) {
                    control.cancel_now(core, id);
                }
            });
        }
    }

    /// Calls `admit` under the lock, once the caller is first in line and the queue has room.
    async fn when_there_is_room(&self, admit: &mut (dyn FnMut(&Core) + Send)) {
        let (turn, waiter) = (self.options.max_queued.map(|_| self.submitters.join()), LockWaiter::default());
        poll_fn(|cx| {
            if turn.as_ref().is_some_and(|turn| !turn.has_come(cx.waker())) {
                return Poll::Pending;
            }
            let visit = self.engine.poll_visit(&waiter, cx.waker(), |core| {
                let mut state = self.state(core).borrow_mut();
                state.wants_room = !state.has_room(&self.options);
                let has_room = !{ state }.wants_room;
                has_room.then(|| admit(core))
            });
            // A panic of the admitting transaction has been reported, and has answered the call.
            if let Poll::Ready(Some(Some(())) | None) = visit { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}
