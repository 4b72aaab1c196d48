//! Live lists: rows by key, in an order, which are filtered, sorted, windowed, joined and grouped as they change.
//!
//! A [`Table`] means the same as a cell of an ordered map, and each of its operators the plain function of whole maps.
//! But a step costs only as much as the rows that it touches, so a million rows are as quick to edit as a hundred.
//!
//! | to | see |
//! | --- | --- |
//! | make and edit a table | [`Graph::table_sink`], [`Edit`], [`Stream::to_table`](crate::Stream::to_table), [`Cell::to_table`](crate::Cell::to_table) |
//! | derive another | [`filter`](Table::filter), [`map`](Table::map), [`sort_by_key`](Table::sort_by_key), [`window`](Table::window), [`join`](Table::join), [`group_by`](Table::group_by) |
//! | combine or expand tables | [`union`](Table::union), [`concat`](Table::concat), [`flat_map`](Table::flat_map), [`overlay`](Table::overlay) |
//! | show rows as a tree | [`tree`](Table::tree), [`Tree`] |
//! | give each row its own state or work | [`per_row`](Table::per_row), [`flatten`](Table::flatten), [`merge_rows`](Table::merge_rows) |
//! | derive cells and streams | [`get`](Table::get), [`position`](Table::position), [`count`](Table::count), [`fold`](Table::fold), [`reduce`](Table::reduce), [`changes`](Table::changes) |
//! | show it | [`with`](Table::with), [`listen_latest_on`](Table::listen_latest_on), [`Diff`] |
//!
//! A row is *touched* if it comes, goes or is given a value, equal or not: only [`dedup`](Table::dedup) and
//! [`Edit::replace`] compare. Moving a row does not touch it. A key that goes and comes back in one transaction has been
//! given a value, and goes last. One that comes and goes was never there.
//!
//! # Costs and limits
//!
//! Touching or moving k of n rows costs amortized O(k log n) in each table of a chain. Your functions are called only for
//! those rows, and for the ones that a sort compares them with. Cells of other keys, and tables of other groups, cost
//! nothing.
//!
//! | also | costs |
//! | --- | --- |
//! | a `join` | the rows that refer to a touched one |
//! | an `overlay` | the edits of the touched rows |
//! | a [`Tree`] | the ancestors of the touched rows, and the rows below one that comes, goes or changes its parent |
//! | each `position` and `window` | O(log n) at each step of its input, and a window also the rows that come and go |
//! | a step of a filter's cell | O(n). The tables below pay for the rows that come and go |
//! | a change of the query of a [`filter_narrowing`](Table::filter_narrowing) | the rows that the last query kept, if the new one narrows it |
//! | a step of a sort's cell | O(n log n), there and below |
//! | `retain`, `clear`, `replace`, `to_cell`, `sample`, a step of a `switch`'s cell | O(n) |
//! | the first use of a filter's positions, and the first `get` of a `group_by` | O(n), to make an index that is kept |
//! | a table that can still be read after its scope has closed | O(n), to copy its rows, when the tables above it next change |
//! | freeing a table | O(n), under the graph's lock, unless a handle outlives its scope: then where that is dropped |
//!
//! - Filters, sorts and windows share the keys and values of their input. A map, `dedup`, `join`, `flatten`, `visible`
//!   and `roll_up` keep their own values. A `switch`, `union`, `concat`, `overlay` and `listen_latest_on` keep a copy of
//!   the rows.
//! - A table finds what it shares by walking up its chain, so a chain of d operators costs O(d²) a step. That is nothing
//!   at a dozen, and a chain should not have thousands.
//! - A table holds at most 4,294,967,295 rows.
//! - Keys are hashed with the standard library's keyed hasher, so they may come from anyone.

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

/// What names a row. Every [`Value`] that is `Eq + Hash` is one.
pub trait Key: Value + Eq + Hash {}
impl<K: Value + Eq + Hash> Key for K {}

/// Rows by key, in an order. It is a handle, like a [`Cell`](crate::Cell), and cheap to clone.
///
/// A table steps at most once in an instant, from the new values of all its inputs, and a failed instant leaves it as it
/// was. Inside that instant, reading it still gives the old rows. A table whose scope has closed keeps its last rows.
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
    // The fields are dropped in this order. So the node finds that nothing else reads its stage, and the rows are freed
    // last, outside the graph's lock.
    stage: Arc<Stage<K, V>>,
    node: Handle<()>,
    common: Arc<Common>,
}

/// What the clones of one table's handle share. Nothing else holds it, so it keeps no table alive.
struct Common {
    /// Made when a cell of one key is first asked for.
    router: OnceLock<Router>,
    _lease: Arc<Lease>,
}

impl<K: Key, V: Value> Table<K, V> {
    /// The graph that it is in.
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
