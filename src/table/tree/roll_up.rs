//! Summarizes each row of a tree together with its descendants.
//!
//! A row's summary combines what `of_row` makes of it with the [subtotal](crate::table::subtotals) of its children's
//! summaries. So a change travels up through the bag of its siblings to its parent, through that one's siblings to the
//! next, and so on, however many children each has.

use std::sync::Arc;

use super::{Tree, forest::Forest};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
    table::{
        Key, Table,
        layout::{Change, Shape},
        node::Rule,
        stage::{Shared, Stage},
        storage::{Above, Bags, Slot},
        subtotals::{Outdated, Subtotals, write},
    },
};

impl<K: Key, V: Value> Tree<K, V> {
    /// For each attached row, in the table's order, a summary of that row and all its descendants, such as the size of
    /// a folder or the number of open tasks in a project. The functions are those of [`reduce`](Table::reduce).
    ///
    /// Values are combined in any order and grouping. A row of the result is touched when that row or one of its
    /// descendants is touched, including a descendant that moves to another parent. `of_row` is then called for the row
    /// again.
    #[track_caller]
    #[doc(alias = "aggregate", alias = "subtree")]
    pub fn roll_up<U: Value>(
        &self,
        of_row: impl Fn(&K, &V) -> U + Send + 'static,
        combine: impl Fn(&U, &U) -> U + Send + 'static,
    ) -> Table<K, U> {
        let engine = self.table.engine();
        let rule = RollUp {
            input: self.table.stage.clone(),
            forest: self.forest.clone(),
            of_row,
            combine,
            subtotals: Subtotals::default(),
            outdated: Outdated::default(),
        };
        Table::build(engine, self.table.node.trigger(), self.table.stage.with_new_values(engine, Shape::Subset), rule)
    }
}

struct RollUp<K, V, U, F, C> {
    input: Arc<Stage<K, V>>,
    forest: Shared<Forest<K>>,
    of_row: F,
    combine: C,
    /// Here a row's own value is its summary, which is its value in the result.
    subtotals: Subtotals<U>,
    outdated: Outdated,
}

/// Marks an attached row and all that depends on it, up to its root.
fn mark(outdated: &mut Outdated, children: &Bags, when: When, row: Slot, is_summary_outdated: bool) {
    outdated.mark(row, is_summary_outdated, |row| match children.above(row, when)? {
        Above::Member(sibling) => Some((sibling, false)),
        Above::Bag(parent) => Some((parent, true)),
    });
}

impl<K: Key, V: Value, U: Value, F: Fn(&K, &V) -> U, C: Fn(&U, &U) -> U> RollUp<K, V, U, F, C> {
    /// Marks the summaries that the transaction outdates, and drops those of the rows that are removed or become
    /// detached.
    fn mark_changes(&mut self, core: &Core, out: &Stage<K, U>) {
        let forest = self.forest.get(core);
        let parents = forest.parents();
        let children = forest.children();
        let detached = forest.detached();
        let is_attached = |row| parents.get(row, After).is_some() && detached.get(row, After).is_none();

        let changes = self.input.layout(core).changes();
        let touched = changes.iter().filter(|change| change.touched).map(|change| change.slot);
        for row in touched.chain(detached.written().map(|(row, ..)| row)).chain(children.with_new_tops()) {
            if is_attached(row) {
                mark(&mut self.outdated, &children, After, row, true);
            } else {
                write(&mut out.values(core).borrow_mut(), row, After, None);
                self.subtotals.remove(row);
            }
        }
        for row in children.relinked().filter(|row| is_attached(*row)) {
            mark(&mut self.outdated, &children, After, row, false);
        }
    }

    /// Recomputes everything that is marked as outdated.
    fn update(&mut self, core: &Core, when: When, out: &Stage<K, U>) {
        let rows = self.input.view(core);
        let children = self.forest.get(core).children();
        let summaries = out.values(core);
        self.outdated.for_each_upwards(|row, is_summary_outdated| {
            if is_summary_outdated {
                let (key, value) = rows.row(row, when);
                let own = (self.of_row)(key, value);
                let summary = match children.top(row, when) {
                    Some(top) => self.subtotals.with(top, &summaries.borrow(), |below| (self.combine)(&own, below)),
                    None => own,
                };
                write(&mut summaries.borrow_mut(), row, when, Some(summary));
            }
            self.subtotals.update(row, &children, when, &summaries.borrow(), &self.combine);
        });
        self.outdated.clear();
    }
}

impl<K: Key, V: Value, U: Value, F, C> Rule for RollUp<K, V, U, F, C>
where
    F: Fn(&K, &V) -> U + Send + 'static,
    C: Fn(&U, &U) -> U + Send + 'static,
{
    type Inputs = Input<()>;
    type Key = K;
    type Value = U;
    const KIND: &'static str = "tree roll_up";

    fn start(&mut self, core: &Core, tree: &Input<()>, out: &Stage<K, U>) -> Option<()> {
        tree.value(Before)?;
        let forest = self.forest.get(core);
        let mut attached = self.input.layout(core).members(core, Before);
        attached.retain(|row| forest.detached().get(*row, Before).is_none());
        for &row in &attached {
            mark(&mut self.outdated, &forest.children(), Before, row, true);
        }
        self.update(core, Before, out);
        attached.into_iter().for_each(|row| out.layout(core).load(row));
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, U>) {
        self.mark_changes(core, out);
        self.update(core, After, out);

        let input = self.input.layout(core);
        let layout = out.layout(core);
        let summaries = out.values(core).borrow();
        for &change in input.changes().iter() {
            let [was, is] = [Before, After].map(|when| summaries.get(change.slot, when).is_some());
            layout.record(Change { touched: summaries.is_written(change.slot), ..change }.in_subset(was, is));
        }
        for (row, before, after) in summaries.written().filter(|(row, ..)| input.change_of(*row).is_none()) {
            layout.record(Change { touched: true, ..Change::none(row) }.in_subset(before.is_some(), after.is_some()));
        }
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.subtotals.settle(keep);
        self.outdated.clear();
    }

    fn empty_trash(&mut self, _: &Core) {
        self.subtotals.empty_trash();
    }
}
