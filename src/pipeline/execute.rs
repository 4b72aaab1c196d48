//! Putting one input through a pipeline, and answering for it.

use std::sync::{Arc, OnceLock};

use super::{ItemId, Pipeline, caller::Caller};
use crate::{Cell, Deferred, Error, Promise, Value, engine::Core, graph::Context};

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// Puts `input` through the pipeline's strategy like any other, and answers with its end.
    ///
    /// The result still fires on `results`, and an error on `errors`. It is meant for an operation that needs another
    /// pipeline. It acts when it is called, not when it is polled; inside a transaction or a listener it is posted.
    /// An operation that awaits its own pipeline waits for ever if the strategy has the new item wait for the old.
    ///
    /// The answer is `Canceled` if the item is canceled, refused or not published, if the pipeline is disposed, or if
    /// the transaction that posted it fails. Dropping the [`Deferred`] leaves the item alone, and canceling it cancels
    /// the item. Until the item ends, the call keeps the pipeline alive, even a paused one.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let saver = Graph::on(&main).never().map_async(Queue::new(), |text: String, _| async move {
    ///     Ok::<_, std::io::Error>(text.len())
    /// });
    /// assert_eq!(main.block_on(saver.execute("fizz".into())).unwrap(), 4);
    /// ```
    pub fn execute(&self, input: I) -> Deferred<R, Arc<E>> {
        self.call(|result| result.expect("there was an input"), move |_| Some(input))
    }

    /// Like [`execute`](Self::execute), with the value that the cell has in the very transaction that admits it.
    ///
    /// # Panics
    ///
    /// If the cell is of another graph.
    #[track_caller]
    pub fn execute_cell(&self, input: &Cell<I>) -> Deferred<R, Arc<E>> {
        self.monitor.hub.engine.insist_on_owning(input.0.as_any());
        let input = input.clone();
        self.call(|result| result.expect("there was an input"), move |core| Some(core.with_value(&input.0, I::clone)))
    }

    /// Like [`execute_cell`](Self::execute_cell), but `None` admits nothing and answers `None`.
    ///
    /// # Panics
    ///
    /// If the cell is of another graph.
    #[track_caller]
    pub fn execute_option(&self, input: &Cell<Option<I>>) -> Deferred<Option<R>, Arc<E>> {
        self.monitor.hub.engine.insist_on_owning(input.0.as_any());
        let input = input.clone();
        self.call(|result| result, move |core| core.with_value(&input.0, Option::clone))
    }

    /// `wrap` is given `None` if `input` gave that.
    fn call<T: Send + 'static>(
        &self,
        wrap: fn(Option<R>) -> T,
        input: impl FnOnce(&Core) -> Option<I> + Send + 'static,
    ) -> Deferred<T, Arc<E>> {
        let hub = self.monitor.hub.clone();
        let (promise, deferred) = Promise::new(&Context::of(&hub.engine).executor);
        // `None` if the cancellation comes first, as it can while the admission waits for a thread to leave another
        // graph.
        let admitted = Arc::new(OnceLock::<Option<ItemId>>::new());
        promise.on_cancel({
            let (hub, admitted) = (hub.clone(), admitted.clone());
            // A drop can be what cancels, and must not wait for the lock.
            move || {
                hub.engine.clone().schedule_without_waiting(move |core| {
                    if let Some(id) = *admitted.get_or_init(|| None) {
                        hub.cancel_now(core, id);
                    }
                })
            }
        });
        let mut caller = Caller::new(promise, wrap, self.monitor.node.as_any().clone());
        let admit = move |core: &Core| match core.read(|| input(core)) {
            Some(input) => hub.edit(core, || {
                let id = hub.admit(core, input, Some(caller));
                if admitted.set(Some(id)).is_err() {
                    hub.cancel(id);
                }
            }),
            None => drop(caller.answer(Ok::<Option<R>, Error<Arc<E>>>(None))),
        };
        let engine = &self.monitor.hub.engine;
        if engine.is_entered() {
            engine.enter(|core| core.post(|core| _ = core.engine().contain(|| admit(core))));
        } else {
            engine.schedule(admit);
        }
        deferred
    }
}
