//! Live lists: ordered rows with keys, which stay filtered, sorted, windowed, joined and grouped as they change.
//!
//! A [`Table`] behaves like a cell that holds an ordered map, and each operator gives the result that it would compute
//! from the whole map. But an edit costs time only for the rows that it touches, so a million rows are nearly as quick
//! to edit as a hundred.
//!
//! | to | see |
//! | --- | --- |
//! | make and edit a table | [`Graph::table_sink`], [`Edit`], [`Stream::to_table`](crate::Stream::to_table), [`Cell::to_table`](crate::Cell::to_table) |
//! | derive another | [`filter`](Table::filter), [`filter_narrowing`](Table::filter_narrowing), [`map`](Table::map), [`sort_by_key`](Table::sort_by_key), [`window`](Table::window), [`join`](Table::join), [`group_by`](Table::group_by) |
//! | combine or expand tables | [`union`](Table::union), [`concat`](Table::concat), [`flat_map`](Table::flat_map), [`overlay`](Table::overlay) |
//! | show rows as a tree | [`tree`](Table::tree), [`Tree`] |
//! | give each row its own state or work | [`per_row`](Table::per_row), [`flatten`](Table::flatten), [`merge_rows`](Table::merge_rows) |
//! | derive cells and streams | [`get`](Table::get), [`position`](Table::position), [`count`](Table::count), [`fold`](Table::fold), [`reduce`](Table::reduce), [`changes`](Table::changes) |
//! | show it | [`with`](Table::with), [`listen_latest_on`](Table::listen_latest_on), [`Diff`] |
//!
//! A row is *touched* when it is added, removed or given a value. That includes an equal value, since only
//! [`dedup`](Table::dedup) and [`Edit::replace`] compare values. Moving a row does not touch it. If a transaction
//! removes a key and inserts it again, the row counts as given a value, and moves to the end. If a transaction inserts
//! a new key and removes it again, no other table sees that row.
//!
//! # Costs and limits
//!
//! Touching or moving k of n rows costs amortized O(k log n) in each table of a chain. Your functions are called only
//! for those rows, and for the rows that a sort compares them with. An edit costs nothing for the cells that follow
//! other keys, or for the tables of other groups. The following cost more:
//!
//! | operation | cost |
//! | --- | --- |
//! | an edit of the table that a `join` looks up | the rows that refer to the touched rows |
//! | an edit below an `overlay` | the edits that name the touched rows |
//! | an edit of a [`Tree`] | the ancestors of the touched rows, and the descendants of a row that is added, is removed or gets a new parent |
//! | each `position` and `window` | O(log n) at each change of the input, plus the rows that enter or leave a window |
//! | a change of the cell of a `filter_with` | O(n), and in the tables below, the rows that enter or leave |
//! | a change of the query of a [`filter_narrowing`](Table::filter_narrowing) | the rows that the last query kept, if the new one narrows it |
//! | a change of the cell of a `sort_with` | O(n log n), in the sort and in the tables below it |
//! | `retain`, `clear`, `replace`, `to_cell`, `sample`, or a change of the cell of a `switch` | O(n) |
//! | the first use of a filter's positions, and the first `get` of a `group_by` | O(n), to build an index that is then kept |
//! | the first edit after a change of a large part of a filter or a sort | O(n), to build that table's index again |
//! | a table that is still readable after its scope has closed | O(n), to copy its rows when the tables above it next change |
//! | freeing a table | O(n), under the graph's lock. If a handle outlives the table's scope, the rows are freed where that handle is dropped |
//!
//! - Filters, sorts and windows share the keys and values of their input. A map, `dedup`, `join`, `flatten`, `visible`
//!   and `roll_up` store their own values. A `switch`, `union`, `concat`, `overlay` and `listen_latest_on` store a copy
//!   of the rows.
//! - A table finds shared keys and values by walking up its chain, so an edit costs O(d²) in a chain of d operators.
//!   That is negligible for a dozen operators, but a chain should not have thousands.
//! - A table holds at most 4,294,967,295 rows.
//! - Keys are hashed with the standard library's randomly seeded hasher, so they may come from an untrusted source.

