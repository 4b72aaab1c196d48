//! Trees: what the generated programs do not reach, such as great depth.

use std::ops::Range;

use seltzer::{
    Cell, Table,
    table::{Branch, Diff},
};

use crate::{
    support::{graph, on_small_stack},
    table::mirror::{keys, later_calls},
};

#[derive(Clone, Debug, PartialEq)]
struct File {
    folder: Option<u32>,
    name: String,
    bytes: u64,
}

fn file(folder: Option<u32>, name: &str, bytes: u64) -> File {
    File { folder, name: name.into(), bytes }
}

/// The lines of a file tree that are on screen, each with the size of all that is in it.
fn file_tree(
    files: &Table<u32, File>,
    open: &Table<u32, ()>,
    on_screen: &Cell<Range<usize>>,
) -> Table<u32, (Branch<File>, u64)> {
    let tree = files.sort_by_key(|_, file| file.name.clone()).tree(|_, file| file.folder);
    let sizes = tree.roll_up(|_, file| file.bytes, |a, b| a + b);
    tree.visible(open).window(on_screen).join(
        &sizes,
        |id, _| Some(*id),
        |_, line, size| (line.clone(), *size.unwrap_or(&0)),
    )
}

#[test]
fn a_file_tree_follows_opening_renaming_and_moving() {
    let graph = graph();
    let (edit, files) = graph.table_sink([
        (1, file(None, "src", 0)),
        (2, file(Some(1), "main.rs", 30)),
        (3, file(Some(1), "lib.rs", 12)),
        (4, file(None, "docs", 0)),
    ]);
    let (open, expanded) = graph.table_sink([]);
    let screen = file_tree(&files, &expanded, &graph.constant(0..10));
    let shown = || {
        let text = |(line, size): (Branch<File>, u64)| {
            let mark = if !line.has_children {
                ""
            } else if line.is_expanded {
                "-"
            } else {
                "+"
            };
            format!("{}{mark}{} {size}", " ".repeat(line.depth), line.value.name)
        };
        screen.sample().into_iter().map(|(_, line)| text(line)).collect::<Vec<_>>()
    };
    assert_eq!(shown(), ["docs 0", "+src 42"]);

    open.insert(1, ());
    edit.update(3, |file| file.name = "util.rs".into());
    assert_eq!(shown(), ["docs 0", "-src 42", " main.rs 30", " util.rs 12"]);
    edit.update(1, |file| file.folder = Some(4));
    assert_eq!(shown(), ["+docs 42"]);
    open.insert(4, ());
    assert_eq!(shown(), ["-docs 42", " -src 42", "  main.rs 30", "  util.rs 12"]);
}

#[test]
fn a_cycle_or_a_missing_parent_detaches_all_below_it_until_it_is_repaired() {
    let graph = graph();
    let (edit, rows) = graph.table_sink([('a', None), ('b', Some('a')), ('c', Some('b')), ('d', Some('c'))]);
    let tree = rows.tree(|_, parent| *parent);
    let (lines, counts) = (tree.visible(&rows.map(|_, _| ())), tree.roll_up(|_, _| 1, |a, b| a + b));
    let detached = tree.detached();

    edit.insert('b', Some('c'));
    assert_eq!((keys(&lines), counts.sample(), keys(&detached)), (vec!['a'], vec![('a', 1)], vec!['b', 'c', 'd']));
    edit.insert('c', Some('z'));
    assert_eq!(keys(&detached), ['b', 'c', 'd']);
    edit.insert('z', Some('a'));
    assert_eq!((keys(&lines), keys(&detached)), (vec!['a', 'z', 'c', 'b', 'd'], vec![]));
    assert_eq!(counts.sample(), [('a', 5), ('b', 1), ('c', 3), ('d', 1), ('z', 4)]);
}

#[test]
fn a_folder_that_moves_among_its_siblings_is_only_moved() {
    let graph = graph();
    let (edit, rows) = graph.table_sink([('a', None), ('b', Some('a')), ('c', None), ('d', None), ('e', None)]);
    let calls = later_calls(&rows.tree(|_, parent| *parent).visible(&rows.map(|_, _| ())));
    edit.edit(|edit| edit.move_before('a', None));
    assert_eq!(calls.take(), [[Diff::Move { from: 0, to: 4, key: 'a' }, Diff::Move { from: 0, to: 4, key: 'b' }]]);
}

/// Each step here would take minutes if it went over the depth for each row.
#[test]
fn a_tree_may_be_as_deep_as_it_has_rows() {
    const DEPTH: u32 = 20_000;
    on_small_stack(|| {
        let graph = graph();
        let (edit, rows) = graph.table_sink((0..DEPTH).rev().map(|id| (id, id.checked_sub(1))));
        let tree = rows.tree(|_, parent| *parent);
        let (lines, detached) = (tree.visible(&rows.map(|_, _| ())), tree.detached().count());
        let total = tree.roll_up(|_, _| 1, |a, b| a + b).get(0);
        let deepest = lines.get(DEPTH - 1).map(|line| line.as_ref().map(|line| line.depth as u32));
        assert_eq!((total.sample(), deepest.sample()), (Some(DEPTH), Some(DEPTH - 1)));

        // A last child for every row.
        edit.edit(|edit| edit.extend((0..DEPTH).map(|id| (DEPTH + id, Some(id)))));
        assert!(keys(&lines).into_iter().eq((0..DEPTH).chain((DEPTH..2 * DEPTH).rev())));

        edit.insert(0, Some(DEPTH - 1));
        assert_eq!((total.sample(), deepest.sample(), detached.sample()), (None, None, 2 * DEPTH as usize));

        // The chain the other way up.
        edit.edit(|edit| edit.extend((0..DEPTH).map(|id| (id, Some(id + 1).filter(|parent| *parent < DEPTH)))));
        assert_eq!((total.sample(), deepest.sample(), detached.sample()), (Some(2), Some(0), 0));
    });
}

#[test]
fn the_lines_of_a_tree_whose_scope_has_closed_still_open_and_close() {
    let graph = graph();
    let ((edit, rows), (open, expanded)) = (graph.table_sink([('a', None), ('b', Some('a'))]), graph.table_sink([]));
    let scope = graph.scope();
    let lines = scope.build(|| rows.tree(|_, parent| *parent)).visible(&expanded);
    scope.close();
    edit.edit(|edit| edit.remove('b').insert('c', Some('a')));
    open.insert('a', ());
    assert_eq!(keys(&lines), ['a', 'b']);
}
