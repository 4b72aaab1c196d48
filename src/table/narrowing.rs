//! A filter that skips rows when its query changes, because the user has said which queries narrow which.

use std::{fmt::Debug, panic::Location, sync::Arc};

use super::{
    Key, Table,
    filter::{filter_changes, load_filtered},
    layout::{Layout, Shape},
    node::{Rule, Setting},
    stage::Stage,
    storage::{Slot, SlotSet},
};
use crate::{
    Cell, Value,
    engine::{
        Core, Input,
        When::{After, Before},
        misuse,
    },
    graph::unhandled::log_error,
};

/// How many rows are sampled at each change of the query, to check the answers of `narrows`.
const CHECKED_ROWS: usize = if cfg!(debug_assertions) { 10_000 } else { 16 };
/// How many earlier queries are remembered.
const REMEMBERED_QUERIES: usize = 16;

impl<K: Key, V: Value> Table<K, V> {
    /// A [`filter_with`](Self::filter_with) for a search box over many rows. When the query changes, it tests only the
    /// rows for which the result can have changed.
    ///
    /// `narrows(a, b)` may return true only if query `b` keeps every row that query `a` keeps. Returning false is always
    /// safe, and only makes the filter test more rows.
    ///
    /// ```
    /// let graph = seltzer::Graph::new();
    /// let (_edit, fruits) = graph.table_sink([(1, "apple"), (2, "grape"), (3, "lemon")]);
    /// let (set_query, query) = graph.cell_sink(String::new());
    /// let hits = fruits.filter_narrowing(
    ///     &query,
    ///     |narrow, wide| narrow.contains(wide.as_str()),
    ///     |query, _, name| name.contains(query.as_str()),
    /// );
    ///
    /// set_query.send("ap".into());
    /// set_query.send("app".into()); // Only "apple" and "grape" can still match.
    /// assert_eq!(hits.sample(), [(1, "apple")]);
    /// ```
    ///
    /// # Costs
    ///
    /// - A query that narrows the last one, as after typing a letter, tests the rows that the last one kept.
    /// - A query that widens the last one, as after a backspace, does not test the rows that are kept already.
    /// - The filter remembers the results of up to 16 wider queries that led to the current one, at about a bit for each
    ///   row. A query that narrows one of those tests only the rows of that result, and any that were edited since.
    /// - Any other query tests every row.
    ///
    /// Put the filter after the sort, so that the rows that come back need not be sorted again. To score the hits, put a
    /// [`filter_map_with`](Self::filter_map_with) after it.
    ///
    /// # If `narrows` is wrong
    ///
    /// A wrong `true` would hide rows that match, or show rows that do not. Take care with negation, alternatives, whole
    /// words and numbers: `-ab` does not narrow `-a`, and `#12` does not narrow `#1`. It is safest to parse the text in
    /// a `map` first, so that both functions work on the same parsed query.
    ///
    /// To find such mistakes, each change of the query also tests a sample of the skipped rows. A debug build samples
    /// 10,000 rows, so it checks a table of up to that size completely. A release build samples 16. If it finds a
    /// mistake, it tests every row for this query and all later ones. It also logs an error to `tracing`, or prints it if
    /// nothing subscribes.
    ///
    /// # Panics
    ///
    /// In a debug build, a transaction in which the check finds a mistake panics and rolls back. The message shows the
    /// two queries.
    #[track_caller]
    #[doc(alias = "search", alias = "refine", alias = "implies")]
    pub fn filter_narrowing<Q: Value + Debug>(
        &self,
        query: &Cell<Q>,
        narrows: impl Fn(&Q, &Q) -> bool + Send + 'static,
        keep: impl Fn(&Q, &K, &V) -> bool + Send + 'static,
    ) -> Self {
        let stage = self.stage.with_same_values(self.engine(), Shape::Subset);
        let shortcuts =
            Shortcuts { narrows, wider: Vec::new(), is_trusted: true, checks: 0, origin: Location::caller() };
        let rule = Narrowing { input: self.stage.clone(), keep, shortcuts };
        Table::build(self.engine(), (self.node.trigger(), query.0.trigger()), stage, rule)
    }
}

struct Narrowing<K, V, Q, N, F> {
    input: Arc<Stage<K, V>>,
    keep: F,
    shortcuts: Shortcuts<Q, N>,
}

impl<K: Key, V: Value, Q: Value + Debug, N, F> Rule for Narrowing<K, V, Q, N, F>
where
    N: Fn(&Q, &Q) -> bool + Send + 'static,
    F: Fn(&Q, &K, &V) -> bool + Send + 'static,
{
    type Inputs = (Input<()>, Input<Q>);
    type Key = K;
    type Value = V;
    const KIND: &'static str = "table filter";

    fn start(&mut self, core: &Core, (table, query): &Self::Inputs, out: &Stage<K, V>) -> Option<()> {
        let query = table.value(Before).and(query.value(Before))?;
        load_filtered(&self.input.view(core), out.layout(core), |key, value| (self.keep)(query, key, value));
        Some(())
    }

    fn run(&mut self, core: &Core, (_, query): &Self::Inputs, out: &Stage<K, V>) {
        let rows = self.input.view(core);
        let out = out.layout(core);
        let new = query.newest();
        let keeps = |slot: Slot| (self.keep)(new, rows.keys.at(slot), rows.values.at(slot, After));
        filter_changes(core, rows.layout, out, query.has_changed(), keeps);
        self.shortcuts.note_edits(core, rows.layout);
        if query.has_changed() {
            let old = query.value(Before).expect("an input of a running node has no value");
            let tested = self.shortcuts.rows_to_test(core, rows.layout, out, old, new, &keeps);
            out.record_results(&tested, &rows.select(&tested, After, |key, value| (self.keep)(new, key, value)));
        }
    }
}

