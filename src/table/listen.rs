//! Listeners that receive a table's changes as diffs.

use std::{cell::RefCell, mem, sync::Arc};

use super::{
    Diff, Key, Table,
    backlog::{Backlog, Receiver},
    diff::{Differ, TableChange},
    stage::{Shared, Stage, share},
    storage::drop_unborrowed,
};
use crate::{
    EventLoop, Listener, Value,
    engine::{
        Core, Cx, Fire, Handle, Input, Operator, Role,
        When::{After, Before},
    },
    graph::latest::Latest,
};

impl<K: Key, V: Value> Table<K, V> {
    /// Calls `f` with a [`Diff::Reset`] of the current rows, and then once for each transaction that changes the table.
    /// It is called at the same point as the callback of [`Stream::listen`](crate::Stream::listen). Applying the diffs
    /// in order to a list gives the rows of the table.
    ///
    /// Diffs are not offered as a stream, because dropping one would make all later ones wrong. If you call this inside
    /// a transaction or a listener, `f` is first called after that has ended. If `f` panics, it may have applied only
    /// some of its diffs, so its next call is a reset.
    ///
    /// ```
    /// use seltzer::{Graph, table::Diff};
    ///
    /// let (edit, scores) = Graph::new().table_sink([("Ada", 1), ("Grace", 2)]);
    /// let (log, logged) = std::sync::mpsc::channel();
    /// let _shown = scores.sort_by_key(|_, score| *score).listen(move |diffs| log.send(diffs.to_vec()).unwrap());
    ///
    /// edit.insert("Ada", 3);
    /// assert_eq!(
    ///     logged.try_iter().last().unwrap(),
    ///     [Diff::Move { from: 0, to: 1, key: "Ada" }, Diff::Update { at: 1, key: "Ada", value: 3 }]
    /// );
    /// ```
    #[track_caller]
    #[doc(alias = "subscribe")]
    pub fn listen(&self, mut f: impl FnMut(&[Diff<K, V>]) + Send + 'static) -> Listener {
        let (node, diffs) = self.diffs(true);
        let (stage, mut needs_reset) = (self.stage.clone(), true);
        Listener::new(&node, {
            let engine = self.engine().share();
            move |()| {
                engine.enter(|core| {
                    // The flag stays set if `f` panics.
                    if mem::replace(&mut needs_reset, true) {
                        f(&[Diff::Reset(stage.view(core).cloned(Before).collect())]);
                    } else {
                        let diffs = diffs.get(core).borrow();
                        if !diffs.is_empty() {
                            f(&diffs);
                        }
                    }
                    needs_reset = false;
                });
            }
        })
    }

    /// Like [`listen`](Self::listen), but `f` runs on the loop's thread, so it may hold `Rc`s and widgets.
    ///
    /// If the table changes several times before the loop runs, `f` is called once with the net effect, or not at all
    /// if the changes cancel out. It sees the state after the same transaction as the graph's other listeners of
    /// [this kind](crate::Cell::listen_latest_on).
    ///
    /// The listener stores a copy of the rows that it has shown, so use it on a [`window`](Self::window) of a long
    /// table. If `f` panics, or the code of a key or a value panics while that copy is updated, the next change brings
    /// a reset.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, table::Diff};
    /// use std::{cell::RefCell, rc::Rc};
    ///
    /// struct Label(String);
    ///
    /// let ui = EventLoop::new();
    /// let (edit, jobs) = Graph::on(&ui).table_sink([("copy", 0), ("scan", 50)]);
    /// let list_box = Rc::new(RefCell::new(Vec::new()));
    /// let children = list_box.clone();
    /// let _shown = jobs.sort_by_key(|_, done| *done).listen_latest_on(&ui, move |diffs| {
    ///     let (mut children, text) = (children.borrow_mut(), |job, done| format!("{job}: {done}%"));
    ///     for diff in diffs {
    ///         match *diff {
    ///             Diff::Reset(ref rows) => *children = rows.iter().map(|&(job, done)| Label(text(job, done))).collect(),
    ///             Diff::Insert { at, key, value } => children.insert(at, Label(text(key, value))),
    ///             Diff::Update { at, key, value } => children[at].0 = text(key, value),
    ///             Diff::Remove { at, .. } => drop(children.remove(at)),
    ///             Diff::Move { from, to, .. } => {
    ///                 let child = children.remove(from);
    ///                 children.insert(to, child);
    ///             }
    ///         }
    ///     }
    /// });
    ///
    /// ui.run_until_stalled();
    /// (1..=80).for_each(|done| edit.insert("copy", done));
    /// ui.run_until_stalled(); // One move and one update.
    /// assert!(list_box.borrow().iter().map(|label| &label.0).eq(["scan: 50%", "copy: 80%"]));
    /// ```
    #[track_caller]
    pub fn listen_latest_on(&self, event_loop: &EventLoop, mut f: impl FnMut(&[Diff<K, V>]) + 'static) -> Listener {
        let (node, diffs) = self.diffs(false);
        let stage = self.stage.clone();
        let mut is_first = true;
        let mut receiver = Receiver::new();
        let needs_rows = receiver.needs_rows.clone();
        let latest = Latest::new(self.engine(), event_loop, move |backlog: Backlog<K, V>| {
            receiver.receive(backlog, &mut f);
        });
        Listener::latest(&node, latest, move |core, backlog, ()| {
            backlog.add(&mut diffs.get(core).borrow_mut(), &stage.view(core), is_first || needs_rows.get());
            is_first = false;
        })
    }

    /// Builds a cell that changes when the table does. The list holds the diffs of that change until the transaction
    /// ends.
    #[track_caller]
    fn diffs(&self, may_reset: bool) -> (Handle<()>, SharedDiffs<K, V>) {
        let diffs = share(self.engine(), RefCell::default());
        let operator = Diffs { stage: self.stage.clone(), may_reset, differ: Differ::default(), diffs: diffs.clone() };
        (self.engine().add(Role::CELL, self.node.trigger(), operator), diffs)
    }
}

type SharedDiffs<K, V> = Shared<RefCell<Vec<Diff<K, V>>>>;

/// The node that computes diffs. It runs during propagation, while the old positions are still known.
struct Diffs<K, V> {
    stage: Arc<Stage<K, V>>,
    may_reset: bool,
    differ: Differ,
    diffs: SharedDiffs<K, V>,
}

impl<K: Key, V: Value> Operator for Diffs<K, V> {
    type Inputs = Input<()>;
    type Output = ();
    const KIND: &'static str = "diffs";

    fn first(&mut self, table: &Input<()>) -> Option<()> {
        table.value(Before).copied()
    }

    fn run<'a>(&mut self, _: &'a Input<()>, cx: Cx<'a, ()>) -> Fire<'a, ()> {
        cx.watch_transaction();
        let (rows, diffs) = (self.stage.view(cx.core()), &mut *self.diffs.get(cx.core()).borrow_mut());
        let (changes, order) = (rows.layout.changes(), rows.layout.order(cx.core(), After));
        self.differ.diff(
            &TableChange {
                changes: &changes,
                positions: &rows.layout.positions(),
                order,
                keys: &rows.keys,
                values: &rows.values,
            },
            self.may_reset,
            diffs,
        );
        Fire::value((!diffs.is_empty()).then_some(()))
    }

    fn finish(&mut self, core: &Core, _: bool) {
        drop_unborrowed(self.diffs.get(core), |diffs| diffs);
    }
}
