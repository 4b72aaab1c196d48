//! Where a table's diffs leave a graph.

use std::{cell::RefCell, mem, sync::Arc};

use super::{
    Diff, Key, Table,
    backlog::{Backlog, Receiver},
    diff::{Differ, Step},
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
    /// Calls `f` with one [`Diff::Reset`] of the rows, and then once for each step, as
    /// [`Stream::listen`](crate::Stream::listen) does. Applying the diffs in order gives the table.
    ///
    /// Diffs are not a stream, since dropping one would corrupt the rest. Inside a transaction or a listener, the first
    /// call comes once that has ended. If `f` panics, it may have applied only some of its diffs, so its next call is a
    /// reset.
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
                    // It stays set if `f` panics.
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

    /// As [`listen`](Self::listen), but on the loop's thread, so `f` may hold `Rc`s and widgets.
    ///
    /// Steps that the loop has not yet seen come as one call, with only their net effect, and as none if they have
    /// none. It shows the same instant as the graph's other listeners of
    /// [this kind](crate::Cell::listen_latest_on). It keeps a copy of the rows that it has shown, so give it a window.
    /// If `f` panics, or a key or a value does while that copy is brought up to date, the next step brings a reset.
    #[track_caller]
    pub fn listen_latest_on(&self, event_loop: &EventLoop, mut f: impl FnMut(&[Diff<K, V>]) + 'static) -> Listener {
        let (node, diffs) = self.diffs(false);
        let (stage, mut is_first, mut receiver) = (self.stage.clone(), true, Receiver::new());
        let needs_rows = receiver.needs_rows.clone();
        let latest = Latest::new(self.engine(), event_loop, move |backlog: Backlog<K, V>| {
            receiver.receive(backlog, &mut f);
        });
        Listener::latest(&node, latest, move |core, backlog, ()| {
            backlog.add(&mut diffs.get(core).borrow_mut(), &stage.view(core), is_first || needs_rows.get());
            is_first = false;
        })
    }

    /// A cell that steps when the table does, and the diffs of that step until the instant is over.
    #[track_caller]
    fn diffs(&self, may_reset: bool) -> (Handle<()>, SharedDiffs<K, V>) {
        let diffs = share(self.engine(), RefCell::default());
        let operator = Diffs { stage: self.stage.clone(), may_reset, differ: Differ::default(), diffs: diffs.clone() };
        (self.engine().add(Role::CELL, self.node.trigger(), operator), diffs)
    }
}

type SharedDiffs<K, V> = Shared<RefCell<Vec<Diff<K, V>>>>;

/// Diffs are worked out during propagation, while the old positions are still known.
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
        cx.watch_instant();
        let (rows, diffs) = (self.stage.view(cx.core()), &mut *self.diffs.get(cx.core()).borrow_mut());
        let (changes, order) = (rows.layout.changes(), rows.layout.order(cx.core(), After));
        self.differ.diff(
            &Step { changes: &changes, order, keys: &rows.keys, values: &rows.values },
            self.may_reset,
            diffs,
        );
        Fire::value((!diffs.is_empty()).then_some(()))
    }

    fn finish(&mut self, core: &Core, _: bool) {
        drop_unborrowed(self.diffs.get(core), |diffs| diffs);
    }
}
