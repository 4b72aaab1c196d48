//! The view model, under virtual time.

use std::{
    io,
    path::Path,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use search::{
    hit::{File, Hit},
    input::Edit,
    list::{Command, Row, SHOWN_HITS},
    scan::{Batch, Observer},
    view_model::{CutShort, Progress, QUIET, View, ViewModel},
};
use seltzer::{EventLoop, Graph};

use crate::tree;

pub const PER_FILE: Duration = Duration::from_millis(10);
pub const FILES: u32 = 50;

/// A view model whose search finds the query once in each of `FILES` files, and takes `PER_FILE` for each.
pub struct Bench {
    pub time: EventLoop,
    pub model: ViewModel,
    graph: Graph,
    started: Arc<Mutex<Vec<(String, Progress)>>>,
}

pub fn file(path: &str) -> Arc<File> {
    File::new(Path::new(path), Path::new(path))
}

fn batch_of(text: &str, line: u32) -> Batch {
    let hit = Hit::new(&file("file"), line.into(), text.as_bytes(), 0..text.len());
    Batch { hits: vec![Arc::new(hit)], files: 1, ..Batch::default() }
}

impl Bench {
    pub fn new() -> Self {
        let time = EventLoop::with_virtual_time();
        let graph = Graph::on(&time);
        let started = Arc::new(Mutex::new(Vec::new()));
        let (clock, log) = (time.clock(), started.clone());
        let model = ViewModel::new(&graph, move |query, progress| {
            log.lock().unwrap().push((query.clone(), progress.clone()));
            let clock = clock.clone();
            async move {
                if query == "fail" {
                    return Err(io::Error::other("no luck"));
                }
                for line in 1..=FILES {
                    clock.sleep(PER_FILE).await;
                    progress.report(batch_of(&query, line));
                }
                Ok(())
            }
        });
        model.resize(100);
        Bench { time, model, graph, started }
    }

    pub fn type_in(&self, text: &str) {
        self.model.edit(Edit::Insert(text.into()));
    }

    pub fn view(&self) -> View {
        self.model.view().sample()
    }

    /// The way back into the graph of the search that started last.
    pub fn progress(&self) -> Progress {
        self.started.lock().unwrap().last().unwrap().1.clone()
    }

    /// A bench whose search for "fig" has begun, and has found nothing yet.
    pub fn searching() -> Self {
        let bench = Bench::new();
        bench.type_in("fig");
        bench.time.advance(QUIET);
        bench
    }

    pub fn report(&self, places: &[(&str, u64)]) {
        let hits = places.iter().map(|(path, line)| Arc::new(Hit::new(&file(path), *line, b"fig", 0..3)));
        self.progress().report(Batch { hits: hits.collect(), ..Batch::default() });
    }

    /// The lines of the page. A folder or a file has its count, and a `+` if it is folded.
    fn lines(&self) -> Vec<String> {
        let page = self.view().page;
        let lines = page.rows.iter().map(|(place, line)| match &line.branch.value {
            Row::Hit(hit) => hit.place(),
            _ => format!("{}{} {}", if line.branch.is_expanded { "" } else { "+" }, place.path.display(), line.hits),
        });
        lines.collect()
    }

    fn searched(&self) -> Vec<String> {
        self.started.lock().unwrap().iter().map(|(query, _)| query.clone()).collect()
    }
}

#[test]
fn fast_typing_shows_at_once_and_searches_once() {
    let bench = Bench::new();
    for (key, shown) in [("f", "f"), ("i", "fi"), ("g", "fig")] {
        bench.type_in(key);
        assert_eq!(bench.view().input.text(), shown);
        bench.time.advance(QUIET / 2);
    }
    assert!(bench.searched().is_empty());
    bench.time.advance(QUIET);
    assert_eq!(bench.searched(), ["fig"]);
}

#[test]
fn hits_stream_in_and_busy_never_dips() {
    let bench = Bench::new();
    let steps = Arc::new(Mutex::new(Vec::new()));
    let log = steps.clone();
    let _listener =
        bench.model.view().map(|view| view.busy).dedup().listen(move |busy| log.lock().unwrap().push(*busy));

    bench.type_in("fig");
    bench.time.advance(QUIET + PER_FILE * 3);
    assert_eq!((bench.view().found.hits, bench.view().found.files), (3, 3));
    bench.time.advance(PER_FILE * FILES);
    assert_eq!((bench.view().found.hits, bench.view().found.cut_short), (50, None));
    assert_eq!(*steps.lock().unwrap(), [false, true, false]);
}

#[test]
fn no_view_ever_holds_a_hit_of_another_query() {
    let bench = Bench::new();
    let strays = Arc::new(Mutex::new(0));
    let count = strays.clone();
    let _listener = bench.model.view().listen(move |view| {
        let hits = view.page.rows.iter().filter_map(|(_, line)| line.branch.value.hit());
        *count.lock().unwrap() += hits.filter(|hit| hit.text != view.input.text()).count();
    });
    bench.type_in("fi");
    bench.time.advance(QUIET + PER_FILE * 3);
    let superseded = bench.progress();

    bench.type_in("g");
    assert!(bench.view().found.hits == 0 && bench.model.hits().is_empty() && bench.view().busy);
    bench.time.run_until_stalled();
    assert!(superseded.is_canceled(), "it is told to stop before the next search is due");
    superseded.report(batch_of("fi", 4));
    bench.time.advance(QUIET + PER_FILE * FILES);
    superseded.report(batch_of("fi", 5));

    assert_eq!((bench.view().found.hits, *strays.lock().unwrap()), (50, 0));
}

#[test]
fn a_typo_that_is_taken_back_finds_the_hits_again() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET + PER_FILE * FILES);
    bench.type_in("x");
    bench.model.edit(Edit::Backspace);
    bench.time.advance(QUIET + PER_FILE * FILES);
    assert_eq!(bench.view().found.hits, 50);
}

