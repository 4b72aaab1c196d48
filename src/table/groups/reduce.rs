//! Summaries of each group, or of a whole table, from which a row cannot be subtracted.

use std::{cell::RefCell, sync::Arc};

use super::{
    Groups, Index,
    summary::{load, write},
};
use crate::{
    Cell, Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
    graph::derive::kind,
    table::{
        Key, Table,
        node::{Rule, reader},
        stage::{Shared, Stage, View},
        storage::{Above, Bags, Column, Slot},
        subtotals::{self, Outdated, Subtotals},
    },
};

impl<K: Key, V: Value> Table<K, V> {
    /// Combines all rows into one value, such as a minimum, a maximum or a sum of floats. It is `None` while there are
    /// no rows.
    ///
    /// `of_row` gives each row's value, and `combine` joins two values. Values are combined in any order and grouping,
    /// so `combine` should be associative and commutative. Touching a row calls `of_row` once and `combine` O(log n)
    /// times, and updates the cell. If a row can be subtracted from the summary exactly, [`fold`](Self::fold) is
    /// cheaper.
    ///
    /// ```
    /// let (edit, bids) = seltzer::Graph::new().table_sink([("Ada", 31), ("Grace", 47)]);
    /// let highest = bids.reduce(|_, bid| *bid, |a, b| *a.max(b));
    ///
    /// edit.remove("Grace");
    /// assert_eq!(highest.sample(), Some(31));
    /// ```
    #[track_caller]
    #[doc(alias = "min", alias = "max", alias = "aggregate")]
    pub fn reduce<U: Value>(
        &self,
        of_row: impl Fn(&K, &V) -> U + Send + 'static,
        combine: impl Fn(&U, &U) -> U + Send + 'static,
    ) -> Cell<Option<U>> {
        let whole = self.group_by(|_, _| ()).reduce(of_row, combine);
        let stage = whole.stage.clone();
        reader(self.engine(), kind!("reduce"), whole.node.trigger(), move |core, table, when, _| {
            let rows = table.value(when).map(|()| stage.view(core))?;
            Some(rows.find(&(), when).map(|slot| rows.values.at(slot, when).clone()))
        })
    }
}

impl<G: Key + Ord, K: Key, V: Value> Groups<G, K, V> {
    /// Applies [`Table::reduce`] to each group. A group is touched when one of its rows is.
    ///
    /// ```
    /// let (edit, laps) = seltzer::Graph::new().table_sink([(1, ("Ada", 61)), (2, ("Alan", 64)), (3, ("Ada", 59))]);
    /// let best = laps.group_by(|_, (driver, _)| *driver).reduce(|_, (_, seconds)| *seconds, |a, b| *a.min(b));
    ///
    /// edit.remove(3);
    /// assert_eq!(best.sample(), [("Ada", 61), ("Alan", 64)]);
    /// ```
    #[track_caller]
    pub fn reduce<U: Value>(
        &self,
        of_row: impl Fn(&K, &V) -> U + Send + 'static,
        combine: impl Fn(&U, &U) -> U + Send + 'static,
    ) -> Table<G, U> {
        let summaries = Summaries {
            of_row,
            combine,
            members: Bags::default(),
            own: RefCell::default(),
            subtotals: Subtotals::default(),
            outdated: Outdated::default(),
        };
        let engine = self.table.engine();
        let input = self.table.stage.clone();
        let index = self.index.clone();
        Table::build(engine, self.table.node.trigger(), Stage::source(engine), Reduce { input, index, summaries })
    }
}

struct Reduce<G, K, V, U, F, C> {
    input: Arc<Stage<K, V>>,
    index: Shared<Index<G>>,
    summaries: Summaries<U, F, C>,
}

struct Summaries<U, F, C> {
    of_row: F,
    combine: C,
    /// The rows of each group, by the group's slot.
    members: Bags,
    /// What `of_row` has made of each row.
    own: RefCell<Column<U>>,
    subtotals: Subtotals<U>,
    outdated: Outdated,
}