mod backlog;
mod changes;
mod concat;
mod diff;
mod edit;
mod filter;
mod flat_map;
mod flatten;
mod groups;
mod join;
mod layout;
mod listen;
mod lookup;
mod moves;
mod narrowing;
mod node;
mod order;
mod overlay;
mod per_row;
mod placement;
mod routes;
mod rows;
mod sink;
mod sort;
mod source;
mod stage;
mod storage;
mod store;
mod subtotals;
mod summary;
mod tree;
mod union;
mod window;

use std::{
    fmt,
    hash::Hash,
    sync::{Arc, OnceLock},
};

pub use changes::{Changes, ChangesIter};
pub use diff::Diff;
pub use edit::Edit;
pub(crate) use edit::RowStep;
pub use groups::Groups;
pub use rows::{Rows, RowsIter};
pub use sink::TableSink;
pub use tree::{Branch, Tree};

use self::{
    routes::Router,
    stage::{Lease, Stage},
};
use crate::{
    Graph, Value,
    engine::{Engine, Handle},
    graph::identity::impl_identity,
};

/// The key of a row. Every [`Value`] that is `Eq + Hash` implements this trait.
pub trait Key: Value + Eq + Hash {}
impl<K: Value + Eq + Hash> Key for K {}

/// A live list: ordered rows, each with a unique key. Like a [`Cell`](crate::Cell), it is a handle that is cheap to
/// clone.
///
/// A table changes at most once in a transaction, using the new values of all its inputs. Until the transaction
/// commits, reading the table gives the old rows, and a transaction that fails leaves it unchanged. A table whose scope
/// has closed keeps its last rows. The [module's documentation](crate::table) lists the operators and their costs.
///
/// ```
/// use std::cmp::Reverse;
///
/// let graph = seltzer::Graph::new();
/// let (edit, scores) = graph.table_sink([("Ada", 31), ("Grace", 47), ("Alan", 12)]);
/// let best = scores.sort_by_key(|_, score| Reverse(*score)).window(&graph.constant(0..2));
///
/// edit.update("Alan", |score| *score += 30);
/// assert_eq!(best.sample(), [("Grace", 47), ("Alan", 42)]);
/// ```
#[doc(alias = "List", alias = "SignalVec", alias = "ObservableList", alias = "collection")]
#[must_use = "a table that nothing reads is freed at once"]
pub struct Table<K, V> {
    // The order of these fields matters. `stage` is dropped first, so the node finds that nothing else reads the stage.
    // `common` is dropped last, so the rows are freed outside the graph's lock.
    stage: Arc<Stage<K, V>>,
    node: Handle<()>,
    common: Arc<Common>,
}

/// The data that the clones of one handle share. Only handles hold it, so it does not keep a table alive.
struct Common {
    /// It is created when the first cell that follows one key is built.
    router: OnceLock<Router>,
    _lease: Arc<Lease>,
}

impl<K: Key, V: Value> Table<K, V> {
    /// The graph that this table belongs to.
    pub fn graph(&self) -> Graph {
        Graph(self.engine().share())
    }

    /// Names the node, for [`Graph::to_dot`] and `Debug`.
    pub fn named(self, name: &'static str) -> Self {
        self.node.as_any().set_name(name);
        self
    }

    fn new(node: Handle<()>, stage: Arc<Stage<K, V>>) -> Self {
        let common = Arc::new(Common { router: OnceLock::new(), _lease: stage.lease.clone() });
        Self { stage, node, common }
    }

    /// A cell that is updated whenever a row comes, goes, moves or is given a value.
    #[cfg(any(feature = "egui", feature = "iced"))]
    pub(crate) fn version(&self) -> crate::Cell<()> {
        crate::Cell(self.node.clone())
    }

    fn engine(&self) -> &Engine {
        self.node.engine()
    }
}

impl<K, V> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), stage: self.stage.clone(), common: self.common.clone() }
    }
}

impl_identity!(Table<K, V>, node);

impl<K, V> fmt::Debug for Table<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.as_any().describe("Table", f)
    }
}