#[test]
fn moving_the_cursor_leaves_the_search_alone() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET + PER_FILE * 3);
    bench.model.edit(Edit::Left);
    bench.time.advance(PER_FILE * FILES);
    assert_eq!((bench.searched().len(), bench.view().found.hits), (1, 50));
}

#[test]
fn an_empty_box_searches_for_nothing() {
    let bench = Bench::new();
    bench.type_in("f");
    bench.model.edit(Edit::Backspace);
    assert!(!bench.view().busy);
    bench.time.advance(QUIET * 2);
    assert!(bench.searched().is_empty());
}

#[test]
fn cancel_keeps_the_hits_so_far() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET + PER_FILE * 3);
    bench.model.cancel();
    bench.time.advance(PER_FILE * FILES);
    let view = bench.view();
    assert_eq!((view.busy, view.found.hits, view.found.cut_short), (false, 3, Some(CutShort::Canceled)));
}

#[test]
fn cancel_forgets_a_search_that_is_not_due_yet() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.model.cancel();
    bench.time.advance(QUIET * 2);
    assert!(bench.searched().is_empty() && !bench.view().busy);
}

#[test]
fn the_selection_stays_in_the_list_and_starts_over_with_a_new_query() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET + PER_FILE * 3);
    for (rows, selected) in [(0, 1), (-5, 0), (1, 1), (10, 3), (-1, 2)] {
        bench.model.navigate(Command::Move(rows));
        assert_eq!(bench.view().page.selected, selected);
    }
    bench.time.advance(PER_FILE * 3);
    assert_eq!(bench.view().selected_hit().unwrap().line, 2);
    bench.type_in("s");
    assert_eq!((bench.view().page.selected, bench.view().selected_hit()), (0, None));
}

#[test]
fn hits_that_come_out_of_order_are_sorted_and_the_selection_stays_on_its_hit() {
    let bench = Bench::searching();
    bench.model.resize(3);
    bench.report(&[("b", 10), ("c", 1), ("b", 9)]);
    bench.model.navigate(Command::Move(1));

    bench.report(&[("a.rs", 1), ("a/z.rs", 1), ("b", 11)]);
    assert_eq!((bench.view().page.selected, bench.view().selected_hit().unwrap().place()), (7, "b:10".into()));
    assert_eq!(bench.lines(), ["b:9", "b:10", "b:11"]);
    bench.model.resize(6);
    bench.model.navigate(Command::Move(-10));
    assert_eq!(bench.lines(), ["a 1", "a/z.rs 1", "a/z.rs:1", "a.rs 1", "a.rs:1", "b 3"]);
}