/// What the filter knows about earlier queries, and so about the rows that it can skip.
///
/// None of this has to be rolled back: it stays true whether or not the transaction commits.
struct Shortcuts<Q, N> {
    narrows: N,
    /// Earlier queries, from the widest to the narrowest.
    wider: Vec<Remembered<Q>>,
    /// This becomes false once `narrows` has been found to be wrong.
    is_trusted: bool,
    /// How many checks there have been, so that each one samples other rows.
    checks: usize,
    origin: &'static Location<'static>,
}

struct Remembered<Q> {
    query: Q,
    /// Every row that the query keeps, and possibly other slots, even vacant ones. Slots are only ever added.
    candidates: SlotSet,
}

impl<Q: Clone + Debug, N: Fn(&Q, &Q) -> bool> Shortcuts<Q, N> {
    /// Adds the edited rows to each remembered result, and forgets the results that have grown too large to help.
    #[inline]
    fn note_edits(&mut self, core: &Core, input: &Layout) {
        for remembered in &mut self.wider {
            add_touched_rows(&mut remembered.candidates, input);
        }
        self.wider.retain(|remembered| remembered.candidates.len() < input.len(core, After));
    }

    /// The rows that the change from `old` to `new` may add or remove, apart from those that the input has changed.
    fn rows_to_test(
        &mut self,
        core: &Core,
        input: &Layout,
        out: &Layout,
        old: &Q,
        new: &Q,
        keeps: &dyn Fn(Slot) -> bool,
    ) -> SlotSet {
        if !self.is_trusted {
            return input.unchanged_rows(core);
        }
        let (is_narrower, is_wider) = ((self.narrows)(new, old), (self.narrows)(old, new));
        while !is_narrower && self.wider.last().is_some_and(|last| !(self.narrows)(new, &last.query)) {
            self.wider.pop();
        }
        let kept = out.member_set(core, Before);
        let (bound, mut rows) = match self.wider.last() {
            _ if is_narrower => (old, kept.clone()),
            Some(last) => (&last.query, last.candidates.clone()),
            None if is_wider => (old, input.member_set(core, After)),
            None => return input.unchanged_rows(core),
        };
        if is_wider {
            rows.subtract(&kept);
        }
        if !is_narrower && !self.wider.is_empty() {
            rows = input.intersect(core, &rows);
        }
        for change in input.changes().iter() {
            rows.set(change.slot, false);
        }

        self.checks = self.checks.wrapping_add(1);
        let is_skipped = |slot: &Slot| !rows.contains(*slot) && input.change_of(*slot).is_none();
        let mut skipped = sample(core, input, self.checks).into_iter().filter(is_skipped);
        if let Some(slot) = skipped.find(|slot| keeps(*slot) != kept.contains(*slot)) {
            let (narrow, wide) = if kept.contains(slot) { (old, new) } else { (new, bound) };
            report_mistake(self.origin, narrow, wide);
            self.is_trusted = false;
            self.wider.clear();
            return input.unchanged_rows(core);
        }
        if is_narrower && !is_wider {
            self.remember(core, input, old, kept);
        }
        rows
    }

    /// Remembers the result of a query, unless the last remembered result, or the whole input, is nearly as small.
    fn remember(&mut self, core: &Core, input: &Layout, query: &Q, mut candidates: SlotSet) {
        let known = self.wider.last().map_or(input.len(core, After), |last| last.candidates.len());
        if candidates.len() < known - known / 4 {
            if self.wider.len() == REMEMBERED_QUERIES {
                self.wider.remove(0);
            }
            add_touched_rows(&mut candidates, input);
            self.wider.push(Remembered { query: query.clone(), candidates });
        }
    }
}

fn add_touched_rows(set: &mut SlotSet, input: &Layout) {
    for change in input.changes().iter().filter(|change| change.touched && change.is) {
        set.set(change.slot, true);
    }
}

/// Up to [`CHECKED_ROWS`] of the input's rows, spread evenly over its order. Each `round` picks different ones.
fn sample(core: &Core, input: &Layout, round: usize) -> Vec<Slot> {
    if input.len(core, After) <= CHECKED_ROWS {
        return input.members(core, After);
    }
    let order = input.wider_order(core);
    let stride = order.len(After).div_ceil(CHECKED_ROWS);
    let positions = (round % stride..order.len(After)).step_by(stride);
    positions.filter_map(|at| order.slot_at(at, After)).filter(|slot| input.contains(core, *slot, After)).collect()
}

/// The log of a release build leaves the queries out, since they are what a user has typed.
#[cold]
fn report_mistake(origin: &Location<'_>, narrow: &dyn Debug, wide: &dyn Debug) {
    if cfg!(debug_assertions) {
        misuse(format!(
            "the `narrows` function of the `filter_narrowing` at {origin} says that {narrow:?} narrows {wide:?}, but the \
             first query keeps a row that the second does not"
        ));
    }
    log_error(format_args!(
        "the `narrows` function of the `filter_narrowing` at {origin} gave a wrong answer, so the filter now tests every row"
    ));
}
