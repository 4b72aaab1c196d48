//! Reading a graph while a frame is drawn, and noticing when the frame is out of date.

use std::{
    cell::RefCell,
    collections::HashMap,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use crate::{
    Cell, Field, Graph, Key, Listener, Stream, Table, Value,
    engine::{AnyHandle, after_unlock},
    table::Rows,
};

/// The state of a graph while one frame is drawn. Every read sees the same transaction, and the toolkit is asked for
/// another frame when something that was read changes.
///
/// Read through the snapshot: a cell's own `sample` gives the same value, but no frame follows when it changes. Sends
/// wait until the frame is done, also those of other threads, so do no slow work while you have a snapshot.
///
/// # Panics
///
/// Its methods panic if they are given a cell or a table of another graph.
pub struct Snapshot<'a> {
    reads: &'a Reads,
    /// Counts the toolkit's frames. One frame can take several snapshots.
    frame: u64,
    /// The writes of [`edit`](Self::edit).
    edits: RefCell<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Snapshot<'_> {
    /// The cell's value. Another frame follows when it differs.
    #[track_caller]
    pub fn get<T: Value + PartialEq>(&self, cell: &Cell<T>) -> T {
        let value = cell.sample();
        self.track(cell.0.as_any(), Wanted::Differences, || cell.dedup().updates());
        value
    }

    /// Lends the cell's value to `read`. Another frame follows whenever the cell is updated, even with an equal value.
    #[track_caller]
    pub fn with<T: Value, R>(&self, cell: &Cell<T>, read: impl FnOnce(&T) -> R) -> R {
        let result = cell.with(read);
        self.track(cell.0.as_any(), Wanted::Updates, || cell.updates());
        result
    }

    /// Lends the table's rows to `read`, with no copy. Another frame follows when any row changes or moves. To ignore the
    /// rows that are out of sight, read a [`window`](Table::window).
    #[track_caller]
    pub fn rows<K: Key, V: Value, R>(&self, table: &Table<K, V>, read: impl FnOnce(Rows<'_, K, V>) -> R) -> R {
        let (result, version) = (table.with(read), table.version());
        self.track(version.0.as_any(), Wanted::Updates, || version.updates());
        result
    }

    /// Lends a copy of the field's value to an immediate-mode widget, and writes it back if the widget changes it.
    ///
    /// The write goes before the frame's other sends. So if one frame has both a key and a click that opens another
    /// record, the key lands in the record that the user saw.
    ///
    /// A value with a NaN in it never equals itself, so a change that leaves a NaN in it is not noticed. Edit a
    /// [part](Field::field) of such a value, and not the whole.
    #[track_caller]
    pub fn edit<T: Value + PartialEq, R>(&self, field: &Field<T>, widget: impl FnOnce(&mut T) -> R) -> R {
        let cell = field.cell();
        let mut value = self.get(&cell);
        let response = widget(&mut value);
        let is_comparable = |value: &T| value.eq(value);
        if cell.with(|before| *before != value && (is_comparable(before) || is_comparable(&value))) {
            let field = field.clone();
            self.edits.borrow_mut().push(Box::new(move || field.send(value)));
            // If the graph refuses the edit, no cell changes, but the widget has drawn it.
            self.reads.request_frame();
        }
        response
    }

    /// Makes sure that `changes` is listened to for as long as each frame reads `node`.
    #[track_caller]
    fn track<T: Value>(&self, node: &AnyHandle, wanted: Wanted, changes: impl FnOnce() -> Stream<T>) {
        let key = (NodeId(node.clone()), wanted);
        if let Some(read) = self.reads.by_node.borrow_mut().get_mut(&key) {
            read.last_frame = self.frame;
            return;
        }
        let request_frame = self.reads.request_frame.clone();
        let listener = changes().listen(move |_| request_after_unlock(&request_frame));
        let read = Read { last_frame: self.frame, _listener: listener };
        self.reads.by_node.borrow_mut().insert(key, read);
    }
}

impl fmt::Debug for Snapshot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("frame", &self.frame).finish_non_exhaustive()
    }
}

type RequestFrame = Arc<dyn Fn() + Send + Sync>;

/// A toolkit has locks of its own, which must not be taken inside the graph's.
fn request_after_unlock(request_frame: &RequestFrame) {
    let request_frame = request_frame.clone();
    after_unlock(move || request_frame());
}

/// What the last frame read.
pub(super) struct Reads {
    by_node: RefCell<HashMap<(NodeId, Wanted), Read>>,
    request_frame: RequestFrame,
}

/// A cell or a table of any type. The handle keeps the node's key from being used again.
struct NodeId(AnyHandle);

impl PartialEq for NodeId {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl Eq for NodeId {}

impl Hash for NodeId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key().hash(state);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wanted {
    Differences,
    Updates,
}

struct Read {
    last_frame: u64,
    _listener: Listener,
}

impl Reads {
    pub(super) fn new(request_frame: impl Fn() + Send + Sync + 'static) -> Self {
        Self { by_node: RefCell::default(), request_frame: Arc::new(request_frame) }
    }

    /// Calls `draw` with a snapshot, and then stops listening to whatever this frame has not read so far.
    #[track_caller]
    pub(super) fn record<R>(&self, graph: &Graph, frame: u64, draw: impl FnOnce(&Snapshot<'_>) -> R) -> R {
        graph.0.enter(|core| {
            let snapshot = Snapshot { reads: self, frame, edits: RefCell::default() };
            let result = core.read(|| draw(&snapshot));
            for edit in snapshot.edits.take().into_iter().rev() {
                core.schedule_first(move |_| edit());
            }
            let _unread = Vec::from_iter(self.by_node.borrow_mut().extract_if(|_, read| read.last_frame != frame));
            result
        })
    }

    fn request_frame(&self) {
        request_after_unlock(&self.request_frame);
    }
}

impl fmt::Debug for Reads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reads").finish_non_exhaustive()
    }
}
