//! How much of the user's code an edit runs, in a table of n rows and in one of 100 n.

use std::{
    cell::Cell,
    cmp::Ordering,
    hash::{Hash, Hasher},
};

use seltzer::{Graph, Table, TableSink, table::Edit};

use crate::support::graph;

const SIZES: [u32; 2] = [200, 20_000];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Counts {
    calls: usize,
    clones: usize,
    hashes: usize,
    comparisons: usize,
}

thread_local! {
    static COUNTS: Cell<Counts> = Cell::default();
}

fn count(field: fn(&mut Counts) -> &mut usize) {
    let mut counts = COUNTS.get();
    *field(&mut counts) += 1;
    COUNTS.set(counts);
}

fn call<T>(result: T) -> T {
    count(|counts| &mut counts.calls);
    result
}

fn cost(work: impl FnOnce()) -> Counts {
    COUNTS.take();
    work();
    COUNTS.take()
}

/// A key or a value that counts what is done to it.
#[derive(Debug, PartialEq, Eq)]
struct Counted(u32);

impl Clone for Counted {
    fn clone(&self) -> Self {
        count(|counts| &mut counts.clones);
        Self(self.0)
    }
}

impl Hash for Counted {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        count(|counts| &mut counts.hashes);
        self.0.hash(hasher);
    }
}

impl Ord for Counted {
    fn cmp(&self, other: &Self) -> Ordering {
        count(|counts| &mut counts.comparisons);
        self.0.cmp(&other.0)
    }
}

