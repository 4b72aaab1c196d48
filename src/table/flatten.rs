//! Tables whose values are cells or streams. Each such value is an input of one node, and is tagged with the slot of
//! its row.

use std::{panic::Location, sync::Arc};

use super::{
    Key, Table,
    layout::{Change, Shape},
    node::Rule,
    stage::{Stage, View},
    storage::Slot,
};
use crate::{
    Cell, Stream, Value,
    engine::{
        Core, Cx, Engine, Fire, Handle, Input, InputSet, Operator, Role,
        When::{self, After, Before},
        WireSet, Wiring, misuse,
    },
};

impl<K: Key, V: Value> Table<K, Cell<V>> {
    /// The same rows, each with the value of its cell. A row is touched when this table touches it, or when its cell
    /// changes.
    ///
    /// As in a [switch](Cell::switch), a row that is added gets the value that its cell has after that transaction.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (_, prices) = graph.table_sink([("tea", 200), ("cola", 300)]);
    /// let (set_discount, discount) = graph.cell_sink(0);
    /// let due = prices.per_row(move |_, price| price.lift(&discount, |price, off| price - off)).flatten();
    ///
    /// set_discount.send(50);
    /// assert_eq!(due.sample(), [("tea", 150), ("cola", 250)]);
    /// ```
    ///
    /// # Panics
    ///
    /// A transaction panics if it adds a cell of another graph, or a cell that depends on the result with no delay.
    #[track_caller]
    pub fn flatten(&self) -> Table<K, V> {
        let origin = Location::caller();
        let engine = self.engine();
        let role = Role::CELL | Role::SET_BEFORE_RUN;
        let (wires, stage) = ((self.node.trigger(), WireSet::new()), self.stage.with_new_values(engine, Shape::Same));
        let rule = Flatten { input: self.stage.clone(), unloaded: None };
        engine.transaction(|core| Table::build_at(core, origin, role, wires, Arc::new(stage), rule))
    }
}

impl<K: Key, E: Value> Table<K, Stream<E>> {
    /// A stream of the values that the rows' streams fire in one transaction, with their keys and in the order of the
    /// rows.
    ///
    /// Like a switch of streams, it reads the rows that the table had before the transaction. So the result may add and
    /// remove rows through a loop. In such a loop, a row's stream that depends on the table's own changes needs a
    /// delay, such as [`defer`](Stream::defer) or [`debounce`](Stream::debounce).
    ///
    /// In this example, each notification removes itself after three seconds.
    ///
    /// ```
    /// use seltzer::{EventLoop, Graph, table::Edit};
    /// use std::time::Duration;
    ///
    /// let main = EventLoop::with_virtual_time();
    /// let graph = Graph::on(&main);
    /// let (show, shown) = graph.stream_sink::<(u32, &str)>();
    /// let toasts = graph.transaction(|| {
    ///     let (edits_loop, edits) = graph.forward_stream::<Edit<u32, &str>>();
    ///     let toasts = edits.to_table([]);
    ///     let expired = toasts.per_row(|_, text| text.values().debounce(Duration::from_secs(3))).merge_rows();
    ///     let removals = expired.map(|rows| rows.iter().fold(Edit::new(), |edit, (id, _)| edit.remove(*id)));
    ///     let additions = shown.map(|(id, text)| Edit::new().insert(*id, *text));
    ///     edits_loop.close(&removals.merge(&additions, |a, b| a.clone().then(b.clone())));
    ///     toasts
    /// });
    ///
    /// show.send((1, "Saved"));
    /// main.advance(Duration::from_secs(2));
    /// show.send((2, "Sent"));
    /// main.advance(Duration::from_secs(1));
    /// assert_eq!(toasts.sample(), [(2, "Sent")]);
    /// ```
    ///
    /// # Panics
    ///
    /// A transaction panics if it adds a stream of another graph, or a stream that depends on the result with no delay.
    #[track_caller]
    pub fn merge_rows(&self) -> Stream<Vec<(K, E)>> {
        let operator = MergeRows { input: self.stage.clone(), engine: self.engine().share() };
        Stream(self.engine().add(Role::SET_AT_END, (self.node.wire(Wiring::Late), WireSet::new()), operator))
    }
}

