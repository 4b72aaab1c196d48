//! Reads the files under a folder, in the order of their names, and reports hits in batches.

use std::{
    cell::RefCell,
    fs,
    io::{self, Read},
    mem,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use eolify::{IoExt, LF};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkFinish, SinkMatch};
use ignore::WalkBuilder;

use crate::hit::{File, Hit};

/// A scan stops at the first hit beyond this many.
pub const MAX_HITS: usize = 1_000_000;

/// The most characters that a query may have.
pub const MAX_QUERY: usize = 1_000;

/// Each report costs a transaction and a frame, so reports are spaced by time.
const REPORT_EVERY: Duration = Duration::from_millis(30);

/// A key press has to wait for a report's transaction, so a report is sent early when it has this many hits.
const REPORT_HITS: usize = 2_000;

/// What a scan did since its previous report.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The new hits.
    pub hits: Vec<Arc<Hit>>,
    /// How many more files were searched.
    pub files: usize,
    /// How many more files or folders could not be read.
    pub unreadable: usize,
    /// How many more files were skipped as binary, from their start or from part of the way through.
    pub binary: usize,
    /// Whether there are more than [`MAX_HITS`] hits. If so, this batch is the last.
    pub capped: bool,
}

/// Whoever is waiting for a scan.
pub trait Observer {
    /// Takes the next batch.
    fn report(&self, batch: Batch);
    /// The scan calls this before each file and before each read, so that it can stop in the middle of a large file.
    fn is_canceled(&self) -> bool;
}

/// Searches for the literal text `query`. It skips hidden and ignored files as ripgrep does, and counts the files that it
/// skips because they have a NUL byte. LF, CRLF and CR each end a line.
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
    let mut searcher = SearcherBuilder::new().bom_sniffing(false).binary_detection(BinaryDetection::quit(0)).build();
    let tally = RefCell::new(Tally { observer, batch: Batch::default(), hits: 0, reported: Instant::now() });

    // The walk is sorted and uses one thread, so the same query always gives the same list, even when it is capped.
    for entry in WalkBuilder::new(root).sort_by_file_name(Ord::cmp).build() {
        if !tally.borrow_mut().carry_on() {
            break;
        }
        let content = match entry {
            Ok(entry) if !entry.file_type().is_some_and(|kind| kind.is_file()) => continue,
            Ok(entry) => scan_file(root, entry.path(), &mut searcher, &matcher, &tally).ok(),
            Err(_) => None,
        };
        let batch = &mut tally.borrow_mut().batch;
        match content {
            Some(Content::Text) => batch.files += 1,
            Some(Content::Binary) => batch.binary += 1,
            None => batch.unreadable += 1,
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
) -> io::Result<Content> {
    let bytes = Interruptible { file: fs::File::open(path)?, tally };
    let text = LF::wrap_reader(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
    // If `root` is itself the file, its name is kept.
    let name = path.strip_prefix(if path == root { root.parent().unwrap_or(root) } else { root }).unwrap_or(path);
    let file = File::new(path.strip_prefix(".").unwrap_or(path), name);
    let mut sink = FileSink { file, matcher, tally, content: Content::Text };
    searcher.search_reader(matcher, text, &mut sink)?;
    Ok(sink.content)
}

enum Content {
    Text,
    Binary,
}

/// Takes what the searcher finds in one file.
struct FileSink<'a, 'b> {
    file: Arc<File>,
    matcher: &'a RegexMatcher,
    tally: &'a RefCell<Tally<'b>>,
    content: Content,
}

impl Sink for FileSink<'_, '_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch<'_>) -> io::Result<bool> {
        let matched = self.matcher.find(line.bytes())?.map_or(0..0, |found| found.start()..found.end());
        let number = line.line_number().expect("the searcher counts lines");
        Ok(self.tally.borrow_mut().add(Hit::new(&self.file, number, line.bytes(), matched)))
    }

    fn finish(&mut self, _: &Searcher, finish: &SinkFinish) -> io::Result<()> {
        if finish.binary_byte_offset().is_some() {
            self.content = Content::Binary;
        }
        Ok(())
    }
}

struct Tally<'a> {
    observer: &'a dyn Observer,
    batch: Batch,
    hits: usize,
    reported: Instant,
}

impl Tally<'_> {
    /// Adds a hit, unless the cap has been reached. Returns whether it was added.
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
    file: fs::File,
    tally: &'a RefCell<Tally<'b>>,
}

impl Read for Interruptible<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.tally.borrow_mut().carry_on() { self.file.read(buffer) } else { Err(io::Error::other("canceled")) }
    }
}
