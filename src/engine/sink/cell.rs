//! Sends to a cell's sink, and the record of the value that they replace.

use std::{any::Any, panic::resume_unwind, sync::Arc};

use super::{Sink, Source};
use crate::engine::{Core, Record, Recorder, Trackers, fault::catch, node::flag};

/// A cell's value before the first send of a recording.
struct OldValue<T> {
    sink: Sink<T>,
    value: T,
}

impl<T: Clone + Send + Sync + 'static> Record for OldValue<T> {
    fn is_empty(&self) -> bool {
        false
    }

    fn restore(self: Arc<Self>, core: &Core) {
        core.set(&self.sink, core.function(|| self.value.clone()));
    }

    /// Does nothing, because an undo must restore the earlier value.
    fn absorb(&self, _later: &dyn Any) {}
}

impl Core {
    /// Sends a value to a cell, in a body.
    #[inline(always)]
    pub(crate) fn set<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>, value: T) {
        if self.is_recording() { self.record_and_set(sink, value) } else { self.put(sink, value) }
    }

    #[cold]
    #[inline(never)]
    fn record_and_set<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>, value: T) {
        match catch(|| self.old_value(sink)) {
            Ok(old) => {
                self.keep_old_value(old);
                self.put(sink, value);
            }
            Err(payload) => {
                // The value must not be dropped during unwinding, where a second panic would abort.
                self.discard(value);
                resume_unwind(payload);
            }
        }
    }

    /// Applies `change` to a cell's newest value and sends the result, in a transaction's body. If `change` returns
    /// `false`, it must have left the value alone, and nothing is sent.
    pub(crate) fn update<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>, change: impl FnOnce(&mut T) -> bool) {
        let old = if self.is_recording() { self.old_value(sink) } else { None };
        let nodes = self.nodes();
        let Some(cell) = self.open_sink(sink, &nodes) else { return };
        let was_sent = cell.node().is(flag::HAS_SPARE);
        let changed = self.change_send(was_sent, || {
            let mut value = cell.take_spare().or_else(|| cell.stored().cloned())?;
            let is_changed = change(&mut value);
            Some((value, is_changed))
        });
        match changed {
            Some((value, true)) => {
                self.keep_old_value(old);
                self.put(sink, value);
            }
            Some((value, false)) if was_sent => {
                cell.put_spare(value);
                self.discard(old);
            }
            unchanged => self.discard((unchanged, old)),
        }
    }

    /// Makes a recorder track a cell's sink from now on.
    pub(crate) fn track_cell<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>, recorder: &Recorder) {
        let track = |source: &mut Source<T>| source.trackers.get_or_insert_default().add(recorder);
        self.nodes().of(sink.0.as_any()).with_operator(track);
    }

    /// Lends the sink's trackers to `work`. Returns `None` if no recorder has ever tracked the sink.
    fn with_trackers<T: Clone + Send + Sync + 'static, R>(
        &self,
        sink: &Sink<T>,
        work: impl FnOnce(&Trackers) -> R,
    ) -> Option<R> {
        let work = |source: &mut Source<T>| source.trackers.as_deref().map(work);
        self.nodes().of(sink.0.as_any()).with_operator(work).flatten()
    }

    /// A clone of the cell's newest value, if an open recording needs it.
    #[cold]
    fn old_value<T: Clone + Send + Sync + 'static>(&self, sink: &Sink<T>) -> Option<Arc<OldValue<T>>> {
        let nodes = self.nodes();
        let cell = self.open_sink(sink, &nodes)?;
        if !self.with_trackers(sink, |trackers| self.lacks_record(sink.0.as_any(), trackers))? {
            return None;
        }
        let value = self.change_send(cell.node().is(flag::HAS_SPARE), || match cell.take_spare() {
            Some(sent) => {
                let value = sent.clone();
                cell.put_spare(sent);
                Some(value)
            }
            None => cell.stored().cloned(),
        })?;
        Some(Arc::new(OldValue { sink: sink.clone(), value }))
    }

    #[inline]
    fn keep_old_value<T: Clone + Send + Sync + 'static>(&self, old: Option<Arc<OldValue<T>>>) {
        if let Some(old) = old {
            self.with_trackers(&old.sink, |trackers| self.records_of(old.sink.0.as_any(), trackers, || old.clone()));
        }
    }
}
