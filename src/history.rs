//! Undo and redo of what was sent to sinks.

mod node;
mod steps;

use std::{
    fmt,
    panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind},
    sync::Arc,
};

use self::{
    node::{Activity, HistoryNode, Shared},
    steps::{Action, Side},
};
use crate::{
    Cell, CellSink, Graph, Key, TableSink, Value,
    engine::{Core, Engine, Guarded, Role},
};

/// Undo and redo for the cells and tables that it tracks. It comes from [`Graph::history`].
///
/// Each call of [`edit`](Self::edit) is one transaction, and one step to undo. Sends outside an `edit`, such as news
/// from a server, are not recorded, and `undo` leaves the rows that only they changed alone.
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
/// Every change to a history is a send. So several in one transaction apply in order, those of a listener wait their
/// turn, and a transaction that fails leaves the history as it was. Once its scope has closed, a history forgets its
/// steps, and `edit` only runs its body.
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
    shared: Arc<Guarded<Shared>>,
}

impl Graph {
    /// An empty [`History`], which keeps at most `steps` steps and then forgets the oldest.
    #[track_caller]
    #[must_use]
    pub fn history(&self, steps: usize) -> History {
        let (origin, engine) = (Location::caller(), &*self.0);
        let make = |node| {
            let shared = Arc::new(Guarded::new(engine, Shared::new(node, steps)));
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
    /// From now on, records what an [`edit`](Self::edit) sends to this sink, also through its [fields](crate::Field).
    ///
    /// Tracking does not keep the cell alive, though a step that changed it does. It is not a send, so an operator's
    /// function may track a sink that it builds.
    ///
    /// # Panics
    ///
    /// If the sink is of another graph.
    #[track_caller]
    pub fn track_cell<T: Value>(&self, sink: &CellSink<T>) {
        self.engine().insist_on_owning(sink.0.handle().as_any());
        self.engine().enter(|core| core.track_cell(&sink.0, &self.shared.get(core).recorder));
    }

    /// As [`track_cell`](Self::track_cell), for a table. A step holds only the rows that it changed.
    ///
    /// # Panics
    ///
    /// If the sink is of another graph.
    #[track_caller]
    pub fn track_table<K: Key, V: Value>(&self, sink: &TableSink<K, V>) {
        self.engine().insist_on_owning(sink.node());
        self.engine().enter(|core| sink.track(core, &self.shared.get(core).recorder));
    }

    /// Runs `body` in a [transaction](Graph::transaction), and makes what it sends to tracked sinks one step. A call
    /// inside it joins that step. A new step clears what could be redone.
    ///
    /// The step holds the old value of each cell and row, and which row followed each one that was moved or removed.
    /// What listeners send in response is not part of it. There is no step if the transaction fails, or if `body`
    /// sends to no tracked cell, touches or moves no tracked row, and [`record`](Self::record)s nothing. A send from
    /// inside a table's own [`with`](crate::Table::with) is applied only later, so it always counts as a change.
    ///
    /// # Panics
    ///
    /// As [`Graph::transaction`] does, and in an operator's function.
    #[track_caller]
    pub fn edit<R>(&self, label: impl Into<String>, body: impl FnOnce() -> R) -> R {
        self.make_step(label.into(), false, body)
    }

    /// As [`edit`](Self::edit), for typing and dragging. It joins the last step if the last change to the history was
    /// an `edit_merging` with the same label, less than a second ago on the graph's clock.
    ///
    /// A step takes time and memory in proportion to the cells and rows that it changed, however many calls it joined.
    /// Only the functions given to [`record`](Self::record) add up.
    #[track_caller]
    #[doc(alias = "coalesce")]
    pub fn edit_merging<R>(&self, label: impl Into<String>, body: impl FnOnce() -> R) -> R {
        self.make_step(label.into(), true, body)
    }

    /// Adds to the step something that is not a tracked sink, such as a push to a save queue. The caller makes the
    /// change itself: this calls neither function.
    ///
    /// A step's `undo` functions run in the body of [`undo`](Self::undo)'s transaction, newest first, and its `redo`
    /// functions in that of [`redo`](Self::redo), oldest first. They run after the tracked sinks have been put back.
    /// Their sends are not recorded, even inside an `edit`, and if one panics the transaction fails. A function that
    /// holds this history keeps it alive until the step is forgotten or the history's scope closes.
    ///
    /// # Panics
    ///
    /// Outside an `edit` of this history.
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

    /// Takes the last step back, in one transaction. With no step it does nothing.
    ///
    /// It puts back what the step holds, whatever has been sent since, except a row that something else has removed.
    /// A row goes back in front of the one that followed it. If that one is gone, a removed row comes back last, and a
    /// moved row stays where it is.
    ///
    /// # Panics
    ///
    /// Inside an `edit` of this history, or a function that it [`record`](Self::record)ed.
    #[track_caller]
    pub fn undo(&self) {
        self.replay(Side::Undo, "undo");
    }

    /// Puts back what the last [`undo`](Self::undo) replaced, by the same rules. With no step it does nothing.
    ///
    /// # Panics
    ///
    /// As `undo` does.
    #[track_caller]
    pub fn redo(&self) {
        self.replay(Side::Redo, "redo");
    }

    /// Forgets every step, as when another document is opened.
    #[track_caller]
    pub fn clear(&self) {
        self.send(|core, shared| shared.clear(core));
    }

    /// The label of the step that [`undo`](Self::undo) would take back, for a menu or a button.
    #[doc(alias = "can_undo")]
    pub fn next_undo(&self) -> Cell<Option<String>> {
        self.next_undo.clone()
    }

    /// The label of the step that [`redo`](Self::redo) would make again.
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
            // If an outer body catches the panic, the sends so far are committed, so they need their step.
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
    fn send(&self, change: impl FnOnce(&Core, &Shared) + Send + 'static) {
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
