//! An editable copy of a cell, for a form.

use std::{cell::RefCell, fmt, marker::PhantomData, panic::Location, sync::Arc};

use super::{Field, field::Change};
use crate::{
    Cell, Value,
    engine::{
        Core, Cx, Fire, Guarded, Input, Operator, Role, Staged, WeakNode,
        When::{After, Before},
    },
};

/// An editable copy of a cell's value, for a form. It comes from [`Cell::draft`].
///
/// A draft equals its source, and follows it in the same transaction, until a write makes it differ. It is then *dirty*,
/// and keeps its own value until it equals the source again, is [`reset`](Self::reset), or its record changes. So a form
/// is not dirty when it is opened or has been saved, and one record's edits never pass to another.
///
/// Writes and resets are sends. Those of one transaction apply in order, after any change of the source or the record.
///
/// ```
/// let graph = seltzer::Graph::new();
/// let (set_saved, saved) = graph.cell_sink("Plan");
/// let draft = saved.draft(&graph.constant(()));
///
/// draft.whole().send("Plan the trip");
/// assert!(draft.is_dirty().sample());
///
/// set_saved.send("Plan the trip"); // The save has landed.
/// assert!(!draft.is_dirty().sample());
/// ```
pub struct Draft<T> {
    writer: Writer<T>,
    value: Cell<T>,
    base: Cell<T>,
    is_dirty: Cell<bool>,
}

#[derive(Clone)]
struct DraftState<T> {
    base: Arc<T>,
    /// `Some` while the draft is dirty.
    edited: Option<Arc<T>>,
}

impl<T> DraftState<T> {
    fn value(&self) -> &T {
        self.edited.as_ref().unwrap_or(&self.base)
    }
}

enum Write<T> {
    Change(Change<T>),
    Reset,
}

/// The writes of the open transaction. They wait until the node runs, since they apply after the changes of its inputs.
struct Inbox<T> {
    node: WeakNode,
    writes: RefCell<Staged<Vec<Write<T>>>>,
}

struct Writer<T> {
    /// Holding the cell keeps the node alive.
    state: Cell<DraftState<T>>,
    inbox: Arc<Guarded<Inbox<T>>>,
}

impl<T: Value + PartialEq> Cell<T> {
    /// An editable copy of this cell's value, for a form.
    ///
    /// `record` says which record this is, such as by its id. When it takes a different value, the draft drops its
    /// edits. For a form with a single record, pass a [constant](crate::Graph::constant).
    #[track_caller]
    #[must_use]
    pub fn draft<R: Value + PartialEq>(&self, record: &Cell<R>) -> Draft<T> {
        let (origin, engine) = (Location::caller(), self.0.engine());
        let make = |node| {
            let inbox = Arc::new(Guarded::new(engine, Inbox { node, writes: RefCell::default() }));
            (DraftNode { inbox: inbox.clone(), record: PhantomData }, inbox)
        };
        let inputs = (self.0.trigger(), record.0.trigger());
        let (state, inbox) =
            engine.transaction(|core| core.add_stateful(origin, Role::CELL | Role::JOIN, inputs, make));
        let state = Cell(state);
        Draft {
            value: state.project(DraftState::value),
            base: state.project(|state| &*state.base),
            is_dirty: state.project(|state| if state.edited.is_some() { &true } else { &false }),
            writer: Writer { state, inbox },
        }
    }
}

impl<T: Value + PartialEq> Draft<T> {
    /// The draft's value, to read, write, bind and take [fields](Field::field) of. Its cell changes only when the value differs.
    pub fn whole(&self) -> Field<T> {
        let writer = self.writer.clone();
        Field::from_parts(self.value.clone(), move |change| writer.send(Write::Change(change)))
    }

    /// The source's value when the draft last equalled it. Compare the two to save only the fields that were edited.
    pub fn base(&self) -> Cell<T> {
        self.base.clone()
    }

    /// Whether the draft has edits that the source lacks.
    #[doc(alias = "is_modified")]
    pub fn is_dirty(&self) -> Cell<bool> {
        self.is_dirty.clone()
    }

    /// Drops the edits, so that the draft equals its source again.
    ///
    /// # Panics
    ///
    /// As [`CellSink::send`](crate::CellSink::send) does.
    #[track_caller]
    #[doc(alias = "revert", alias = "discard")]
    pub fn reset(&self) {
        self.writer.send(Write::Reset);
    }
}

impl<T: Value> Writer<T> {
    #[track_caller]
    fn send(&self, write: Write<T>) {
        self.state.0.engine().send(self, |core, writer| {
            let (inbox, mut write) = (writer.inbox.get(core), Some(write));
            core.edit(&inbox.node, || inbox.writes.borrow_mut().get_or_insert_with(Vec::new).extend(write.take()));
            if let Some(refused) = write {
                core.discard(refused);
            }
        });
    }
}

struct DraftNode<T, R> {
    inbox: Arc<Guarded<Inbox<T>>>,
    record: PhantomData<fn(R)>,
}

impl<T: Value + PartialEq, R: Value + PartialEq> Operator for DraftNode<T, R> {
    type Inputs = (Input<T>, Input<R>);
    type Output = DraftState<T>;
    const KIND: &'static str = "draft";

    fn first(&mut self, (source, record): &Self::Inputs) -> Option<DraftState<T>> {
        record.value(Before)?;
        Some(DraftState { base: Arc::new(source.value(Before)?.clone()), edited: None })
    }

    fn run<'a>(&mut self, (source, record): &'a Self::Inputs, cx: Cx<'a, DraftState<T>>) -> Fire<'a, DraftState<T>> {
        let (Some(mut state), Some(saved)) = (cx.current().cloned(), source.value(After)) else { return Fire::Nothing };
        let clean = || DraftState { base: Arc::new(saved.clone()), edited: None };

        let is_another_record = record.fired().is_some_and(|new| record.value(Before) != Some(new));
        let follows_source = source.fired().is_some() && state.edited.as_deref().is_none_or(|edited| edited == saved);
        if is_another_record || follows_source {
            state = clean();
        }

        let writes = self.inbox.get(cx.core()).writes.take().finish(true);
        for write in writes.unwrap_or_default() {
            let Write::Change(change) = write else {
                state = clean();
                continue;
            };
            let mut value = state.value().clone();
            if !change(&mut value) {
                continue;
            }
            if value == *saved {
                state = clean();
            } else {
                state.edited = Some(Arc::new(value));
            }
        }
        Fire::Value(state)
    }

    fn finish(&mut self, core: &Core, _committed: bool) {
        // Writes that are still here belong to a transaction that failed before the node ran.
        core.discard(self.inbox.get(core).writes.take());
    }
}

impl<T> Clone for Writer<T> {
    fn clone(&self) -> Self {
        Self { state: self.state.clone(), inbox: self.inbox.clone() }
    }
}

impl<T> Clone for Draft<T> {
    fn clone(&self) -> Self {
        let Self { writer, value, base, is_dirty } = self;
        Self { writer: writer.clone(), value: value.clone(), base: base.clone(), is_dirty: is_dirty.clone() }
    }
}

impl<T> fmt::Debug for Draft<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.writer.state.0.as_any().describe("Draft", f)
    }
}
