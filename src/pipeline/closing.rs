//! Closing a pipeline gracefully: `drain` and `shutdown`.

use std::{sync::Arc, time::Duration};

use super::{
    caller::Caller,
    control::{Control, Shutdown, UnfinishedReason},
    ending::Cancel,
    erased::{Answer, restore_failure, unbox},
    handle::Pipeline,
};
use crate::{
    CancelReason, Deferred, Error, Promise, Value,
    engine::{AnyHandle, Core},
    graph::{
        Context,
        timers::{Expire, TimerKey},
    },
    item::{AnyItem, Item, ItemId},
};

/// What a [`shutdown`](Pipeline::shutdown) could not finish. Each list is in the order of admission.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unfinished<I, E> {
    /// The inputs whose operation never started. They have had no effect.
    pub never_begun: Vec<I>,
    /// The inputs that were running or waiting for a retry. They may or may not have had their effect.
    pub interrupted: Vec<I>,
    /// The inputs that have failed since `shutdown` was called, each with its error.
    pub failed: Vec<(I, Error<Arc<E>>)>,
}

impl<I, E> Unfinished<I, E> {
    /// Whether all three lists are empty.
    pub fn is_empty(&self) -> bool {
        self.never_begun.is_empty() && self.interrupted.is_empty() && self.failed.is_empty()
    }
}

impl<I: Clone, E> Clone for Unfinished<I, E> {
    fn clone(&self) -> Self {
        Self {
            never_begun: self.never_begun.clone(),
            interrupted: self.interrupted.clone(),
            failed: self.failed.clone(),
        }
    }
}

impl<I: Value, R: Value, E: Send + Sync + 'static> Pipeline<I, R, E> {
    /// Stops admitting inputs, and lets the admitted items finish. The `Deferred` settles once every item has ended and
    /// its work has stopped.
    ///
    /// The drain starts after the sends and posts that were already made, even if the transaction that it was called in
    /// fails. It ends the same waits as [`flush`](Self::flush), but a [pause](super::Builder::paused) still holds. A
    /// value that is still inside a stream's `debounce` has not been admitted, and is not drained.
    ///
    /// Items that fail do not make the drain fail, so read [`errors`](Self::errors) for those. If a `dispose` cancels
    /// items that the drain was waiting for, the drain is `Canceled`.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::new();
    /// let (save, texts) = Graph::on(&main).stream_sink::<&str>();
    /// let saves = texts.map_async(Queue::new(), |text, _| async move { Ok::<_, std::io::Error>(text) });
    /// let saved = saves.results().hold("");
    ///
    /// save.send("first");
    /// save.send("last");
    /// let drained = saves.drain();
    /// save.send("too late");
    /// main.block_on(drained).unwrap();
    /// assert_eq!(saved.sample(), "last");
    /// ```
    pub fn drain(&self) -> Deferred<()> {
        self.monitor.control.drain(self.monitor.node.as_any().clone())
    }

    /// Drains for at most `patience`, then cancels the rest as `Disposed`, and reports what did not succeed.
    ///
    /// Every admitted input has then succeeded, has been canceled for another reason, or is in the report. If
    /// `patience` is zero, no further attempt starts. Inputs that come later are canceled, and are not in the report. A
    /// shutdown does not wait for canceled work to stop. To wait for that too, call [`drain`](Self::drain) afterwards.
    ///
    /// ```
    /// use std::time::Duration;
    /// use seltzer::{EventLoop, Graph, strategy::Queue};
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let (clock, (save, texts)) = (main.clock(), Graph::on(&main).stream_sink::<&str>());
    /// let saves = texts.map_async(Queue::new(), move |_, _| {
    ///     let written = clock.sleep(Duration::from_secs(2));
    ///     async move { Ok::<_, std::io::Error>(written.await) }
    /// });
    ///
    /// ["a", "b", "c"].into_iter().for_each(|text| save.send(text));
    /// let left = main.block_on(saves.shutdown(Duration::from_secs(3))).unwrap();
    /// assert_eq!((left.interrupted, left.never_begun), (vec!["b"], vec!["c"]));
    /// ```
    pub fn shutdown(&self, patience: Duration) -> Deferred<Unfinished<I, E>> {
        let control = &self.monitor.control;
        let (promise, deferred) = Promise::new(&Context::of(&control.engine).executor);
        control.shut_down(Caller::new(promise, typed_report, Some(self.monitor.node.as_any().clone())), patience);
        deferred
    }
}

fn typed_report<I: Value, E: Send + Sync + 'static>(answer: Answer) -> Result<Unfinished<I, E>, Error> {
    let mut report = *unbox::<Vec<(ItemId, AnyItem, UnfinishedReason)>>(answer.map_err(why_unanswered)?);
    report.sort_by_key(|(id, ..)| *id);
    let mut unfinished = Unfinished { never_begun: Vec::new(), interrupted: Vec::new(), failed: Vec::new() };
    for (_, item, reason) in report {
        let input = Item::<I>::input_of(&item).clone();
        match reason {
            UnfinishedReason::NeverBegun => unfinished.never_begun.push(input),
            UnfinishedReason::Interrupted => unfinished.interrupted.push(input),
            UnfinishedReason::Failed(error) => unfinished.failed.push((input, restore_failure(error))),
        }
    }
    Ok(unfinished)
}

/// Converts the error of a `drain` or a `shutdown`, which can only be a cancellation.
fn why_unanswered<E>(error: Error<E>) -> Error {
    Error::Canceled(if let Error::Canceled(reason) = error { reason } else { CancelReason::Discarded })
}

impl Control {
    pub(super) fn drain(self: &Arc<Self>, pipeline: AnyHandle) -> Deferred<()> {
        let (promise, deferred) = Promise::new(&Context::of(&self.engine).executor);
        let mut caller = Caller::new(promise, |answer| answer.map(drop).map_err(why_unanswered), Some(pipeline));
        drop(caller.answer(Ok(Box::new(()))));
        let control = self.clone();
        self.engine.schedule(move |core| {
            control.transact(core, |state| {
                control.close(state, Cancel::Nothing);
                state.ledger_mut().cut_back_offs();
                state.drains.push(caller);
            });
        });
        deferred
    }

    fn shut_down(self: &Arc<Self>, caller: Caller, patience: Duration) {
        let control = self.clone();
        self.engine.schedule(move |core| {
            let host = &control.host;
            let end_of_patience =
                |time| host.set_timer(host.clock.after(time), Arc::new(ShutdownTimer(control.clone())));
            let timer = Some(patience).filter(|time| !time.is_zero()).map(end_of_patience);
            control.transact(core, |state| {
                state.shutdowns.push(Shutdown { caller, patience: timer, report: Vec::new() });
                control.close(state, if patience.is_zero() { Cancel::All } else { Cancel::Nothing });
                state.ledger_mut().cut_back_offs();
            });
        });
    }
}

/// The timer that cancels the remaining items when a shutdown's time is up.
struct ShutdownTimer(Arc<Control>);

impl Expire for ShutdownTimer {
    fn expire(self: Arc<Self>, core: &Core, _: TimerKey) {
        self.0.transact(core, |state| self.0.close(state, Cancel::All));
    }

    /// The clock has been dropped. Cancel the items now, or the shutdown would never end.
    fn abandon(self: Arc<Self>, core: &Core, key: TimerKey) {
        self.expire(core, key);
    }
}