/// Implements [`Operator::rewire`]: updates `set` so that it holds the node of each row.
pub(super) fn rewire<K, V, T>(
    rows: &View<'_, K, V>,
    (table, set): &(Input<()>, InputSet<T>),
    when: When,
    node: fn(&V) -> &Handle<T>,
) -> bool {
    let insert = |slot: Slot| set.insert(slot as usize, node(rows.values.at(slot, when)));
    match when {
        _ if table.value(Before).is_none() => return false,
        Before => rows.layout.members(rows.core, Before).into_iter().for_each(insert),
        After => {
            for change in rows.layout.changes().iter().filter(|change| change.touched) {
                if change.is { insert(change.slot) } else { set.remove(change.slot as usize) }
            }
        }
    }
    true
}

struct Flatten<K, V> {
    input: Arc<Stage<K, Cell<V>>>,
    /// While the node starts, these rows have not been loaded yet. Their cells may depend on an open loop.
    unloaded: Option<Vec<Slot>>,
}

impl<K: Key, V: Value> Rule for Flatten<K, V> {
    type Inputs = (Input<()>, InputSet<V>);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table flatten";

    fn rewire(&mut self, core: &Core, inputs: &Self::Inputs, when: When) -> bool {
        rewire(&self.input.view(core), inputs, when, |cell| &cell.0)
    }

    fn start(&mut self, core: &Core, (_, cells): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        let unloaded = self.unloaded.get_or_insert_with(|| self.input.layout(core).members(core, Before));
        while let Some(&slot) = unloaded.last() {
            let value = cells.value(slot as usize, Before)?.clone();
            out.values(core).borrow_mut().load(slot, value);
            unloaded.pop();
        }
        self.unloaded = None;
        Some(())
    }

    fn run(&mut self, core: &Core, (_, cells): &Self::Inputs, out: &Stage<K, V>) {
        let (input, layout, values) = (self.input.layout(core), out.layout(core), out.values(core));
        for (tag, value) in cells.fired() {
            let (slot, value) = (tag as Slot, value.clone());
            values.borrow_mut().set(slot, Some(value));
            if input.change_of(slot).is_none() {
                layout.record(Change { touched: true, ..Change::none(slot) });
            }
        }
        for &change in input.changes().iter() {
            let has_changed = values.borrow().is_written(change.slot);
            if change.touched && !has_changed {
                let value =
                    change.is.then(|| cells.value(change.slot as usize, After).unwrap_or_else(|| no_value()).clone());
                values.borrow_mut().set(change.slot, value);
            }
            layout.record(Change { touched: change.touched || has_changed, ..change });
        }
    }
}

#[cold]
fn no_value() -> ! {
    misuse("`flatten` cannot read the cell in a row, because a function panicked while that cell was built")
}

struct MergeRows<K, E> {
    input: Arc<Stage<K, Stream<E>>>,
    engine: Arc<Engine>,
}

impl<K: Key, E: Value> Operator for MergeRows<K, E> {
    type Inputs = (Input<()>, InputSet<E>);
    type Output = Vec<(K, E)>;
    const KIND: &'static str = "merge_rows";

    fn rewire(&mut self, inputs: &Self::Inputs, when: When) -> bool {
        self.engine.enter(|core| rewire(&self.input.view(core), inputs, when, |stream| &stream.0))
    }

    fn run<'a>(&mut self, (_, streams): &'a Self::Inputs, cx: Cx<'a, Self::Output>) -> Fire<'a, Self::Output> {
        let (rows, mut fired) = (self.input.view(cx.core()), streams.fired());
        rows.layout.wider_order(cx.core()).sort_by_slot(&mut fired, Before, |(tag, _)| *tag as Slot);
        let event = |(tag, event): (usize, &E)| (rows.keys.at(tag as Slot).clone(), event.clone());
        Fire::value((!fired.is_empty()).then(|| fired.into_iter().map(event).collect()))
    }
}
