//! A `per_row` inside a row, up to a view of a tree that calls itself.

use seltzer::{
    Cell, Table,
    table::{Edit, Groups},
};

use crate::support::{Log, graph, panic_of, with};

/// Each row's value is its parent. The root is 0, and has no row.
type Children = Groups<u32, u32, u32>;

/// The tree below `id` as text, such as `1(2()3())`.
fn outline(children: &Children, id: u32, built: &Log<u32>) -> Cell<String> {
    let lines = children.get(id).per_row(with!(children, built => move |&child, _| {
        built.push(child);
        outline(&children, child, &built).map(move |below| format!("{child}({below})"))
    }));
    lines.flatten().to_cell().map(|lines| lines.iter().map(|(_, line)| line.as_str()).collect())
}

fn expected(rows: &[(u32, u32)], id: u32) -> String {
    let children = rows.iter().filter(|(_, parent)| *parent == id);
    children.map(|(child, _)| format!("{child}({})", expected(rows, *child))).collect()
}

#[test]
fn a_parent_and_its_child_trade_places() {
    let (graph, built) = (graph(), Log::new());
    let (edit, parents) = graph.table_sink([(1, 0), (2, 1)]);
    let text = outline(&parents.group_by(|_, parent| *parent), 0, &built);
    assert_eq!(text.sample(), "1(2())");

    edit.send(Edit::new().insert(2, 0).insert(1, 2));
    assert_eq!(text.sample(), "2(1())");
}

#[test]
fn any_tree_becomes_any_other() {
    let (graph, mut random) = (graph(), fastrand::Rng::with_seed(1));
    let (edit, parents) = graph.table_sink([]);
    let text = outline(&parents.group_by(|_, parent| *parent), 0, &Log::new());
    for _ in 0..100 {
        let mut ids: Vec<u32> = (1..8).collect();
        random.shuffle(&mut ids);
        ids.truncate(random.usize(3..8));
        ids.insert(0, 0);
        let rows: Vec<_> = (1..ids.len()).map(|place| (ids[place], ids[random.usize(..place)])).collect();

        edit.send(Edit::new().replace(rows.clone()));
        assert_eq!(text.sample(), expected(&rows, 0));
        graph.check_invariants();
    }
}

#[test]
fn recursion_through_a_rows_value_sees_only_the_new_values() {
    /// Each row names the next, so a list is a tree with one child to a row.
    fn length(links: &Table<u32, Option<u32>>, id: u32) -> Cell<usize> {
        let rest = links.filter(move |key, _| *key == id).per_row(with!(links => move |_, next| {
            let links = links.clone();
            next.map(move |next| next.map_or_else(|| links.graph().constant(0), |next| length(&links, next))).switch()
        }));
        rest.flatten().get(id).map(|rest| rest.map_or(0, |rest| rest + 1))
    }

    let graph = graph();
    let ((edit, links), (start, starts)) = (graph.table_sink([(1, Some(2)), (2, None)]), graph.table_sink([]));
    let lengths = starts.per_row(move |id, _: Cell<()>| length(&links, *id)).flatten();

    graph.transaction(|| {
        edit.send(Edit::new().insert(2, Some(1)).insert(1, None));
        start.insert(2, ());
    });
    assert_eq!(lengths.sample(), [(2, 2)]);
}

#[test]
fn only_one_in_a_new_row_skips_the_rows_that_go() {
    let (graph, built) = (graph(), Log::new());
    let ((edit_outer, outer), (edit_inner, inner)) = (graph.table_sink([]), graph.table_sink([('a', 1), ('b', 1)]));
    let note = with!(built => move |key: &char, value: Cell<u32>| built.push((*key, value.sample())));
    let _nested = outer.per_row(with!(inner, note => move |(), _: Cell<()>| inner.per_row(note.clone())));

    graph.transaction(|| {
        edit_outer.insert((), ());
        edit_inner.send(Edit::new().remove('a').insert('b', 2).insert('c', 2));
    });
    assert_eq!(built.take(), [('b', 2), ('c', 2)]);

    graph.transaction(|| {
        edit_inner.remove('b');
        drop(inner.per_row(note));
    });
    assert_eq!(built.take(), [('b', 2), ('c', 2)]);
}

#[test]
fn a_row_that_is_its_own_ancestor_fails_the_transaction() {
    let (graph, built) = (graph(), Log::new());
    let (edit, parents) = graph.table_sink([(1, 0)]);
    let text = outline(&parents.group_by(|_, parent| *parent), 0, &built);

    assert!(panic_of(|| edit.insert(0, 1)).contains("a row is its own ancestor"));
    edit.insert(2, 1);
    assert_eq!(text.sample(), "1(2())");
}

#[test]
#[cfg(not(target_family = "wasm"))]
fn a_deep_tree_needs_no_deep_stack() {
    crate::support::on_small_stack(|| {
        let graph = graph();
        let (_edit, parents) = graph.table_sink((1..=1000).map(|id| (id, id - 1)));
        let text = outline(&parents.group_by(|_, parent| *parent), 0, &Log::new());
        assert_eq!(text.sample().matches('(').count(), 1000);
    });
}
