//! A file tree: what an edit costs on its way through `tree`, `visible`, `roll_up`, a window and a join.
//!
//! It is measured with the rows in the table's own order, and with a sort by name in front, where a new name moves a row.
//!
//! `reference` works out the same lines from plain vectors. Every timed edit checks the root's size as the screen has
//! it, and each piece of work ends by comparing the screen and all the lines with the reference.

mod reference;

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use seltzer::{
    Graph, Listener, Table, TableSink,
    table::{Branch, Diff},
};

use self::reference::{File, Line, Reference};
use crate::meter::median;

const SCREEN: usize = 50;
/// Edits are timed in batches of this many, which are short enough that few are interrupted.
const BATCH: usize = 20;
/// One batch is timed for this many nodes.
const NODES_A_BATCH: usize = 1000;

/// Measures trees of `nodes` files and folders, and returns Markdown tables of the times.
///
/// # Panics
///
/// If seltzer gives a wrong answer.
pub fn report(nodes: u32) -> String {
    let mut edits = String::from(
        "| order | rows in a folder | lines | a new name | a new size |\n| --- | --- | --- | --- | --- |\n",
    );
    let mut openings =
        String::from("| lines that appear | opening | for each line | closing |\n| --- | --- | --- | --- |\n");
    for is_sorted in [false, true] {
        for fan_out in [10, 1000, nodes] {
            // At first only the root is open.
            let mut bench = Bench::new(Reference::new(nodes, fan_out, is_sorted));
            edits += &bench.time_edits();
            if bench.reference.folders() > 1 {
                bench.open_all();
                edits += &bench.time_edits();
            }
            if is_sorted && fan_out == 10 {
                // The first folder at each depth, from the deepest up.
                for folder in [11_111, 1111, 111, 11, 1] {
                    if folder < bench.reference.folders() {
                        openings += &bench.time_opening(folder);
                    }
                }
            }
        }
    }
    format!("{nodes} files and folders\n\n{edits}\n{openings}")
}

type Screen = Vec<(u32, (Branch<File>, u64))>;

struct Bench {
    reference: Reference,
    files: TableSink<u32, File>,
    open: TableSink<u32, ()>,
    lines: Table<u32, Branch<File>>,
    /// A list widget, which follows the diffs of the window.
    screen: Arc<Mutex<Screen>>,
    _listener: Listener,
}

impl Bench {
    fn new(reference: Reference) -> Self {
        let graph = Graph::new();
        let (files, table) = graph.table_sink(reference.rows());
        let (open, expanded) = graph.table_sink([(0, ())]);

        let table = if reference.is_sorted { table.sort_by_key(|_, file| file.name.clone()) } else { table };
        let tree = table.tree(|_, file| file.folder);
        let (lines, sizes) = (tree.visible(&expanded), tree.roll_up(|_, file| file.bytes, |a, b| a + b));
        let window = lines.window(&graph.constant(0..SCREEN));
        let shown = window.join(&sizes, |id, _| Some(*id), |_, line, size| (line.clone(), *size.unwrap_or(&0)));

        let screen = Arc::new(Mutex::new(Screen::new()));
        let widget = screen.clone();
        let listener = shown.listen(move |diffs: &[Diff<_, _>]| {
            let widget = &mut *widget.lock().unwrap();
            diffs.iter().for_each(|diff| diff.apply(widget));
        });
        Self { reference, files, open, lines, screen, _listener: listener }
    }

    fn open_all(&mut self) {
        let folders = 0..self.reference.folders();
        self.reference.open.extend(folders.clone());
        self.open.edit(|edit| edit.extend(folders.map(|id| (id, ()))));
    }

    fn check(&self) {
        let expected = self.reference.lines();
        let screen = self.screen.lock().unwrap();
        let shown =
            screen.iter().map(|(id, (line, size))| Line { id: *id, file: &line.value, depth: line.depth, size: *size });
        assert!(shown.eq(expected.iter().take(SCREEN).copied()), "the screen is wrong");
        let are_right =
            self.lines.with(|lines| lines.iter().map(|(id, _)| *id).eq(expected.iter().map(|line| line.id)));
        assert!(are_right, "the lines are wrong");
    }

    fn time_edits(&mut self) -> String {
        let [rename, resize] = [Reference::rename_a_file, Reference::resize_a_file].map(|edit| self.time_edit(edit));
        let (fan_out, lines) = (self.reference.fan_out, self.lines.count().sample());
        let order = if self.reference.is_sorted { "by name" } else { "the table's" };
        format!("| {order} | {fan_out} | {lines} | {rename:.2} µs | {resize:.2} µs |\n")
    }

    /// The median time of an edit, in microseconds.
    fn time_edit(&mut self, edit: fn(&mut Reference) -> (u32, File)) -> f64 {
        let batches = self.reference.nodes() / NODES_A_BATCH + 1;
        let batch = |_| {
            let edits: Vec<_> = (0..BATCH).map(|_| (edit(&mut self.reference), self.reference.total)).collect();
            microseconds(|| {
                for ((id, file), total) in edits {
                    self.files.insert(id, file);
                    let (_, (_, root_size)) = self.screen.lock().unwrap()[0];
                    assert_eq!(root_size, total, "the root's size is wrong");
                }
            }) / BATCH as f64
        };
        let time = median((0..batches).map(batch).collect());
        self.check();
        time
    }

    /// Closes and opens a folder whose subfolders are all open.
    fn time_opening(&mut self, folder: u32) -> String {
        let count = self.lines.count();
        let all = count.sample();
        self.open.remove(folder);
        self.reference.open.remove(&folder);
        self.check();
        let appearing = all - count.sample();

        let (mut openings, mut closings) = (Vec::new(), Vec::new());
        for _ in 0..(self.reference.nodes() / 10 / appearing).max(9) {
            openings.push(microseconds(|| self.open.insert(folder, ())));
            assert_eq!(count.sample(), all, "the wrong number of lines appeared");
            closings.push(microseconds(|| self.open.remove(folder)));
        }
        self.open.insert(folder, ());
        self.reference.open.insert(folder);
        self.check();
        let (opening, closing) = (median(openings), median(closings));
        format!("| {appearing} | {opening:.1} µs | {:.2} µs | {closing:.1} µs |\n", opening / appearing as f64)
    }
}

fn microseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e6
}
