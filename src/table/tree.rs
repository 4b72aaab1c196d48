//! A table whose rows name their parents, and the tables that are derived from it.

mod detached;
mod forest;
mod lines;
mod roll_up;
mod visible;

use std::{fmt, sync::Arc};

use self::forest::{Forest, Parent};
pub use self::visible::Branch;
use super::{
    Key, Table,
    layout::Shape,
    node::Rule,
    stage::{Shared, Stage, View, share},
    storage::Slot,
};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
};

/// A table's rows as a tree, such as files in folders. Made by [`Table::tree`].
///
/// A row is *attached* if its chain of parents leads to a root. If a row's parent is missing, or the row is part of a
/// cycle, it is [`detached`](Self::detached) together with all its descendants. They are attached again when the parent
/// arrives or the cycle is broken, so rows may arrive in any order. A tree may be of any depth.
///
/// ```
/// let graph = seltzer::Graph::new();
/// let (edit, files) = graph.table_sink([("src", (None, 0)), ("lib.rs", (Some("src"), 40)), ("LICENSE", (None, 1))]);
/// let (open, expanded) = graph.table_sink([]);
/// let tree = files.tree(|_, (folder, _)| *folder);
/// let lines = tree.visible(&expanded).map(|_, line| line.depth);
/// let sizes = tree.roll_up(|_, (_, bytes)| *bytes, |a, b| a + b);
///
/// open.insert("src", ());
/// edit.insert("main.rs", (Some("src"), 2));
/// assert_eq!(lines.sample(), [("src", 0), ("lib.rs", 1), ("main.rs", 1), ("LICENSE", 0)]);
/// assert_eq!(sizes.get("src").sample(), Some(42));
/// ```
///
/// # Costs
///
/// A transaction costs O(log n) for each row that is touched or moved, in the table or in a table derived from the
/// tree, and once for each ancestor of those rows. Adding or removing a row, or changing its parent, may also cost
/// O(log n) for each of its descendants.
#[must_use = "a tree does nothing until a table is derived from it"]
pub struct Tree<K, V> {
    /// The same rows as the input. Its node runs before its readers, and brings `forest` up to date.
    table: Table<K, V>,
    forest: Shared<Forest<K>>,
}

impl<K: Key, V: Value> Table<K, V> {
    /// Arranges the rows as a tree. `parent` gives the key of a row's parent, or `None` for a root.
    ///
    /// Siblings are in this table's order, so sort it first. See [`Tree`] for an example.
    #[track_caller]
    #[doc(alias = "transform_to_tree", alias = "hierarchy", alias = "outline")]
    pub fn tree(&self, parent: impl Fn(&K, &V) -> Option<K> + Send + 'static) -> Tree<K, V> {
        let (engine, forest) = (self.engine(), share(self.engine(), Forest::new()));
        let rule = Arrange { input: self.stage.clone(), parent, forest: forest.clone() };
        let table = Table::build(engine, self.node.trigger(), self.stage.with_same_values(engine, Shape::Same), rule);
        Tree { table, forest }
    }
}

/// Keeps a [`Forest`] up to date with a table, and passes the table's changes on.
struct Arrange<K, V, F> {
    input: Arc<Stage<K, V>>,
    parent: F,
    forest: Shared<Forest<K>>,
}

impl<K: Key, V: Value, F: Fn(&K, &V) -> Option<K>> Arrange<K, V, F> {
    /// Calls the user's function for a row's parent, and links the row to that parent.
    fn link(&self, forest: &Forest<K>, rows: &View<'_, K, V>, slot: Slot, when: When) {
        let (key, value) = rows.row(slot, when);
        let Some(wanted) = (self.parent)(key, value) else { return forest.set_root(slot) };
        // Most edits keep a row's parent, and comparing the two keys is quicker than looking one up.
        let old = forest.parents().get(slot, After).copied();
        if let Some(Parent::Row(old)) = old
            && *rows.keys.at(old) == wanted
            && rows.layout.contains(rows.core, old, when)
        {
            return;
        }
        match rows.find(&wanted, when) {
            Some(parent) => forest.set_child(slot, parent),
            None => forest.set_orphan(slot, wanted),
        }
    }
}

impl<K: Key, V: Value, F: Fn(&K, &V) -> Option<K> + Send + 'static> Rule for Arrange<K, V, F> {
    type Inputs = Input<()>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table tree";

    fn start(&mut self, core: &Core, table: &Input<()>, _: &Stage<K, V>) -> Option<()> {
        table.value(Before)?;
        let (rows, forest) = (self.input.view(core), self.forest.get(core));
        for slot in rows.layout.members(core, Before) {
            self.link(forest, &rows, slot, Before);
        }
        forest.update_detached();
        forest.settle(After);
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, V>) {
        let (rows, forest) = (self.input.view(core), self.forest.get(core));
        let changes = rows.layout.changes();
        for &change in changes.iter() {
            if !change.is {
                forest.remove(change.slot);
            } else if change.touched {
                self.link(forest, &rows, change.slot, After);
            }
            out.layout(core).record(change);
        }
        // Now relink the untouched children of the rows that were added or removed.
        for change in changes.iter().filter(|change| change.was != change.is) {
            let key = rows.keys.at(change.slot);
            if change.is { forest.adopt_orphans(change.slot, key) } else { forest.orphan_children(change.slot, key) }
        }
        forest.update_detached();
    }

    fn settle(&mut self, core: &Core, keep: When) {
        self.forest.get(core).settle(keep);
    }

    fn empty_trash(&mut self, core: &Core) {
        self.forest.get(core).empty_trash();
    }
}

impl<K, V> Clone for Tree<K, V> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), forest: self.forest.clone() }
    }
}

impl<K, V> fmt::Debug for Tree<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.node.as_any().describe("Tree", f)
    }
}
