//! Reads the files under a folder, in the order of their names, and reports hits in batches.

use std::{
    cell::RefCell,
    fs::File,
    io::{self, Read},
    mem,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::WalkBuilder;

use crate::hit::Hit;

/// A scan stops at the first hit beyond this many.
pub const MAX_HITS: usize = 1_000_000;

/// The most characters that a query may have.
pub const MAX_QUERY: usize = 1_000;

/// Each report costs a transaction and a frame, so reports are spaced by time.
const REPORT_EVERY: Duration = Duration::from_millis(30);

/// A key waits for the transaction of a report, so one is made early rather than with more hits than this.
const REPORT_HITS: usize = 5_000;

/// What a scan did since its previous report.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The new hits.
    pub hits: Vec<Arc<Hit>>,
    /// How many more files were searched.
    pub files: usize,
    /// How many more files or folders could not be read.
    pub unreadable: usize,
    /// There are more than [`MAX_HITS`] hits, and this batch is the last.
    pub capped: bool,
}

/// Whoever is waiting for a scan.
pub trait Observer {
    /// Takes the next batch.
    fn report(&self, batch: Batch);
    /// Asked before each file and before each read, so that a large file does not delay the stop.
    fn is_canceled(&self) -> bool;
}

/// Searches for the literal text `query`, skipping hidden, ignored and binary files as ripgrep does.
///
/// # Errors
///
/// If the query is longer than [`MAX_QUERY`] or holds a line break. A file that cannot be read is only counted.
pub fn scan(root: &Path, query: &str, observer: &dyn Observer) -> io::Result<()> {
    if query.chars().count() > MAX_QUERY {
        return Err(io::Error::other(format!("the query is longer than {MAX_QUERY} characters")));
    }
    let matcher = RegexMatcherBuilder::new()
        .fixed_strings(true)
        .case_smart(true)
        .line_terminator(Some(b'\n'))
        .build(query)
        .map_err(io::Error::other)?;
    let mut searcher = SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).build();
    let tally = RefCell::new(Tally { observer, batch: Batch::default(), hits: 0, reported: Instant::now() });

    // One thread and a sorted walk: the same query always gives the same list, also when it is capped.
    for entry in WalkBuilder::new(root).sort_by_file_name(Ord::cmp).build() {
        if !tally.borrow_mut().carry_on() {
            break;
        }
        let searched = match entry {
            Ok(entry) if !entry.file_type().is_some_and(|kind| kind.is_file()) => continue,
            Ok(entry) => scan_file(root, entry.path(), &mut searcher, &matcher, &tally).is_ok(),
            Err(_) => false,
        };
        let batch = &mut tally.borrow_mut().batch;
        if searched {
            batch.files += 1;
        } else {
            batch.unreadable += 1;
        }
    }
    if !observer.is_canceled() {
        observer.report(tally.into_inner().batch);
    }
    Ok(())
}

fn scan_file(
    root: &Path,
    path: &Path,
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    tally: &RefCell<Tally>,
) -> io::Result<()> {
    let file = Interruptible { file: File::open(path)?, tally };
    let shown = path.strip_prefix(".").unwrap_or(path);
    // If `root` is itself the file, its name is kept.
    let name = path.strip_prefix(if path == root { root.parent().unwrap_or(root) } else { root }).unwrap_or(path);
    let on_line = sinks::Bytes(|number, line| {
        let matched = matcher.find(line)?.map_or(0..0, |found| found.start()..found.end());
        Ok(tally.borrow_mut().add(Hit::new(shown, number, line, matched).named(name)))
    });
    searcher.search_reader(matcher, file, on_line)
}

struct Tally<'a> {
    observer: &'a dyn Observer,
    batch: Batch,
    hits: usize,
    reported: Instant,
}

impl Tally<'_> {
    /// Returns whether there was room.
    fn add(&mut self, hit: Hit) -> bool {
        self.batch.capped = self.hits == MAX_HITS;
        if !self.batch.capped {
            self.hits += 1;
            self.batch.hits.push(Arc::new(hit));
        }
        if self.batch.hits.len() == REPORT_HITS && !self.batch.capped {
            self.report();
        }
        !self.batch.capped
    }

    /// Reports if it is time to, and returns whether the scan should go on.
    fn carry_on(&mut self) -> bool {
        if self.batch.capped || self.observer.is_canceled() {
            return false;
        }
        if self.reported.elapsed() >= REPORT_EVERY {
            self.report();
        }
        true
    }

    fn report(&mut self) {
        self.observer.report(mem::take(&mut self.batch));
        self.reported = Instant::now();
    }
}

struct Interruptible<'a, 'b> {
    file: File,
    tally: &'a RefCell<Tally<'b>>,
}

impl Read for Interruptible<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.tally.borrow_mut().carry_on() { self.file.read(buffer) } else { Err(io::Error::other("canceled")) }
    }
}
