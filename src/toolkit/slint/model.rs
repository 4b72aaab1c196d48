//! A table as a model of Slint's.

use std::{any::Any, cell, cell::RefCell, fmt, ops::Range, rc::Rc};

use slint::{Model, ModelNotify, ModelTracker};

use super::list::List;
use crate::{EventLoop, Key, Listener, Table, Value, table::Diff};

/// A table as a Slint [`Model`]. It comes from [`Adapter::model`](super::Adapter::model), and clones share their rows.
///
/// It keeps a copy of the rows, and converts only those that Slint asks for. So a `ListView` can show a whole large table.
///
/// Slint cannot move a row: it destroys the row's widgets and builds new ones. To keep the focus and the caret, this model
/// never moves the row that was edited last, and has Slint rebuild the rows that it passes instead.
pub struct TableModel<K, V, D> {
    rows: Rc<ShownRows<K, V>>,
    convert: Rc<Convert<K, V, D>>,
    on_edit: Option<Rc<OnEdit<K, D>>>,
    _listener: Rc<Listener>,
}

type Convert<K, V, D> = dyn Fn(&K, &V) -> D;
type OnEdit<K, D> = dyn Fn(&K, D);

/// The rows as Slint has been told of them. Slint may read them inside a notification, so each change is made just before
/// its own notification, and nothing is borrowed during one.
struct ShownRows<K, V> {
    table: Table<K, V>,
    list: RefCell<List<(K, V)>>,
    /// The start and end of the positions that Slint takes to be removed, in the middle of a move.
    hidden: cell::Cell<(usize, usize)>,
    focused: RefCell<Option<K>>,
    notify: ModelNotify,
}

impl<K: Key, V: Value, D> TableModel<K, V, D> {
    #[track_caller]
    pub(super) fn new(event_loop: &EventLoop, table: &Table<K, V>, convert: Box<Convert<K, V, D>>) -> Self {
        let rows = Rc::new(ShownRows {
            table: table.clone(),
            list: RefCell::new(table.sample().into_iter().collect()),
            hidden: (0, 0).into(),
            focused: None.into(),
            notify: ModelNotify::default(),
        });
        let weak = Rc::downgrade(&rows);
        let listener = table.listen_latest_on(event_loop, move |diffs| {
            if let Some(rows) = weak.upgrade() {
                diffs.iter().for_each(|diff| rows.apply(diff));
            }
        });
        Self { rows, convert: convert.into(), on_edit: None, _listener: Rc::new(listener) }
    }

    /// Makes the rows editable. Slint calls `on_edit` when the `.slint` file writes to a row, as `text <=> row.name` does.
    ///
    /// Send only the parts of the row that the user can edit, since the others may be a moment old. The row then shows
    /// what the table has, so an edit that is refused or corrected is taken back. Without this, every edit is taken back.
    #[must_use]
    pub fn on_edit(self, on_edit: impl Fn(&K, D) + 'static) -> Self {
        Self { on_edit: Some(Rc::new(on_edit)), ..self }
    }

    /// The key of the row at a position, for a callback that is given a row's index.
    pub fn key(&self, row: usize) -> Option<K> {
        self.rows.get(row).map(|(key, _)| key)
    }

    /// Says which row must keep its widgets when it moves. An edit does that too, so call this only for a row that can
    /// have the focus without being edited.
    pub fn set_focused(&self, row: usize) {
        self.rows.focused.replace(self.key(row));
    }
}

impl<K: Key, V: Value> ShownRows<K, V> {
    fn len(&self) -> usize {
        let (start, end) = self.hidden.get();
        self.list.borrow().len() - (end - start)
    }

    fn get(&self, row: usize) -> Option<(K, V)> {
        let (start, end) = self.hidden.get();
        self.list.borrow().get(if row < start { row } else { row.checked_add(end - start)? }).cloned()
    }

    fn is_focused(&self, key: &K) -> bool {
        self.focused.borrow().as_ref() == Some(key)
    }

    fn apply(&self, diff: &Diff<K, V>) {
        match *diff {
            Diff::Reset(ref rows) => {
                self.list.replace(rows.iter().cloned().collect());
                self.notify.reset();
            }
            Diff::Insert { at, ref key, ref value } => self.insert(at, (key.clone(), value.clone())),
            // The user may have typed again since this diff was made, and must not get older text back.
            Diff::Update { at, ref key, .. } if self.is_focused(key) => self.reload(at, key),
            Diff::Update { at, ref value, .. } => self.set(at, Some(value.clone())),
            Diff::Remove { at, .. } => drop(self.remove(at)),
            Diff::Move { from, to, ref key } if self.is_focused(key) => {
                let row = self.list.borrow_mut().remove(from);
                self.list.borrow_mut().insert(to, row);
                if from < to {
                    self.pass_rows(from + 1, from..to);
                } else {
                    self.pass_rows(to, to + 1..from + 1);
                }
            }
            Diff::Move { from, to, .. } => self.insert(to, self.remove(from)),
        }
    }

    fn insert(&self, at: usize, row: (K, V)) {
        self.list.borrow_mut().insert(at, row);
        self.notify.row_added(at, 1);
    }

    fn remove(&self, at: usize) -> (K, V) {
        let row = self.list.borrow_mut().remove(at);
        self.notify.row_removed(at, 1);
        row
    }

    fn set(&self, at: usize, value: Option<V>) {
        if let (Some(row), Some(value)) = (self.list.borrow_mut().get_mut(at), value) {
            row.1 = value;
        }
        self.notify.row_changed(at);
    }

    /// Shows the value that the table has now. If the row has gone, a diff will remove it.
    fn reload(&self, at: usize, key: &K) {
        self.set(at, self.table.with(|rows| rows.get(key).cloned()));
    }

    /// Reports a move as the removal of the rows that were passed, which began at `before`, and their return at `after`.
    fn pass_rows(&self, before: usize, after: Range<usize>) {
        self.hidden.set((after.start, after.end));
        self.notify.row_removed(before, after.len());
        self.hidden.set((0, 0));
        self.notify.row_added(after.start, after.len());
    }
}

impl<K: Key, V: Value, D: 'static> Model for TableModel<K, V, D> {
    type Data = D;

    fn row_count(&self) -> usize {
        self.rows.len()
    }

    fn row_data(&self, row: usize) -> Option<D> {
        self.rows.get(row).map(|(key, value)| (self.convert)(&key, &value))
    }

    fn set_row_data(&self, row: usize, data: D) {
        let Some(key) = self.key(row) else { return };
        self.set_focused(row);
        if let Some(on_edit) = &self.on_edit {
            on_edit(&key, data);
        }
        self.rows.reload(row, &key);
    }

    fn model_tracker(&self) -> &dyn ModelTracker {
        &self.rows.notify
    }

    fn as_any(&self) -> &dyn Any {
        self
    }
}

impl<K, V, D> Clone for TableModel<K, V, D> {
    fn clone(&self) -> Self {
        let Self { rows, convert, on_edit, _listener } = self;
        Self { rows: rows.clone(), convert: convert.clone(), on_edit: on_edit.clone(), _listener: _listener.clone() }
    }
}

impl<K, V, D> fmt::Debug for TableModel<K, V, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TableModel").field(&self.rows.table).finish()
    }
}
