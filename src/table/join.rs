//! Joins each row with the row of another table that it refers to.

use std::sync::Arc;

use super::{
    Key, Table,
    layout::{Change, Shape},
    node::Rule,
    stage::{Stage, View},
    storage::{Grouping, Journal, Slot},
};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
};

impl<K: Key, V: Value> Table<K, V> {
    /// Looks up a row of `other` for each row, like a left join. `refers_to` returns the key to look up. `f` makes the
    /// new value, and receives `None` if there is no such row.
    ///
    /// A row is touched when this table touches it, or when the row that it refers to is touched.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (edit_people, people) = graph.table_sink([(1, "Ada")]);
    /// let (_, mails) = graph.table_sink([("Hello", 1), ("Offer", 2)]);
    /// let senders = mails.join(&people, |_, sender| Some(*sender), |_, _, name| name.copied().unwrap_or("unknown"));
    ///
    /// edit_people.insert(1, "Ada L.");
    /// assert_eq!(senders.sample(), [("Hello", "Ada L."), ("Offer", "unknown")]);
    /// ```
    #[track_caller]
    #[doc(alias = "left_join")]
    pub fn join<J: Key, W: Value, U: Value>(
        &self,
        other: &Table<J, W>,
        refers_to: impl Fn(&K, &V) -> Option<J> + Send + 'static,
        f: impl Fn(&K, &V, Option<&W>) -> U + Send + 'static,
    ) -> Table<K, U> {
        let stage = self.stage.with_new_values(self.engine(), Shape::Same);
        let (left, right) = (self.stage.clone(), other.stage.clone());
        let rule = Join { left, right, refers_to, f, referrers: Grouping::default(), affected: Journal::default() };
        Table::build(self.engine(), (self.node.trigger(), other.node.trigger()), stage, rule)
    }
}

struct Join<K, V, J, W, R, F> {
    left: Arc<Stage<K, V>>,
    right: Arc<Stage<J, W>>,
    refers_to: R,
    f: F,
    /// The rows on the left, by the key that they refer to.
    referrers: Grouping<J>,
    /// The left rows that refer to a right row which this transaction touches. Each has the slot of that right row,
    /// unless it was removed.
    affected: Journal<Option<Slot>>,
}

impl<K: Key, V: Value, J: Key, W: Value, U: Value, R, F> Join<K, V, J, W, R, F>
where
    R: Fn(&K, &V) -> Option<J>,
    F: Fn(&K, &V, Option<&W>) -> U,
{
    /// The key that a row refers to, and its joined value.
    fn look_up(&self, (key, value): (&K, &V), right: &View<'_, J, W>, when: When) -> (Option<J>, U) {
        let wanted = (self.refers_to)(key, value);
        let found = wanted.as_ref().and_then(|wanted| right.find(wanted, when));
        (wanted, (self.f)(key, value, found.map(|slot| right.values.at(slot, when))))
    }
}

impl<K: Key, V: Value, J: Key, W: Value, U: Value, R, F> Rule for Join<K, V, J, W, R, F>
where
    R: Fn(&K, &V) -> Option<J> + Send + 'static,
    F: Fn(&K, &V, Option<&W>) -> U + Send + 'static,
{
    type Inputs = (Input<()>, Input<()>);
    type Key = K;
    type Value = U;
    const KIND: &'static str = "table join";

    fn start(&mut self, core: &Core, (left, right): &Self::Inputs, out: &Stage<K, U>) -> Option<()> {
        left.value(Before).and(right.value(Before))?;
        let (left, right, values) = (self.left.view(core), self.right.view(core), out.values(core));
        for slot in left.layout.members(core, Before) {
            let (wanted, value) = self.look_up(left.row(slot, Before), &right, Before);
            values.borrow_mut().load(slot, value);
            if let Some(wanted) = wanted {
                self.referrers.load(slot, wanted);
            }
        }
        // Build the index now, so that the first edit of the right table does not have to.
        self.referrers.list_members(|| left.layout.members(core, Before));
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Self::Inputs, out: &Stage<K, U>) {
        let (left, right, layout, values) =
            (self.left.view(core), self.right.view(core), out.layout(core), out.values(core));
        for change in right.layout.changes().iter().filter(|change| change.touched) {
            let Some(group) = self.referrers.keys().find(right.keys.at(change.slot)) else { continue };
            self.referrers.each_member(group, |row| self.affected.push(row, change.is.then_some(change.slot)));
        }
        for &change in left.layout.changes().iter() {
            if change.touched {
                let (wanted, value) =
                    change.is.then(|| self.look_up(left.row(change.slot, After), &right, After)).unzip();
                values.borrow_mut().set(change.slot, value);
                self.referrers.assign(change.slot, wanted.flatten());
            }
            layout.record(Change { touched: change.touched || self.affected.get(change.slot).is_some(), ..change });
        }
        for &(slot, found) in self.affected.entries() {
            let change = left.layout.change_of(slot);
            if !change.is_some_and(|change| change.touched) {
                let (key, value) = left.row(slot, After);
                let value = (self.f)(key, value, found.map(|slot| right.values.at(slot, After)));
                values.borrow_mut().set(slot, Some(value));
            }
            if change.is_none() {
                layout.record(Change { touched: true, ..Change::none(slot) });
            }
        }
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.affected.clear();
        self.referrers.settle(keep);
    }

    fn empty_trash(&mut self, _: &Core) {
        self.referrers.empty_trash();
    }
}
