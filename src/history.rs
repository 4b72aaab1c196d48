//! Undo and redo of what was sent to sinks.

mod node;
mod steps;

use std::{
    fmt,
    panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind},
    sync::Arc,
};

use self::{
    node::{Activity, HistoryNode, HistoryState},
    steps::{Action, Side},
};
use crate::{
    Cell, CellSink, Graph, Key, TableSink, Value,
    engine::{Core, Engine, Guarded, Role},
};

/// Undo and redo for the cells and tables that it tracks. It comes from [`Graph::history`].
///
/// Each call of [`edit`](Self::edit) is one transaction, and becomes one undo *step*. Sends outside an `edit`, such as
/// updates from a server, are not recorded. Undoing a step does not affect rows that the step did not change.
///
/// ```
/// let graph = seltzer::Graph::new();
/// let (edit_tasks, tasks) = graph.table_sink([(1, "Plan"), (2, "Build")]);
/// let history = graph.history(100);
/// history.track_table(&edit_tasks);
///
/// history.edit("Delete", || edit_tasks.remove(1));
/// edit_tasks.insert(3, "Ship");
/// assert_eq!(history.next_undo().sample().unwrap(), "Delete");
///
/// history.undo();
/// assert_eq!(tasks.sample(), [(1, "Plan"), (2, "Build"), (3, "Ship")]);
/// ```
///
/// A call that changes a history behaves like a send. Several calls in one transaction apply in order, calls from a
/// listener are queued, and a failed transaction leaves the history unchanged. Once the history's scope has closed, it
/// forgets its steps, and `edit` only runs its body.
///
/// # Panics
///
/// The methods that change a history panic as [`CellSink::send`] does.
#[derive(Clone)]
#[doc(alias = "undo", alias = "UndoManager", alias = "UndoStack")]
pub struct History {
    /// The labels of the next undo and redo. Holding it keeps the node alive.
    labels: Cell<(Option<String>, Option<String>)>,
    next_undo: Cell<Option<String>>,
    next_redo: Cell<Option<String>>,
    shared: Arc<Guarded<HistoryState>>,
}

impl Graph {
    /// Creates an empty [`History`]. It keeps at most `steps` undo steps, and forgets the oldest when it needs room.
    #[track_caller]
    #[must_use]
    pub fn history(&self, steps: usize) -> History {
        let (origin, engine) = (Location::caller(), &*self.0);
        let make = |node| {
            let shared = Arc::new(Guarded::new(engine, HistoryState::new(node, steps)));
            (HistoryNode(shared.clone()), shared)
        };
        let (labels, shared) = engine.transaction(|core| core.add_stateful(origin, Role::CELL, (), make));
        let labels = Cell(labels);
        History {
            next_undo: labels.project(|(undo, _)| undo),
            next_redo: labels.project(|(_, redo)| redo),
            labels,
            shared,
        }
    }
}

impl History {
    /// Starts recording the values that an [`edit`](Self::edit) sends to this sink, directly or through its
    /// [fields](crate::Field).
    ///
    /// Tracking does not keep the cell alive, but a step that changed the cell does. Tracking is not a send, so an
    /// operator's function may track a sink that it builds.
    ///
    /// # Panics
    ///
    /// Panics if the sink belongs to another graph.
    #[track_caller]
    pub fn track_cell<T: Value>(&self, sink: &CellSink<T>) {
        self.engine().assert_owns(sink.0.handle().as_any());
        self.engine().enter(|core| core.track_cell(&sink.0, &self.shared.get(core).recorder));
    }

    /// Like [`track_cell`](Self::track_cell), but for a table. A step stores only the rows that it changed.
    ///
    /// # Panics
    ///
    /// Panics if the sink belongs to another graph.
    #[track_caller]
    pub fn track_table<K: Key, V: Value>(&self, sink: &TableSink<K, V>) {
        self.engine().assert_owns(sink.node());
        self.engine().enter(|core| sink.track(core, &self.shared.get(core).recorder));
    }

    /// Runs `body` in a [transaction](Graph::transaction), and records what it sends to tracked sinks as one undo step.
    /// A nested call of `edit` becomes part of the same step. Adding a step clears the steps that could be redone.
    ///
    /// The step stores the old value of each cell and row that `body` changed. For a row that was moved or removed, it
    /// also stores which row came after it. Anything that listeners send in response is not part of the step.
    ///
    /// No step is added if the transaction fails. None is added either if `body` sends to no tracked cell, changes or
    /// moves no tracked row, and does not call [`record`](Self::record). A send from inside a table's own
    /// [`with`](crate::Table::with) always counts as a change, because it is applied only later.
    ///
    /// # Panics
    ///
    /// Panics if it is called in an operator's function, and wherever [`Graph::transaction`] does.
    #[track_caller]
    pub fn edit<R>(&self, label: impl Into<String>, body: impl FnOnce() -> R) -> R {
        self.make_step(label.into(), false, body)
    }

