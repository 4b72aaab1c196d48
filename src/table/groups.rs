//! Grouping rows, and the table of one group's rows.

mod reduce;
mod summary;

use std::{
    cell::{Ref, RefCell},
    fmt,
    panic::Location,
    sync::Arc,
};

use super::{
    Key, Table,
    layout::{Change, Layout, Shape},
    node::Rule,
    routes::Router,
    stage::{Shared, Stage, share},
    storage::{Grouping, Slot, recycle},
};
use crate::{
    Value,
    engine::{
        Core, Input, Role, Route,
        When::{self, After, Before},
    },
    graph::derive::kind,
};

/// A table's rows, divided into groups. Made by [`Table::group_by`].
///
/// The tables that [`count`](Self::count), [`fold`](Self::fold) and [`reduce`](Self::reduce) return have one row for
/// each group that is not empty, in ascending order of the groups.
///
/// ```
/// let (edit, mails) = seltzer::Graph::new().table_sink([(1, "work"), (2, "home"), (3, "work")]);
/// let folders = mails.group_by(|_, folder| *folder);
/// let (sizes, work) = (folders.count(), folders.get("work"));
///
/// edit.insert(2, "work");
/// assert_eq!(sizes.sample(), [("work", 3)]);
/// assert_eq!(work.count().sample(), 3);
/// ```
#[must_use = "groups do nothing until a table is derived from them"]
pub struct Groups<G, K, V> {
    /// The same rows as the input. Its node runs before its readers, and brings `index` up to date.
    table: Table<K, V>,
    index: Shared<Index<G>>,
    router: Router,
}

struct Index<G> {
    grouping: Grouping<G>,
    /// The transaction's changes as each group sees them, sorted by group. The list is made when it is first needed.
    by_group: RefCell<Vec<(Slot, Change)>>,
}

impl<G: Key> Index<G> {
    fn changes(&self, layout: &Layout) -> Ref<'_, [(Slot, Change)]> {
        if self.by_group.borrow().is_empty() {
            let by_group = &mut *self.by_group.borrow_mut();
            for &change in layout.changes().iter() {
                let [from, to] = [Before, After].map(|when| self.grouping.group_of(change.slot, when));
                by_group.extend(from.map(|group| (group, change.in_subset(true, from == to))));
                by_group.extend(to.filter(|_| from != to).map(|group| (group, change.in_subset(false, true))));
            }
            by_group.sort_by_key(|(group, _)| *group);
        }
        Ref::map(self.by_group.borrow(), Vec::as_slice)
    }
}

impl<K: Key, V: Value> Table<K, V> {
    /// Puts each row in the group that the function returns for it.
    ///
    /// To show a list in sections, use [`per_row`](Self::per_row) to give each group a table of its own, for as long as
    /// the group has rows:
    ///
    /// ```
    /// use seltzer::Graph;
    ///
    /// let (edit, tasks) = Graph::new().table_sink([("wash", "today"), ("read", "later"), ("cook", "today")]);
    /// let days = tasks.group_by(|_, day| *day);
    /// let sections = days.count().per_row(move |day, count| (count, days.get(*day)));
    ///
    /// edit.insert("read", "today");
    /// let sections = sections.sample();
    /// let (day, (count, tasks)) = &sections[0];
    /// assert_eq!((sections.len(), *day, count.sample(), tasks.sample()[1].0), (1, "today", 3, "read"));
    /// ```
    #[track_caller]
    #[doc(alias = "partition", alias = "sections")]
    pub fn group_by<G: Key + Ord>(&self, group: impl Fn(&K, &V) -> G + Send + 'static) -> Groups<G, K, V> {
        let (origin, engine) = (Location::caller(), self.engine());
        let index = share(engine, Index { grouping: Grouping::default(), by_group: RefCell::default() });
        let rule = GroupBy { input: self.stage.clone(), group, index: index.clone() };
        engine.transaction(|core| {
            let stage = Arc::new(self.stage.with_same_values(engine, Shape::Same));
            let table = Table::build_at(core, origin, Role::CELL, self.node.trigger(), stage.clone(), rule);
            let known = index.clone();
            let router = Router::new(core, origin, kind!("rows by group"), &table.node, move |core, readers| {
                let index = known.get(core);
                let changes = index.changes(stage.layout(core));
                let groups = changes.chunk_by(|a, b| a.0 == b.0).map(|changes| changes[0].0);
                readers.wake(core, groups.map(|group| index.grouping.keys().hash_at(group)));
            });
            Groups { table, index, router }
        })
    }
}