impl PartialOrd for Counted {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

type Rows = Table<Counted, Counted>;

fn rows(graph: &Graph, size: u32) -> (TableSink<Counted, Counted>, Rows) {
    graph.table_sink((0..size).map(|n| (Counted(n), Counted(n * 7919 % size))))
}

/// The cost, at each size, of giving one row a value, inserting one, moving one and removing one, below `view`.
fn cost_of_edits<T>(view: impl Fn(&Rows, u32) -> T) -> [Counts; 2] {
    SIZES.map(|size| {
        let graph = graph();
        let (edit, table) = rows(&graph, size);
        let _view = view(&table, size);
        cost(|| {
            edit.insert(Counted(100), Counted(size / 2 + 1));
            edit.insert(Counted(size), Counted(size / 4));
            edit.edit(|edit| edit.move_to(Counted(150), 120));
            edit.remove(Counted(110));
        })
    })
}

/// Nothing grows but the comparisons, and those as the logarithm.
#[track_caller]
fn assert_flat([small, large]: [Counts; 2]) {
    assert_eq!(Counts { comparisons: 0, ..small }, Counts { comparisons: 0, ..large });
    assert!(large.comparisons <= 3 * small.comparisons && large.comparisons < 100, "{small:?} {large:?}");
}

#[test]
fn a_filter_a_sort_and_a_window_hash_a_key_once_and_clone_nothing() {
    let costs = cost_of_edits(|table, _| {
        let sorted = table.filter(|_, _| call(true)).sort_by_key(|_, value| call(Counted(value.0)));
        sorted.reverse().window(&table.graph().constant(0..50))
    });
    assert_flat(costs);
    assert_eq!(Counts { comparisons: 0, ..costs[1] }, Counts { calls: 4, clones: 0, hashes: 4, comparisons: 0 });
}

#[test]
fn each_operator_runs_its_functions_only_for_the_touched_rows() {
    assert_flat(cost_of_edits(|table, _| table.sort_by(|a, b| a.1.cmp(b.1))));
    assert_flat(cost_of_edits(|table, _| table.map(|_, value| call(value.clone())).dedup().changes()));
    assert_flat(cost_of_edits(|table, _| table.fold(Counted(0), |_, _, _| call(()), |_, _, _| call(()))));
    assert_flat(cost_of_edits(|table, _| table.per_row(|_, value| call(value.map(|value| call(value.0)))).flatten()));
    assert_flat(cost_of_edits(|table, _| table.graph().constant(table.clone()).switch().listen(|_| call(()))));
    assert_flat(cost_of_edits(|table, _| {
        table.join(table, |key, _| call(Some(Counted(key.0 ^ 1))), |_, _, _| call(()))
    }));
    assert_flat(cost_of_edits(|table, _| {
        let groups = table.group_by(|key, _| call(Counted(key.0 / 4)));
        (groups.count(), groups.fold(Counted(0), |_, _, _| call(()), |_, _, _| call(())))
    }));
}

#[test]
fn combining_tables_costs_only_for_the_touched_rows() {
    assert_flat(cost_of_edits(|table, _| table.union(&table.reverse(), |_, value, _| call(value.clone()))));
    assert_flat(cost_of_edits(|table, _| {
        table.flat_map(|_, value| call(vec![(0, value.clone()), (1, value.clone())]))
    }));
    assert_flat(cost_of_edits(|table, _| {
        table.graph().table_sink([(0, table.clone()), (1, table.reverse())]).1.concat()
    }));
    assert_flat(cost_of_edits(|table, _| {
        let groups = table.group_by(|key, _| key.0 / 4);
        groups.count().per_row(move |group, _| groups.get(*group)).concat()
    }));
    assert_flat(cost_of_edits(|table, _| {
        let edits = table.map(|key, _| Edit::new().update(Counted(key.0 ^ 1), |_| call(())));
        table.overlay(&edits)
    }));
}

#[test]
fn an_edit_that_follows_the_others_of_its_row_runs_alone() {
    let graph = graph();
    let like = || Edit::new().update("post", |likes: &mut u32| *likes += call(1));
    let ((_, base), (pending, edits)) = (graph.table_sink([("post", 0)]), graph.table_sink([]));
    let shown = base.overlay(&edits);
    assert_eq!(cost(|| (0..1000).for_each(|id| pending.insert(id, like()))).calls, 1000);
    assert_eq!(cost(|| pending.edit(|edit| edit.retain(|id, _| id % 2 == 0))).calls, 500);
    assert_eq!(shown.sample(), [("post", 500)]);
}

#[test]
fn a_table_that_is_sorted_back_into_its_place_costs_a_concat_nothing() {
    let graph = graph();
    let (edit, sections) = graph.table_sink([('a', (1, rows(&graph, 100).1)), ('b', (5, rows(&graph, 100).1))]);
    let _all = sections.sort_by_key(|_, (rank, _)| *rank).map(|_, (_, rows)| rows.clone()).concat();
    assert_eq!(cost(|| edit.update('a', |(rank, _)| *rank = 2)), Counts::default());
}

/// The calls of `combine` count as comparisons, since they too may grow as the logarithm.
fn greater(a: &u32, b: &u32) -> u32 {
    Counted(*a).max(Counted(*b)).0
}

#[test]
fn a_reduce_asks_about_the_touched_rows_and_combines_along_one_path() {
    assert_flat(cost_of_edits(|table, _| table.reduce(|_, value| call(value.0), greater)));
    assert_flat(cost_of_edits(|table, _| table.group_by(|key, _| key.0 % 2).reduce(|_, value| call(value.0), greater)));
}

#[test]
fn a_tree_pays_for_a_row_and_its_ancestors_however_many_siblings_they_have() {
    let tree = |table: &Rows| table.tree(|key, _| call((key.0 > 0).then(|| Counted(u32::from(key.0 > 1)))));
    assert_flat(cost_of_edits(|table, _| tree(table).roll_up(|_, value| call(value.0), greater)));
    assert_flat(cost_of_edits(|table, _| tree(table).visible(&table.map(|_, _| ()))));
    assert_flat(cost_of_edits(|table, _| tree(table).detached()));
}

#[test]
fn opening_or_moving_a_folder_costs_nothing_for_the_rows_that_it_hides() {
    assert_flat(SIZES.map(|size| {
        // Rows 0 and 1 are roots. Row 2 starts in the first of them, and has all the others in it.
        let graph = graph();
        let parent = |id| [None, None, Some(0)].get(id as usize).copied().unwrap_or(Some(2));
        let (edit, table) = graph.table_sink((0..size).map(|id| (Counted(id), parent(id))));
        let (open, expanded) = graph.table_sink([]);
        let tree = table.tree(|_, parent| call(parent.map(Counted)));
        let _views = (tree.visible(&expanded), tree.roll_up(|_, _| call(1), |a, b| call(a + b)));
        cost(|| {
            open.insert(Counted(0), ());
            edit.insert(Counted(2), Some(1));
            open.remove(Counted(0));
        })
    }));
}

#[test]
fn cells_and_tables_of_other_keys_and_groups_cost_nothing() {
    assert_flat(cost_of_edits(|table, size| (0..size).map(|key| table.get(Counted(key))).collect::<Vec<_>>()));
    assert_flat(cost_of_edits(|table, size| {
        (0..size).map(|key| table.follow(&table.graph().constant(Some(Counted(key))))).collect::<Vec<_>>()
    }));
    assert_flat(cost_of_edits(|table, size| {
        let groups = table.group_by(|key, _| key.0 / 4);
        (0..size / 4).map(|group| groups.get(group).map(|_, _| call(()))).collect::<Vec<_>>()
    }));
}

#[test]
fn a_filters_cell_asks_about_each_row_once_and_makes_no_sort_above_it_compare() {
    for size in SIZES {
        let graph = graph();
        let ((_, table), (set_limit, limit)) = (rows(&graph, size), graph.cell_sink(50));
        let hits = table.sort_by(|a, b| a.1.cmp(b.1)).filter_with(&limit, |limit, key, _| call(key.0 < *limit));
        let _shown = hits.map(|_, value| value.clone()).window(&graph.constant(0..10));
        assert_eq!(cost(|| set_limit.send(60)), Counts { calls: size as usize, clones: 10, hashes: 0, comparisons: 0 });
    }
}

#[test]
fn a_whole_answer_with_one_row_moved_makes_a_sort_below_place_one_row() {
    let graph = graph();
    let (set_answer, answer) = graph.cell_sink(Vec::from_iter((0..5000).map(|n| (n, n % 7))));
    let _sorted = answer.to_table(Vec::clone).sort_by_key(|_, value| Counted(*value));
    assert!(cost(|| set_answer.update(|rows| rows.rotate_left(1))).comparisons < 20);
}

#[test]
fn rows_that_come_in_order_take_a_few_comparisons_each() {
    for count in [500, 5000] {
        let graph = graph();
        let (edit, table) = graph.table_sink((0..20_000).map(|n| (n, ())));
        let _sorted = table.sort_by_key(|n, ()| Counted(*n));
        let comparisons = cost(|| edit.edit(|edit| edit.extend((0..count).map(|n| (20_000 + n, ()))))).comparisons;
        assert!(comparisons < 2 * count as usize, "{comparisons} for {count} rows");
    }
}

#[test]
fn closing_a_chain_copies_only_the_tables_that_can_still_be_read() {
    let graph = graph();
    let ((edit, table), scope) = (rows(&graph, 1000), graph.scope());
    let sorted = || table.filter(|_, _| true).sort_by_key(|_, value| value.0);
    let _kept = scope.build(|| (sorted().window(&graph.constant(0..10)), sorted()));
    assert_eq!(cost(|| scope.close()).clones, 2 * 10, "a small table takes its copy at once");
    assert_eq!(cost(|| edit.remove(Counted(0))).clones, 2 * 1000, "a large one waits until its source changes");
    assert_eq!(cost(|| edit.remove(Counted(1))).clones, 0);
}
