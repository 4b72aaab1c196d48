//! All of the program's state, as one graph: commands go in, and a [`View`] comes out.

use std::{io, path::PathBuf, sync::Arc, thread, time::Duration};

use seltzer::{Attempt, Cell, CellSink, Graph, Listener, Stream, StreamSink, strategy::SwitchLatest};

use crate::{
    hit::Hit,
    input::{Edit, Input},
    list::{Command, List, Page},
    scan::{Batch, Observer, scan},
};

/// How long the query must stay the same before a search starts.
pub const QUIET: Duration = Duration::from_millis(100);

/// Everything that a front end shows. All the fields are always from the same transaction.
#[derive(Clone, Debug)]
pub struct View {
    /// The text box.
    pub input: Input,
    /// What has been found for the text that is in the box now.
    pub found: Found,
    /// The lines of the tree around the selected one.
    pub page: Page,
    /// Whether a search is running, or is about to start.
    pub busy: bool,
}

impl View {
    /// The hit that Enter would choose, unless a folder or a file is selected.
    pub fn selected_hit(&self) -> Option<&Arc<Hit>> {
        self.page.selected_row().and_then(|(_, line)| line.branch.value.hit())
    }
}

/// The totals of one search's batches.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// How many hits there are so far.
    pub hits: usize,
    /// The files searched so far.
    pub files: usize,
    /// The files and folders that could not be read.
    pub unreadable: usize,
    /// The files that were skipped as binary.
    pub binary: usize,
    /// How many batches have come.
    pub batches: usize,
    /// Why the hits are incomplete, if they are.
    pub cut_short: Option<CutShort>,
}

/// Why a search did not reach the last file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CutShort {
    /// There are more than [`MAX_HITS`](crate::scan::MAX_HITS) hits.
    Capped,
    /// [`ViewModel::cancel`] was called.
    Canceled,
    /// The search failed, with this message.
    Failed(String),
}

/// The search box.
pub struct ViewModel {
    edits: StreamSink<Edit>,
    commands: StreamSink<Command>,
    flushes: StreamSink<()>,
    cancels: StreamSink<()>,
    height: CellSink<usize>,
    list: Cell<List>,
    view: Cell<View>,
    _freeing: Listener,
}

impl ViewModel {
    /// Searches the files under `root`.
    pub fn over_files(graph: &Graph, root: PathBuf) -> Self {
        Self::new(graph, move |query, progress| {
            let (root, attempt) = (root.clone(), progress.attempt.clone());
            async move { attempt.blocking(move || scan(&root, &query, &progress)).await }
        })
    }

    /// Runs `search` for each query that the user pauses on.
    pub fn new<Fut>(graph: &Graph, search: impl Fn(String, Progress) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = io::Result<()>> + Send + 'static,
    {
        let (edits, edited) = graph.stream_sink::<Edit>();
        let (commands, commanded) = graph.stream_sink::<Command>();
        let (flushes, flushed) = graph.stream_sink::<()>();
        let (cancels, canceled) = graph.stream_sink::<()>();
        let (batches, reported) = graph.stream_sink::<Batch>();
        let (set_height, height) = graph.cell_sink(0);

        let input = edited.fold(Input::default(), Input::edited);
        let queries = input.map(Input::text).dedup().updates();
        let due = queries.debounce_with(QUIET, &flushed, &canceled).filter(|query| !query.is_empty());

        // With `SwitchLatest` alone, the old search would keep reporting until the debounce starts the new one. So the
        // edit itself cancels it, in the same transaction that empties the list.
        let searches = due
            .map_async_with(SwitchLatest::new())
            .cancel_all(&queries.map_to(()).or_else(&canceled))
            .run(move |query, attempt| search(query, Progress { attempt, batches: batches.clone() }));

        let waiting =
            queries.map(|query| !query.is_empty()).or_else(&due.map_to(false).or_else(&canceled.map_to(false)));
        let busy = waiting.hold(false).lift(&searches.is_running(), |waiting, running| *waiting || *running);

        let found = queries
            .map_to(News::Query)
            .or_else(&reported.map(|batch| News::Batch(batch.clone())))
            .or_else(&canceled.gate(&busy).map_to(News::CutShort(CutShort::Canceled)))
            .or_else(&searches.errors().map(|error| News::CutShort(CutShort::Failed(error.to_string()))))
            .fold(Found::default(), Found::after);

        // Each query has a list of its own, so a key costs the same however many hits the last one had.
        let first = List::new(&reported, &commanded, &height);
        let list = queries.map(move |_| List::new(&reported, &commanded, &height)).hold(first);
        let page = list.map(|list| list.page.clone()).switch();
        let freeing = free_elsewhere(&queries.snapshot2(&list, &found, |_, list, found| (list.clone(), found.hits)));

        let view = input.lift4(&found, &page, &busy, |input, found, page, &busy| View {
            input: input.clone(),
            found: found.clone(),
            page: page.clone(),
            busy,
        });
        ViewModel { edits, commands, flushes, cancels, height: set_height, list, view, _freeing: freeing }
    }

    /// What to show.
    pub fn view(&self) -> &Cell<View> {
        &self.view
    }

    /// All hits of the text that is in the box now, in order of path and line.
    pub fn hits(&self) -> Vec<Arc<Hit>> {
        self.list.sample().hits()
    }

    /// Says how many lines fit on the screen.
    pub fn resize(&self, height: usize) {
        self.height.send(height);
    }

    /// Edits the text in the box.
    pub fn edit(&self, edit: Edit) {
        self.edits.send(edit);
    }

    /// Moves the selection, or folds or unfolds a part of the tree.
    pub fn navigate(&self, command: Command) {
        self.commands.send(command);
    }

    /// Starts the search that is waiting for a pause in the typing.
    pub fn search_now(&self) {
        self.flushes.send(());
    }

    /// Stops the search, and keeps the hits found so far.
    pub fn cancel(&self) {
        self.cancels.send(());
    }
}

/// Freeing a million hits would delay the next key, so a long list that has been replaced is freed on another thread.
fn free_elsewhere(replaced: &Stream<(List, usize)>) -> Listener {
    replaced.filter(|(_, hits)| *hits > 10_000).listen(|(list, _)| {
        let list = list.clone();
        thread::spawn(move || {
            // `close` waits for the transaction that replaced the list. After that, this thread is the list's last
            // owner.
            list.scope.close();
            // Without this, the closure would capture only the scope.
            drop(list);
        });
    })
}

/// Lets a search send its hits to the graph. Once the search has been replaced or canceled, its reports are dropped.
#[derive(Clone)]
pub struct Progress {
    attempt: Attempt,
    batches: StreamSink<Batch>,
}

impl Observer for Progress {
    fn report(&self, batch: Batch) {
        self.attempt.send(&self.batches, batch);
    }

    fn is_canceled(&self) -> bool {
        self.attempt.is_canceled()
    }
}

#[derive(Clone)]
enum News {
    Query,
    Batch(Batch),
    CutShort(CutShort),
}

impl Found {
    fn after(&self, news: &News) -> Self {
        let mut found = self.clone();
        match news {
            News::Query => found = Found::default(),
            News::Batch(batch) => {
                found.hits += batch.hits.len();
                found.files += batch.files;
                found.unreadable += batch.unreadable;
                found.binary += batch.binary;
                found.batches += 1;
                found.cut_short = batch.capped.then_some(CutShort::Capped);
            }
            News::CutShort(why) => found.cut_short = Some(why.clone()),
        }
        found
    }
}