impl<G: Key + Ord, K: Key, V: Value> Groups<G, K, V> {
    /// The rows of one group, in the order of the table. The result may be empty. Edits of other groups cost it
    /// nothing.
    #[track_caller]
    pub fn get(&self, group: G) -> Table<K, V> {
        let (origin, engine) = (Location::caller(), self.table.engine());
        engine.transaction(|core| {
            let hash = self.index.get(core).grouping.keys().hash(&group);
            let (input, index) = (self.table.stage.clone(), self.index.clone());
            let make = |node| (OneGroup { input, index, group, hash, _route: self.router.routes.add(hash, &node) }, ());
            let stage = Arc::new(self.table.stage.with_same_values(engine, Shape::Subset));
            Table::build_stateful(core, origin, Role::CELL, self.router.node.trigger(), stage, make).0
        })
    }
}

struct GroupBy<G, K, V, F> {
    input: Arc<Stage<K, V>>,
    group: F,
    index: Shared<Index<G>>,
}

impl<G: Key, K: Key, V: Value, F: Fn(&K, &V) -> G + Send + 'static> Rule for GroupBy<G, K, V, F> {
    type Inputs = Input<()>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table group_by";

    fn start(&mut self, core: &Core, table: &Input<()>, _: &Stage<K, V>) -> Option<()> {
        let (rows, grouping) = (table.value(Before).map(|()| self.input.view(core))?, &self.index.get(core).grouping);
        for slot in rows.layout.members(core, Before) {
            let (key, value) = rows.row(slot, Before);
            grouping.load(slot, (self.group)(key, value));
        }
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, V>) {
        let (rows, grouping) = (self.input.view(core), &self.index.get(core).grouping);
        for &change @ Change { slot, is, touched, .. } in rows.layout.changes().iter() {
            if touched {
                grouping.assign(slot, is.then(|| (self.group)(rows.keys.at(slot), rows.values.at(slot, After))));
            }
            out.layout(core).record(change);
        }
    }

    fn settle(&mut self, core: &Core, keep: When) {
        recycle(&mut self.index.get(core).by_group.borrow_mut());
        self.index.get(core).grouping.settle(keep);
    }

    fn empty_trash(&mut self, core: &Core) {
        self.index.get(core).grouping.empty_trash();
    }
}

struct OneGroup<G, K, V> {
    input: Arc<Stage<K, V>>,
    index: Shared<Index<G>>,
    group: G,
    hash: u32,
    _route: Route,
}

impl<G: Key, K: Key, V: Value> Rule for OneGroup<G, K, V> {
    type Inputs = Input<()>;
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table group";

    fn start(&mut self, core: &Core, router: &Input<()>, out: &Stage<K, V>) -> Option<()> {
        let grouping = router.value(Before).map(|()| &self.index.get(core).grouping)?;
        grouping.list_members(|| self.input.layout(core).members(core, Before));
        let group = grouping.keys().find_hashed(self.hash, &self.group);
        if let Some(group) = group {
            grouping.each_member(group, |slot| out.layout(core).load(slot));
        }
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<K, V>) {
        let index = self.index.get(core);
        let Some(group) = index.grouping.keys().find_hashed(self.hash, &self.group) else { return };
        let changes = index.changes(self.input.layout(core));
        let own =
            changes[changes.partition_point(|entry| entry.0 < group)..].iter().take_while(|entry| entry.0 == group);
        own.for_each(|(_, change)| out.layout(core).record(*change));
    }
}

impl<G, K, V> Clone for Groups<G, K, V> {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), index: self.index.clone(), router: self.router.clone() }
    }
}

impl<G, K, V> fmt::Debug for Groups<G, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table.node.as_any().describe("Groups", f)
    }
}
