//! The rows of a tree that are not connected to a root.

use std::sync::Arc;

use super::{Tree, forest::Forest};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{After, Before},
    },
    table::{
        Key, Table,
        layout::{Change, Shape},
        node::Rule,
        stage::{Shared, Stage},
    },
};

impl<K: Key, V: Value> Tree<K, V> {
    /// The rows that are not connected to a root, in the table's order. They are the rows whose parent is missing, the
    /// rows in a cycle, and all their descendants. [`visible`](Self::visible) and [`roll_up`](Self::roll_up) leave them
    /// out.
    ///
    /// ```
    /// let (edit, comments) = seltzer::Graph::new().table_sink([(2, Some(1))]);
    /// let waiting = comments.tree(|_, reply_to| *reply_to).detached();
    /// assert_eq!(waiting.sample(), [(2, Some(1))]);
    ///
    /// edit.insert(1, None);
    /// assert_eq!(waiting.sample(), []);
    /// ```
    #[track_caller]
    #[doc(alias = "orphans")]
    pub fn detached(&self) -> Table<K, V> {
        let (engine, input) = (self.table.engine(), self.table.stage.clone());
        let stage = input.with_same_values(engine, Shape::Subset);
        Table::build(engine, self.table.node.trigger(), stage, Detached { input, forest: self.forest.clone() })
    }
}

struct Detached<K, V> {
    input: Arc<Stage<K, V>>,
    forest: Shared<Forest<K>>,
}

impl<K: Key, V: Value> Rule for Detached<K, V> {
    type Inputs = Input<()>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "tree detached";

    fn start(&mut self, core: &Core, tree: &Input<()>, out: &Stage<K, V>) -> Option<()> {
        tree.value(Before)?;
        let detached = self.forest.get(core).detached();
        for slot in self.input.layout(core).members(core, Before) {
            if detached.get(slot, Before).is_some() {
                out.layout(core).load(slot);
            }
        }
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, V>) {
        let input = self.input.layout(core);
        let out = out.layout(core);
        let detached = self.forest.get(core).detached();
        for change in input.changes().iter() {
            let [was, is] = [Before, After].map(|when| detached.get(change.slot, when).is_some());
            out.record(change.in_subset(was, is));
        }
        for (slot, before, after) in detached.written().filter(|(slot, ..)| input.change_of(*slot).is_none()) {
            out.record(Change::none(slot).in_subset(before.is_some(), after.is_some()));
        }
    }
}