#[test]
fn what_is_folded_stays_folded_and_counts_the_hits_that_still_come() {
    let bench = Bench::searching();
    bench.report(&[("src/a", 1), ("src/b", 1)]);
    bench.model.navigate(Command::Toggle);
    assert_eq!(bench.lines(), ["src 2", "+src/a 1", "src/b 1", "src/b:1"]);
    bench.model.navigate(Command::FoldParent);
    bench.report(&[("src/a", 2), ("src/c", 1), ("z", 1)]);
    assert_eq!((bench.lines(), bench.view().page.selected), (vec!["+src 4".into(), "z 1".into(), "z:1".into()], 0));

    bench.model.navigate(Command::FoldParent);
    bench.model.navigate(Command::Toggle);
    assert_eq!(bench.lines()[..6], ["src 4", "+src/a 2", "src/b 1", "src/b:1", "src/c 1", "src/c:1"]);
    assert_eq!(bench.model.hits().len(), 5);
}

#[test]
fn after_many_hits_further_files_start_folded() {
    let bench = Bench::searching();
    bench.report(&Vec::from_iter((1..=SHOWN_HITS as u64).map(|line| ("a", line))));
    bench.report(&[("b/c", 1), ("d", 1)]);
    bench.model.navigate(Command::Toggle);
    assert_eq!(bench.lines(), ["+a 10000", "+b 1", "+d 1"]);
}

#[test]
fn two_files_whose_names_are_shown_alike_stay_apart() {
    let bench = Bench::searching();
    bench.report(&[("\u{202d}", 1), ("\u{202e}", 1)]);
    let hits = bench.model.hits();
    assert_eq!((hits[0].place(), bench.lines().len()), (hits[1].place(), 4));
}

#[test]
fn a_long_list_is_freed_soon_after_the_next_key_and_not_by_its_thread() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET);
    let hit = batch_of("fig", 1).hits.remove(0);
    let others = (2..20_000).flat_map(|line| batch_of("fig", line).hits);
    bench.progress().report(Batch { hits: others.chain([hit.clone()]).collect(), ..Batch::default() });
    let freed_here = -allocation_counter::measure(|| bench.type_in("s")).count_current;
    assert!(freed_here < 1000, "the key freed {freed_here} allocations");
    assert!(bench.view().page.rows.is_empty());
    let start = Instant::now();
    while Arc::strong_count(&hit) > 1 {
        assert!(start.elapsed() < Duration::from_secs(60), "the list is never freed");
        thread::yield_now();
    }
}

#[test]
fn a_failure_shows_until_the_next_edit() {
    let bench = Bench::new();
    bench.type_in("fail");
    bench.time.advance(QUIET);
    assert_eq!((bench.view().busy, bench.view().found.cut_short), (false, Some(CutShort::Failed("no luck".into()))));
    bench.type_in("s");
    assert_eq!(bench.view().found.cut_short, None);
}

#[test]
fn real_files_are_searched_under_virtual_time() {
    let root = tree(&[("a", "fig\n".repeat(1_000).as_bytes()), ("b", b"plum")]);
    let time = EventLoop::with_virtual_time();
    let model = ViewModel::over_files(&Graph::on(&time), root.path().into());
    model.edit(Edit::Insert("fig".into()));
    time.advance(QUIET * 2);
    let view = model.view().sample();
    assert_eq!((view.busy, view.found.files), (false, 2));
    assert!(model.hits().iter().map(|hit| hit.line).eq(1..=1_000));
}

#[test]
fn dropping_the_view_model_stops_the_search_and_frees_the_graph() {
    let bench = Bench::new();
    bench.type_in("fig");
    bench.time.advance(QUIET + PER_FILE);
    let Bench { time, model, graph, started } = bench;
    drop(model);
    time.run_until_stalled();
    assert!(started.lock().unwrap().pop().unwrap().1.is_canceled());
    assert_eq!(graph.node_count(), 0);
}
