//! Makes any number of rows from each row.

use std::{borrow::Cow, cell::RefCell, marker::PhantomData, sync::Arc};

use smallvec::SmallVec;

use super::{
    Key, Table,
    layout::Change,
    node::Rule,
    placement::Placement,
    stage::Stage,
    storage::{Column, Slot},
};
use crate::{
    Value,
    engine::{
        Core, Input,
        When::{self, After, Before},
    },
};

impl<K: Key, V: Value> Table<K, V> {
    /// The rows that `f` returns for each row, in order. A row's key is the pair of the key that it came from and its
    /// own.
    ///
    /// If `f` returns a key twice, that row has its first position and its last value. When a row of this table is
    /// touched, so are all the rows made from it. Add [`dedup`](Self::dedup) to leave those that stay equal untouched.
    ///
    /// ```
    /// let (edit, posts) = seltzer::Graph::new().table_sink([(1, vec!["rust", "ui"]), (2, vec!["rust"])]);
    /// let tags = posts.flat_map(|_, tags| tags.iter().map(|tag| (*tag, ())).collect());
    /// let uses = tags.group_by(|(_post, tag), ()| *tag).count();
    ///
    /// edit.insert(2, vec!["ui", "web"]);
    /// assert_eq!(uses.sample(), [("rust", 1), ("ui", 2), ("web", 1)]);
    /// ```
    #[track_caller]
    #[doc(alias = "transform_many", alias = "select_many", alias = "unnest")]
    pub fn flat_map<J: Key, U: Value>(&self, f: impl Fn(&K, &V) -> Vec<(J, U)> + Send + 'static) -> Table<(K, J), U> {
        let rule = FlatMap {
            input: self.stage.clone(),
            f,
            made: RefCell::default(),
            placement: Placement::default(),
            types: PhantomData,
        };
        Table::build(self.engine(), self.node.trigger(), Stage::source(self.engine()), rule)
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Origin {
    row: Slot,
    /// The position in the list that the function made of `row`.
    index: usize,
}

type Slots = SmallVec<[Slot; 4]>;

struct FlatMap<K, V, J, U, F> {
    input: Arc<Stage<K, V>>,
    f: F,
    /// For each row of the input, the rows of the result that are made of it.
    made: RefCell<Column<Slots>>,
    placement: Placement<Origin>,
    types: PhantomData<fn(J, U)>,
}

impl<K: Key, V: Value, J: Key, U: Value, F> Rule for FlatMap<K, V, J, U, F>
where
    F: Fn(&K, &V) -> Vec<(J, U)> + Send + 'static,
{
    type Inputs = Input<()>;
    type Key = (K, J);
    type Value = U;
    const KIND: &'static str = "table flat_map";

    fn start(&mut self, core: &Core, table: &Input<()>, out: &Stage<(K, J), U>) -> Option<()> {
        table.value(Before)?;
        let (rows, store) = (self.input.view(core), out.store(core));
        for row in rows.layout.list(core, Before) {
            let (key, value) = rows.row(row, Before);
            let mut made = Slots::new();
            for (index, (inner, value)) in (self.f)(key, value).into_iter().enumerate() {
                made.extend(self.placement.load(&store, (key.clone(), inner), value, Origin { row, index }));
            }
            self.made.get_mut().load(row, made);
        }
        self.placement.finish_loading(&store);
        Some(())
    }

    fn run(&mut self, core: &Core, _: &Input<()>, out: &Stage<(K, J), U>) {
        let rows = self.input.view(core);
        let store = out.store(core);
        let made = self.made.get_mut();
        for &Change { slot: row, is, touched, moved, .. } in rows.layout.changes().iter() {
            if !touched {
                made.at(row, After).iter().for_each(|slot| self.placement.place_again(&store, *slot));
                continue;
            }
            let mut new = Slots::new();
            if is {
                let (key, value) = rows.row(row, After);
                for (index, (inner, value)) in (self.f)(key, value).into_iter().enumerate() {
                    let key = Cow::Owned((key.clone(), inner));
                    new.extend(self.placement.write(&store, key, value, Origin { row, index }, moved));
                }
            }
            for &slot in made.get(row, After).into_iter().flatten() {
                self.placement.remove_unless_written(&store, slot);
            }
            made.set(row, is.then_some(new));
        }
        let order = rows.layout.wider_order(core);
        self.placement
            .finish(&store, |a, b| if a.row == b.row { a.index.cmp(&b.index) } else { order.compare(a.row, b.row) });
    }

    fn settle(&mut self, _: &Core, keep: When) {
        self.made.get_mut().settle(keep);
        self.placement.settle(keep);
    }

    fn empty_trash(&mut self, _: &Core) {
        Column::empty_trash(&self.made);
    }
}