impl<U: Value, F, C: Fn(&U, &U) -> U> Summaries<U, F, C> {
    /// Recomputes everything that is marked as outdated, and returns the groups whose summaries that affects.
    fn update<K, V>(&mut self, rows: &View<'_, K, V>, when: When) -> Vec<Slot>
    where
        F: Fn(&K, &V) -> U,
    {
        let (own, mut groups) = (self.own.get_mut(), Vec::new());
        self.outdated.for_each_upwards(|row, is_touched| {
            if is_touched {
                let (key, value) = rows.row(row, when);
                subtotals::write(own, row, when, Some((self.of_row)(key, value)));
            }
            self.subtotals.update(row, &self.members, when, own, &self.combine);
            if let Some(Above::Bag(group)) = self.members.above(row, After) {
                groups.push(group);
            }
        });
        self.outdated.clear();
        groups
    }

    fn of_group(&self, group: Slot) -> Option<U> {
        Some(self.subtotals.with(self.members.top(group, After)?, &self.own.borrow(), U::clone))
    }
}

impl<G: Key + Ord, K: Key, V: Value, U: Value, F, C> Rule for Reduce<G, K, V, U, F, C>
where
    F: Fn(&K, &V) -> U + Send + 'static,
    C: Fn(&U, &U) -> U + Send + 'static,
{
    type Inputs = Input<()>;
    type Key = G;
    type Value = U;
    const KIND: &'static str = "table reduce";

    fn start(&mut self, core: &Core, table: &Input<()>, out: &Stage<G, U>) -> Option<()> {
        table.value(Before)?;
        let rows = self.input.view(core);
        let grouping = &self.index.get(core).grouping;
        let summaries = &mut self.summaries;
        for row in rows.layout.members(core, Before) {
            summaries.members.insert(grouping.group_of(row, Before).expect("a row has no group"), row);
            mark(&mut summaries.outdated, &summaries.members, row, true);
        }
        summaries.members.settle(After);
        let groups = summaries.update(&rows, Before).into_iter();
        load(&out.store(core), &grouping.keys(), groups.filter_map(|group| Some((group, summaries.of_group(group)?))));
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<G, U>) {
        let rows = self.input.view(core);
        let grouping = &self.index.get(core).grouping;
        let summaries = &mut self.summaries;
        let changes = rows.layout.changes();
        for change in changes.iter().filter(|change| change.touched) {
            let [from, to] = [Before, After].map(|when| grouping.group_of(change.slot, when));
            if from != to && from.is_some() {
                summaries.members.remove(change.slot);
            }
            match to {
                Some(group) if from != to => summaries.members.insert(group, change.slot),
                Some(_) => {}
                None => {
                    summaries.own.get_mut().set(change.slot, None);
                    summaries.subtotals.remove(change.slot);
                }
            }
        }

        let Summaries { members, outdated, .. } = summaries;
        for change in changes.iter().filter(|change| change.touched && change.is) {
            mark(outdated, members, change.slot, true);
        }
        for row in members.relinked().filter(|row| members.above(*row, After).is_some()) {
            mark(outdated, members, row, false);
        }

        let (mut groups, store) = (summaries.update(&rows, After), out.store(core));
        groups.extend(summaries.members.with_new_tops().filter(|group| summaries.members.top(*group, After).is_none()));
        for group in groups {
            write(&store, grouping.keys().at(group), summaries.of_group(group));
        }
        store.record_changes();
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.summaries.members.settle(keep);
        self.summaries.own.get_mut().settle(keep);
        self.summaries.subtotals.settle(keep);
        self.summaries.outdated.clear();
    }

    fn empty_trash(&mut self, _: &Core) {
        Column::empty_trash(&self.summaries.own);
        self.summaries.subtotals.empty_trash();
    }
}

/// Marks a row and those above it in its group's bag.
fn mark(outdated: &mut Outdated, members: &Bags, row: Slot, is_touched: bool) {
    outdated.mark(row, is_touched, |row| match members.above(row, After)? {
        Above::Member(above) => Some((above, false)),
        Above::Bag(_) => None,
    });
}
