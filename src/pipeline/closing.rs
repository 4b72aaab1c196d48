//! Ending a pipeline in good order: `drain` and `shutdown`.

use std::{sync::Arc, time::Duration};

use super::{
    caller::Caller,
    control::{Control, Fate, Shutdown},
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
    /// These have had no effect.
    pub never_begun: Vec<I>,
    /// These had begun, or were between attempts. They may or may not have had their effect.
    pub interrupted: Vec<I>,
    /// These have failed since `shutdown` was called.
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
    /// Stops admitting and cancels nothing. It settles once everything admitted has ended and its work has stopped.
    ///
    /// It takes its turn after the sends and posts already made, even if the transaction that it was called in fails,
    /// and then ends the waits that a [`flush`](Self::flush) ends. A [pause](super::Builder::paused) still holds. Values
    /// that are still inside a stream's `debounce` have not been admitted, and are not
    /// drained. If a `dispose` cancels items that it was waiting for, it is `Canceled`. Items that fail do not
    /// make it fail: look at [`errors`](Self::errors) for those.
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
    /// Each input that was live has then succeeded, has been canceled for another reason, or is in the report. With no
    /// patience, nothing more begins. Later inputs are turned away, and are not in the report. It does not wait for canceled work to stop: a [`drain`](Self::drain) after it does.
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
        control.shut_down(Caller::new(promise, typed_report, self.monitor.node.as_any().clone()), patience);
        deferred
    }
}

fn typed_report<I: Value, E: Send + Sync + 'static>(answer: Answer) -> Result<Unfinished<I, E>, Error> {
    let mut report = *unbox::<Vec<(ItemId, AnyItem, Fate)>>(answer.map_err(why_unanswered)?);
    report.sort_by_key(|(id, ..)| *id);
    let mut unfinished = Unfinished { never_begun: Vec::new(), interrupted: Vec::new(), failed: Vec::new() };
    for (_, item, fate) in report {
        let input = Item::<I>::input_of(&item).clone();
        match fate {
            Fate::NeverBegun => unfinished.never_begun.push(input),
            Fate::Interrupted => unfinished.interrupted.push(input),
            Fate::Failed(error) => unfinished.failed.push((input, restore_failure(error))),
        }
    }
    Ok(unfinished)
}

/// A call that is not about one item can only be canceled.
fn why_unanswered<E>(error: Error<E>) -> Error {
    Error::Canceled(if let Error::Canceled(reason) = error { reason } else { CancelReason::Discarded })
}

impl Control {
    pub(super) fn drain(self: &Arc<Self>, pipeline: AnyHandle) -> Deferred<()> {
        let (promise, deferred) = Promise::new(&Context::of(&self.engine).executor);
        let mut caller = Caller::new(promise, |answer| answer.map(drop).map_err(why_unanswered), pipeline);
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

/// The end of a shutdown's patience.
struct ShutdownTimer(Arc<Control>);

impl Expire for ShutdownTimer {
    fn expire(self: Arc<Self>, core: &Core, _: TimerKey) {
        self.0.transact(core, |state| self.0.close(state, Cancel::All));
    }

    /// With its clock gone, the shutdown would otherwise have no end.
    fn abandon(self: Arc<Self>, core: &Core, key: TimerKey) {
        self.expire(core, key);
    }
}