    /// Like [`edit`](Self::edit), but merges a quick series of edits, such as typing or dragging, into one step. The
    /// edit joins the last step if the last change to the history was an `edit_merging` with the same label, less than
    /// a second ago on the graph's clock.
    ///
    /// A step costs time and memory in proportion to the number of cells and rows that it changed, however many edits
    /// it merged. The exception is functions that are given to [`record`](Self::record), all of which are kept.
    #[track_caller]
    #[doc(alias = "coalesce")]
    pub fn edit_merging<R>(&self, label: impl Into<String>, body: impl FnOnce() -> R) -> R {
        self.make_step(label.into(), true, body)
    }

    /// Adds your own undo and redo functions to the current step. Use it for a change that does not go through a
    /// tracked sink, such as a push to a save queue. You make the change yourself: `record` calls neither function.
    ///
    /// [`undo`](Self::undo) calls a step's `undo` functions from newest to oldest, and [`redo`](Self::redo) calls its
    /// `redo` functions from oldest to newest. They run in the body of that call's transaction, after the tracked sinks
    /// have been restored. Their sends are never recorded, even if they call `edit`. If one of them panics, the
    /// transaction fails.
    ///
    /// A function that holds a clone of this history keeps it alive until the step is forgotten or the history's scope
    /// closes.
    ///
    /// # Panics
    ///
    /// Panics if it is called outside an `edit` of this history.
    #[track_caller]
    pub fn record(&self, undo: impl Fn() + Send + 'static, redo: impl Fn() + Send + 'static) {
        match self.activity() {
            Activity::Idle => panic!("`History::record` adds to a step, so call it inside `History::edit`"),
            Activity::Replaying => {}
            Activity::Editing => {
                let action =
                    Arc::new(Guarded::new(self.engine(), Action { undo: Box::new(undo), redo: Box::new(redo) }));
                self.send(|core, shared| shared.add_action(core, action));
            }
        }
    }

    /// Undoes the last step in one transaction. It does nothing if there is no step to undo.
    ///
    /// It restores the step's old values, and overwrites anything that has been sent to those cells and rows since. A
    /// row that something else has removed stays removed. A row that the step both added and removed is left alone.
    ///
    /// A row returns to its position in front of the row that came after it. If that row is gone, a removed row returns
    /// at the end of the table, and a moved row stays where it is.
    ///
    /// # Panics
    ///
    /// Panics if it is called inside an `edit` of this history, or inside a function that was given to
    /// [`record`](Self::record).
    #[track_caller]
    pub fn undo(&self) {
        self.replay(Side::Undo, "undo");
    }

    /// Restores the values that the last [`undo`](Self::undo) replaced, by the same rules. It does nothing if there is
    /// no step to redo.
    ///
    /// # Panics
    ///
    /// Panics where `undo` does.
    #[track_caller]
    pub fn redo(&self) {
        self.replay(Side::Redo, "redo");
    }

    /// Forgets all steps. Call it when the user opens another document, for example.
    #[track_caller]
    pub fn clear(&self) {
        self.send(|core, shared| shared.clear(core));
    }

    /// Returns a cell with the label of the step that [`undo`](Self::undo) would undo, or `None` if there is no such
    /// step. Use it for a menu item or a button.
    #[doc(alias = "can_undo")]
    pub fn next_undo(&self) -> Cell<Option<String>> {
        self.next_undo.clone()
    }

    /// Returns a cell with the label of the step that [`redo`](Self::redo) would redo, or `None` if there is no such
    /// step.
    #[doc(alias = "can_redo")]
    pub fn next_redo(&self) -> Cell<Option<String>> {
        self.next_redo.clone()
    }

    #[track_caller]
    fn make_step<R>(&self, label: String, is_merging: bool, body: impl FnOnce() -> R) -> R {
        self.engine().transaction(|core| {
            let activity = &self.shared.get(core).activity;
            if activity.get() != Activity::Idle {
                return body();
            }
            self.send(|core, shared| shared.begin_step(core));
            activity.set(Activity::Editing);
            let ended = catch_unwind(AssertUnwindSafe(body));
            activity.set(Activity::Idle);
            // End the step even after a panic. An outer transaction may catch the panic and commit the sends made so
            // far.
            self.send(move |core, shared| shared.end_step(core, label, is_merging));
            ended.unwrap_or_else(|payload| resume_unwind(payload))
        })
    }

    #[track_caller]
    fn replay(&self, side: Side, method: &str) {
        assert!(
            self.activity() == Activity::Idle,
            "`History::{method}` was called inside an edit of the same history, or in a function that one recorded: \
             call it after the edit, or use `Graph::post`"
        );
        self.send(move |core, shared| shared.replay(core, side));
    }

    fn activity(&self) -> Activity {
        // Only a thread that holds the graph's lock can be inside an edit.
        if !self.engine().is_entered() {
            return Activity::Idle;
        }
        self.engine().enter(|core| self.shared.get(core).activity.get())
    }

    #[track_caller]
    fn send(&self, change: impl FnOnce(&Core, &HistoryState) + Send + 'static) {
        self.engine().send(self, |core, history| change(core, history.shared.get(core)));
    }

    fn engine(&self) -> &Engine {
        self.labels.0.engine()
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.labels.0.as_any().describe("History", f)
    }
}
