//! Recording what sends replace, so that a history can put it back.
//!
//! A sink knows which recorders track it. While one of those has a recording open, the sink keeps a [`Record`] there.
//! A recording is opened and closed in the body of one transaction.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    sync::{Arc, Weak},
};

use indexmap::{IndexMap, map::Entry};

use super::{AnyHandle, Core, raw::NodeKey};

/// The identity of one history.
#[derive(Clone, Default)]
pub(crate) struct Recorder(Arc<()>);

impl Recorder {
    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The recorders that track one sink. Neither side keeps the other alive.
#[derive(Default)]
pub(crate) struct Trackers(Vec<Weak<()>>);

impl Trackers {
    pub(crate) fn add(&mut self, recorder: &Recorder) {
        self.0.retain(|tracker| tracker.strong_count() > 0);
        if !self.has(recorder) {
            self.0.push(Arc::downgrade(&recorder.0));
        }
    }

    fn has(&self, recorder: &Recorder) -> bool {
        self.0.iter().any(|tracker| tracker.as_ptr() == Arc::as_ptr(&recorder.0))
    }
}

/// The values that the sends to one sink have replaced. A record keeps its sink alive.
pub(crate) trait Record: Any + Send + Sync {
    /// Whether the sends changed nothing.
    fn is_empty(&self) -> bool;

    /// Sends what was replaced, in the body of a transaction. Open recordings see that like any other send.
    fn restore(self: Arc<Self>, core: &Core);

    /// Takes over a later record of the same sink, so that restoring this one undoes both.
    fn absorb(&self, later: &dyn Any);
}

/// The records of one recording, by sink.
#[derive(Clone, Default)]
pub(crate) struct Records(IndexMap<NodeKey, Arc<dyn Record>>);

impl Records {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.values().all(|record| record.is_empty())
    }

    /// See [`Record::restore`].
    pub(crate) fn restore(&self, core: &Core) {
        for record in self.0.values() {
            record.clone().restore(core);
        }
    }

    /// See [`Record::absorb`]. It takes time in proportion to `later`.
    pub(crate) fn absorb(&mut self, later: Self) {
        for (sink, record) in later.0 {
            match self.0.entry(sink) {
                Entry::Occupied(earlier) => earlier.get().absorb(&*record),
                Entry::Vacant(place) => _ = place.insert(record),
            }
        }
    }
}

/// The recordings that are open. There are several when the edits of different histories nest.
#[derive(Default)]
pub(super) struct Recordings {
    open: RefCell<Vec<(Recorder, Records)>>,
    /// Whether there are any. This is all that an ordinary send looks at.
    any: Cell<bool>,
}

impl Recordings {
    pub(super) fn check(&self) {
        assert!(self.open.borrow().is_empty() && !self.any.get(), "a recording ends with its transaction");
    }
}

impl Core {
    /// Opens a recording. The caller must stop it by the end of the transaction, even if that fails.
    pub(crate) fn start_recording(&self, recorder: &Recorder) {
        self.recordings.open.borrow_mut().push((recorder.clone(), Records::default()));
        self.recordings.any.set(true);
    }

    /// Closes the recorder's recording and returns it, or `None` if it has none open.
    pub(crate) fn stop_recording(&self, recorder: &Recorder) -> Option<Records> {
        let mut open = self.recordings.open.borrow_mut();
        let index = open.iter().position(|(other, _)| other.is(recorder))?;
        self.recordings.any.set(open.len() > 1);
        Some(open.remove(index).1)
    }

    #[inline]
    pub(crate) fn is_recording(&self) -> bool {
        self.recordings.any.get()
    }

    /// Whether an open recording tracks the sink, and has no record of it yet.
    pub(super) fn lacks_record(&self, sink: &AnyHandle, trackers: &Trackers) -> bool {
        let key = self.nodes().of(sink).key();
        let open = self.recordings.open.borrow();
        open.iter().any(|(recorder, records)| trackers.has(recorder) && !records.0.contains_key(&key))
    }

    /// Returns the sink's record in each open recording that tracks it. `make` creates a missing record, and must run
    /// no user code.
    pub(crate) fn records_of<R: Record>(
        &self,
        sink: &AnyHandle,
        trackers: &Trackers,
        make: impl Fn() -> Arc<R>,
    ) -> Vec<Arc<R>> {
        let key = self.nodes().of(sink).key();
        let mut open = self.recordings.open.borrow_mut();
        let tracking = open.iter_mut().filter(|(recorder, _)| trackers.has(recorder));
        tracking
            .map(|(_, records)| {
                let record: Arc<dyn Record> = records.0.entry(key).or_insert_with(|| make()).clone();
                (record as Arc<dyn Any + Send + Sync>).downcast().expect("a sink's record has the wrong type")
            })
            .collect()
    }
}
